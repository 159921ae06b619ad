//! Which of a Go package's tests run inside another: subtests, and those that a test starts with `testing.RunTests`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use crate::tool;

#[derive(Default)]
pub struct Nesting {
    /// The top-level tests that have started, and have neither paused nor ended.
    active: BTreeSet<String>,
    /// The inner tests that have a name of their own, each with the test that was active when it started.
    hosts: BTreeMap<String, String>,
}

impl Nesting {
    /// Follows one event, and returns the top-level test inside which its test runs.
    pub fn host_of(&mut self, test: &str, action: &str, folder: &Path) -> Option<String> {
        let root = test.split('/').next().unwrap_or(test);
        // Go starts a top-level test only when the one before it has paused or ended.
        if action == "run"
            && !self.active.contains(root)
            && let Some(active) = self.active.first()
            && !may_be_defined(root, folder)
        {
            self.hosts.insert(root.into(), active.clone());
        }
        if let Some(host) = self.hosts.get(root) {
            return Some(host.clone());
        }
        if root != test {
            return Some(root.into());
        }
        if matches!(action, "run" | "cont") {
            self.active.insert(test.into());
        } else if matches!(action, "pause" | "pass" | "skip" | "fail") {
            self.active.remove(test);
        }
        None
    }
}

/// However a function is laid out, its name is a word that does not start a string. A folder that cannot be read may
/// define anything.
fn may_be_defined(name: &str, folder: &Path) -> bool {
    let Ok(entries) = fs::read_dir(folder) else { return true };
    let is_in_a_word = |each: char| each.is_alphanumeric() || each == '_';
    let has_the_word =
        |source: String| source.split(|each| !is_in_a_word(each) && each != '"').any(|word| word == name);
    let mut files =
        entries.flatten().map(|entry| entry.path()).filter(|file| file.to_string_lossy().ends_with("_test.go"));
    ["Test", "Example", "Fuzz", "Benchmark"].iter().any(|prefix| name.starts_with(prefix))
        && files.any(|file| has_the_word(tool::text_of(&file)))
}
