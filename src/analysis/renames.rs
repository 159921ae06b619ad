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
        files::{Files, folder_of, stem},
    },
    model::{
        analysis::Split,
        tree::{Entry, RelPath, Tree},
    },
    syntax::Source,
    text::pattern,
};

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));

/// A string that names code, as an import or a mock does. Any other may be what a test expects.
static NAMES_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(import|from|require|patch|[gs]etattr|spyOn|mock)\b"));

/// The names that a change replaces.
#[derive(Default)]
pub struct Renames {
    /// The new name for each old one.
    pub names: BTreeMap<String, String>,
    /// The old names that only parameters had. A test uses such a name only to label an argument.
    parameters: BTreeSet<String>,
}

/// The names that the subject's changed files define, at base and in the candidate, each with its kinds of definition.
#[derive(Default)]
pub struct Defined([BTreeMap<String, BTreeSet<String>>; 2]);

impl Defined {
    pub fn add(&mut self, path: &RelPath, sources: &[Option<Source>; 2]) {
        for (names, source) in self.0.iter_mut().zip(sources) {
            if let Some(source) = source {
                for (name, kind) in
                    source.defined_names().into_iter().chain([(stem(&path.text()).into(), "file".into())])
                {
                    names.entry(name).or_default().insert(kind);
                }
            }
        }
    }

    /// Pairs a name that is gone with a new one, where a line of the tests has only that difference.
    pub fn renames(&self, parts: &BTreeMap<RelPath, Part>, base: &Files, candidate: &Files) -> io::Result<Renames> {
        let [at_base, now] = &self.0;
        let gone: BTreeSet<_> = at_base.keys().filter(|name| !now.contains_key(*name)).cloned().collect();
        let new: BTreeSet<_> = now.keys().filter(|name| !at_base.contains_key(*name)).cloned().collect();
        let mut votes = BTreeMap::<String, BTreeMap<String, usize>>::new();
        let sources = parts.keys().filter(|path| ecosystems::language_of(&path.text()).is_some());
        for path in sources.filter(|_| !gone.is_empty() && !new.is_empty()) {
            let (before, mut after) = (base.text(path)?, candidate.text(path)?);
            // A file that is named after its class is renamed with it.
            let name = path.text();
            if candidate.entry(path).is_none()
                && at_base.get(stem(&name)).is_some_and(|kinds| kinds.contains("class_declaration"))
            {
                for beside in parts
                    .keys()
                    .filter(|other| base.entry(other).is_none() && folder_of(&other.text()) == folder_of(&name))
                {
                    after += &candidate.text(beside)?;
                }
            }
            let newer: HashMap<_, _> = after.lines().filter_map(|line| shape(line, &new)).collect();
            for (shape, old_names) in before.lines().filter_map(|line| shape(line, &gone)) {
                for (old, new) in old_names.into_iter().zip(newer.get(&shape).into_iter().flatten()) {
                    if !at_base[&old].is_disjoint(&now[new]) {
                        *votes.entry(old).or_default().entry(new.clone()).or_default() += 1;
                    }
                }
            }
        }
        let winner =
            |(old, votes): (_, BTreeMap<_, _>)| Some((old, votes.into_iter().max_by_key(|(_, count)| *count)?.0));
        let is_a_parameter = |old: &&String| at_base[*old].iter().all(|kind| kind.contains("parameter"));
        let parameters = votes.keys().filter(is_a_parameter).cloned().collect();
        Ok(Renames { names: votes.into_iter().filter_map(winner).collect(), parameters })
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
    pub fn applied(&self, source: &Source, in_candidate: &str) -> Option<Vec<u8>> {
        let text = std::str::from_utf8(source.bytes()).ok().filter(|_| !self.names.is_empty())?;
        let kept: HashSet<_> = in_candidate.lines().map(str::trim).collect();
        // A name that the candidate's version does not use was not renamed in this file.
        let used: HashSet<_> = WORD.find_iter(in_candidate).map(|word| word.as_str()).collect();
        let strings = source.strings();
        let is_quoted =
            |at: usize| strings.get(strings.partition_point(|own| own.end <= at)).is_some_and(|own| own.contains(&at));
        let mut renamed = String::new();
        let mut line_start = 0;
        for line in text.split_inclusive('\n') {
            let new_name = |word: &Captures| {
                let (old, span) = (&word[0], word.get_match().range());
                let rest = line[span.end..].trim_start();
                let is_a_label = rest.starts_with(['=', ':']) && !rest.starts_with("==");
                let is_its_use = (is_a_label || !self.parameters.contains(old))
                    && (!is_quoted(line_start + span.start) || NAMES_CODE.is_match(line));
                let new =
                    self.names.get(old).filter(|new| is_its_use && (used.is_empty() || used.contains(new.as_str())));
                new.map_or(old, String::as_str).to_owned()
            };
            if kept.contains(line.trim()) {
                renamed += line;
            } else {
                renamed += &WORD.replace_all(line, new_name);
            }
            line_start += line.len();
        }
        (renamed != text).then(|| renamed.into())
    }

    /// Renames in the base's tests that the guarded tree has. Says whether there were any.
    pub fn apply_to(&self, guarded: &mut Tree, split: &Split, candidate: &Files) -> io::Result<bool> {
        let mut has_renamed = false;
        let paths = split.instrument.iter().chain(&split.both).filter(|_| !self.names.is_empty());
        for path in paths.filter_map(|path| RelPath::stored(path.as_bytes()).ok()) {
            let Some(&Entry::File { executable, .. }) = guarded.get(path.as_bytes()) else { continue };
            let Some(source) = Files::new(guarded, candidate.blobs).source(&path)? else { continue };
            if let Some(renamed) = self.applied(&source, &candidate.text(&path)?) {
                guarded.put(&path, Some(Entry::File { blob: candidate.blobs.add(&renamed)?, executable }));
                has_renamed = true;
            }
        }
        Ok(has_renamed)
    }
}
