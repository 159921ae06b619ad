//! What the adapters are to do in one run, besides reporting. The command is the same in every run.

use crate::model::tree::RelPath;

/// What one run asks of the adapters.
#[derive(Debug, Clone, Default)]
pub struct AdapterOptions {
    /// Run tests that must fail, named with this word, and keep them out of the counts and the exit status.
    pub plant: Option<String>,
    /// The tree is not the one that the command was written for. Drop what it selects that is absent,
    /// run all the rest, and exit 0 after reporting a failure, so that the command's later steps run too.
    pub survey: bool,
    /// Select these files, whatever the command and the configuration select.
    pub only: Option<Vec<String>>,
    /// Left out of the tree, and read as results afterwards.
    pub junit_xml: Option<RelPath>,
    /// Commit the tree before the command can change it. Otherwise that waits for the first call of git.
    pub commits_first: bool,
    /// The file that an installation leaves.
    pub archive: Option<&'static str>,
}

impl AdapterOptions {
    /// Orders travel in one frame. This is several thousand files.
    pub const MAX_ONLY_BYTES: usize = 256 << 10;

    pub fn files(&self) -> Vec<(String, String)> {
        let files = [
            ("plant", self.plant.clone()),
            ("survey", self.survey.then(String::new)),
            ("only", self.only.as_ref().map(|paths| paths.join("\n"))),
        ];
        files.into_iter().filter_map(|(name, text)| Some((name.into(), text?))).collect()
    }
}
