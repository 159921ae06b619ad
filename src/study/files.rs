//! Reading a tree's files, within limits.

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    io,
};

use crate::{
    snapshot::{Entry, RelPath, Spool, Tree},
    syntax::{Language, MAX_SOURCE_BYTES, Source},
};

/// For each side of one study. Past it, changed code is reported as not examined.
const MAX_PARSED_BYTES: u64 = 64 << 20;

pub struct Files<'a> {
    pub tree: &'a Tree,
    pub spool: &'a Spool,
    parsed_bytes: Cell<u64>,
}

/// Where a word occurs.
#[derive(Default)]
pub struct Mention {
    /// One or two of the files, which is enough to tell whether any other than a given one has it.
    files: Vec<RelPath>,
    /// Beside a quote or a slash, as part of a path would be.
    pub is_in_a_path: bool,
}

impl Mention {
    pub fn is_outside(&self, file: &RelPath) -> bool {
        self.files.iter().any(|own| own != file)
    }
}

impl<'a> Files<'a> {
    pub fn new(tree: &'a Tree, spool: &'a Spool) -> Self {
        Self { tree, spool, parsed_bytes: Cell::new(0) }
    }

    pub fn entry(&self, path: &RelPath) -> Option<&'a Entry> {
        self.tree.get(path.as_bytes())
    }

    /// None if it is absent, a symlink or too large.
    pub fn bytes(&self, path: &RelPath) -> io::Result<Option<Vec<u8>>> {
        match self.entry(path) {
            Some(Entry::File { blob, .. }) if blob.length <= MAX_SOURCE_BYTES => self.spool.read(blob).map(Some),
            _ => Ok(None),
        }
    }

    pub fn text(&self, path: &RelPath) -> io::Result<String> {
        Ok(encoding_rs::UTF_8.decode(&self.bytes(path)?.unwrap_or_default()).0.into_owned())
    }

    pub fn source(&self, path: &RelPath) -> io::Result<Option<Source>> {
        let Some(language) = Language::of(&path.to_string()).filter(|_| self.parsed_bytes.get() < MAX_PARSED_BYTES)
        else {
            return Ok(None);
        };
        Ok(self.bytes(path)?.and_then(|bytes| {
            self.parsed_bytes.update(|so_far| so_far + bytes.len() as u64);
            Source::parse(language, bytes)
        }))
    }

    /// Looks for all the words in one pass. `a.b` is the word `a.b`, and also the words `a` and `b`.
    pub fn mentions(
        &self,
        words: &HashSet<String>,
        is_searched: impl Fn(&RelPath) -> bool,
    ) -> io::Result<HashMap<String, Mention>> {
        let mut found = HashMap::<String, Mention>::new();
        for (path, _) in self.tree.iter().filter(|(path, _)| !words.is_empty() && is_searched(path)) {
            let text = self.text(path)?;
            let mut start = 0;
            for piece in
                text.split_inclusive(|character: char| !character.is_alphanumeric() && !"_.-".contains(character))
            {
                let token = piece.trim_end_matches(|character: char| !character.is_alphanumeric() && character != '_');
                let is_in_a_path = text[..start].ends_with(['"', '\'', '`', '/']);
                for word in [token].into_iter().chain(token.split('.')).filter(|word| words.contains(*word)) {
                    let mention = found.entry(word.into()).or_default();
                    mention.is_in_a_path |= is_in_a_path;
                    if mention.files.len() < 2 && !mention.files.contains(path) {
                        mention.files.push(path.clone());
                    }
                }
                start += piece.len();
            }
        }
        Ok(found)
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
