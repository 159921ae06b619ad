//! Names that a change replaces alike in the code and in its tests. The base's tests are then run with the new ones.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io,
    sync::LazyLock,
};

use regex::{Captures, Regex};

use super::split::Part;
use crate::{
    ecosystems::{
        self,
        files::{Files, stem},
    },
    model::{
        analysis::Split,
        tree::{Entry, RelPath, Tree},
    },
    syntax::Source,
    text::pattern,
};

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));

/// The new name for each old one.
#[derive(Default)]
pub struct Renames(pub BTreeMap<String, String>);

/// The names that the subject's changed files define, at base and in the candidate.
#[derive(Default)]
pub struct Defined([BTreeSet<String>; 2]);

impl Defined {
    pub fn add(&mut self, path: &RelPath, sources: &[Option<Source>; 2]) {
        for (names, source) in self.0.iter_mut().zip(sources) {
            if let Some(source) = source {
                names.extend(source.defined_names());
                names.insert(stem(&path.text()).into());
            }
        }
    }

    /// Pairs a name that is gone with a new one, where a line of the tests has only that difference.
    pub fn renames(&self, parts: &BTreeMap<RelPath, Part>, base: &Files, candidate: &Files) -> io::Result<Renames> {
        let (gone, new) = (&self.0[0] - &self.0[1], &self.0[1] - &self.0[0]);
        let mut votes = BTreeMap::<String, BTreeMap<String, usize>>::new();
        let sources = parts.keys().filter(|path| ecosystems::language_of(&path.text()).is_some());
        for path in sources.filter(|_| !gone.is_empty() && !new.is_empty()) {
            let (before, after) = (base.text(path)?, candidate.text(path)?);
            let newer: HashMap<_, _> = after.lines().filter_map(|line| shape(line, &new)).collect();
            for (shape, old_names) in before.lines().filter_map(|line| shape(line, &gone)) {
                for (old, new) in old_names.into_iter().zip(newer.get(&shape).into_iter().flatten()) {
                    *votes.entry(old).or_default().entry(new.clone()).or_default() += 1;
                }
            }
        }
        let winner =
            |(old, votes): (_, BTreeMap<_, _>)| Some((old, votes.into_iter().max_by_key(|(_, count)| *count)?.0));
        Ok(Renames(votes.into_iter().filter_map(winner).collect()))
    }
}

/// The line without its spaces and without these names, and the names that it had.
fn shape(line: &str, names: &BTreeSet<String>) -> Option<(String, Vec<String>)> {
    let mut found = Vec::new();
    let shape = WORD.replace_all(line, |word: &Captures| {
        if names.contains(&word[0]) {
            found.push(word[0].to_owned());
            return "\0".to_owned();
        }
        word[0].to_owned()
    });
    // A name alone on its line, as in a list, pairs with any other.
    (!found.is_empty() && shape.contains(|each: char| each.is_alphanumeric() || each == '('))
        .then(|| (shape.split_whitespace().collect(), found))
}

impl Renames {
    /// The text with the new names, on the lines that the candidate's version no longer has. None if that is no change.
    pub fn applied(&self, text: &[u8], in_candidate: &str) -> Option<Vec<u8>> {
        let text = std::str::from_utf8(text).ok().filter(|_| !self.0.is_empty())?;
        let kept: HashSet<_> = in_candidate.lines().map(str::trim).collect();
        // A name that the candidate's version does not use was not renamed in this file.
        let used: HashSet<_> = WORD.find_iter(in_candidate).map(|word| word.as_str()).collect();
        let new_name = |word: &Captures| {
            let new = self.0.get(&word[0]).filter(|new| used.is_empty() || used.contains(new.as_str()));
            new.cloned().unwrap_or_else(|| word[0].to_owned())
        };
        let line = |line: &str| {
            if kept.contains(line.trim()) { line.into() } else { WORD.replace_all(line, new_name).into_owned() }
        };
        Some(text.split_inclusive('\n').map(line).collect::<String>()).filter(|renamed| renamed != text).map(Into::into)
    }

    /// Renames in the base's tests that the guarded tree has. Says whether there were any.
    pub fn apply_to(&self, guarded: &mut Tree, split: &Split, candidate: &Files) -> io::Result<bool> {
        let mut has_renamed = false;
        let paths = split.instrument.iter().chain(&split.both).filter(|path| ecosystems::language_of(path).is_some());
        for path in paths.filter(|_| !self.0.is_empty()).filter_map(|path| RelPath::stored(path.as_bytes()).ok()) {
            let Some(&Entry::File { blob, executable }) = guarded.get(path.as_bytes()) else { continue };
            if let Some(renamed) = self.applied(&candidate.blobs.read(&blob)?, &candidate.text(&path)?) {
                guarded.put(&path, Some(Entry::File { blob: candidate.blobs.add(&renamed)?, executable }));
                has_renamed = true;
            }
        }
        Ok(has_renamed)
    }
}
