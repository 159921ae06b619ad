//! Reading a tree's files, within limits.

use std::{
    cell::{Cell, LazyCell},
    collections::{HashMap, HashSet},
    io,
    sync::LazyLock,
};

use aho_corasick::AhoCorasick;
use regex::Regex;

use crate::{
    model::tree::{Entry, RelPath, Tree},
    snapshot::RequestBlobs,
    syntax::{MAX_SOURCE_BYTES, Source},
    text::pattern,
};

/// For each side of one analysis. Past it, changed code is reported as not examined.
const MAX_PARSED_BYTES: u64 = 64 << 20;

/// One tree's files, for reading.
pub struct Files<'a> {
    pub tree: &'a Tree,
    pub blobs: &'a RequestBlobs,
    parsed_bytes: Cell<u64>,
}

/// How a word occurs, outside comments.
#[derive(Default)]
pub struct Mention {
    /// One or two of the files, which is enough to tell whether any other than a given one has it.
    files: Vec<RelPath>,
    importers: Vec<RelPath>,
    /// In a string.
    pub is_quoted: bool,
    /// In a string that is, or is being made into, a path.
    pub is_in_a_path: bool,
}

impl Mention {
    pub fn is_outside(&self, file: &RelPath) -> bool {
        self.files.iter().any(|own| own != file)
    }

    /// Whether a file that names it would compile it as tests, if it is a document.
    pub fn is_compiled_as_tests(&self) -> bool {
        self.files.iter().filter_map(|file| super::of_file(&file.text())).any(|ecosystem| ecosystem.tests_documents())
    }

    pub fn is_imported_outside(&self, file: &RelPath) -> bool {
        self.importers.iter().any(|own| own != file)
    }
}

/// For each word that was looked for, where it appears.
pub type Mentions = HashMap<String, Mention>;

/// An import, or a line of one that spans several.
static IMPORTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*(from|import) |\b(require|import|import_module)\(|\bfrom ["']|^\s*(\w+,|(\w+ )?"[\w./-]+")\s*$"#)
});
static MAKES_A_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)path|join|open|dir|folder|glob|files\(|loader|/"));

impl<'a> Files<'a> {
    pub fn new(tree: &'a Tree, blobs: &'a RequestBlobs) -> Self {
        Self { tree, blobs, parsed_bytes: Cell::new(0) }
    }

    pub fn entry(&self, path: &RelPath) -> Option<&'a Entry> {
        self.tree.get(path.as_bytes())
    }

    pub fn has(&self, path: &str) -> bool {
        self.tree.get(path.as_bytes()).is_some()
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        RelPath::typed(&format!("./{folder}")).is_ok_and(|folder| self.tree.has_folder(&folder))
    }

    /// None if it is absent, a symlink or too large.
    pub fn bytes(&self, path: &RelPath) -> io::Result<Option<Vec<u8>>> {
        match self.entry(path) {
            Some(Entry::File { blob, .. }) if blob.length <= MAX_SOURCE_BYTES => self.blobs.read(blob).map(Some),
            _ => Ok(None),
        }
    }

    pub fn text(&self, path: &RelPath) -> io::Result<String> {
        Ok(encoding_rs::UTF_8.decode(&self.bytes(path)?.unwrap_or_default()).0.into_owned())
    }

    pub fn source(&self, path: &RelPath) -> io::Result<Option<Source>> {
        let Some(language) =
            super::language_of(&path.to_string()).filter(|_| self.parsed_bytes.get() < MAX_PARSED_BYTES)
        else {
            return Ok(None);
        };
        Ok(self.bytes(path)?.and_then(|bytes| {
            self.parsed_bytes.update(|so_far| so_far + bytes.len() as u64);
            Source::parse(language, bytes)
        }))
    }

    /// Looks for all the words in one pass. `a.b` is the word `a.b`, and also the words `a` and `b`.
    /// `role` says whether a file is searched, and if so whether it is a test's. Returns what code and tests mention.
    pub fn mentions(
        &self,
        words: &HashSet<String>,
        role: impl Fn(&RelPath) -> Option<bool>,
    ) -> io::Result<[Mentions; 2]> {
        let mut found = [Mentions::new(), Mentions::new()];
        if words.is_empty() {
            return Ok(found);
        }
        let any_word = AhoCorasick::new(words).map_err(io::Error::other)?;
        for (path, mut is_a_test) in self.tree.iter().filter_map(|(path, _)| Some((path, role(path)?))) {
            let comment =
                if [&b".py"[..], b"sh"].iter().any(|ending| path.as_bytes().ends_with(ending)) { "#" } else { "//" };
            let text = self.text(path)?;
            let mut lines = if any_word.is_match(&text) { &text } else { "" }.lines().map(str::trim).peekable();
            while let Some(line) = lines.next() {
                // By convention, a Rust file's test module is its last item.
                is_a_test |= line == "#[cfg(test)]"
                    && lines.peek().is_some_and(|next| next.contains("mod ") && next.ends_with('{'));
                let is_documentation = line.contains("doc") && line.contains("include_str!");
                let line = if line.starts_with(comment) {
                    ""
                } else {
                    line.split(&format!(" {comment} ")).next().unwrap_or(line)
                };
                note_words(line, path, words, &mut found[usize::from(is_a_test || is_documentation)]);
            }
        }
        Ok(found)
    }
}

fn note_words(line: &str, path: &RelPath, words: &HashSet<String>, found: &mut Mentions) {
    let (mut start, imports, makes_a_path) =
        (0, LazyCell::new(|| IMPORTS.is_match(line)), LazyCell::new(|| MAKES_A_PATH.is_match(line)));
    for piece in line.split_inclusive(|character: char| !character.is_alphanumeric() && !"_.-*".contains(character)) {
        let token = piece.trim_end_matches(|character: char| !character.is_alphanumeric() && character != '_');
        let is_quoted = line[..start].ends_with(['"', '\'', '`', '/']);
        for word in [token].into_iter().chain(token.split('.')).filter(|word| words.contains(*word)) {
            let mention = found.entry(word.into()).or_default();
            mention.is_quoted |= is_quoted;
            mention.is_in_a_path |= is_quoted && *makes_a_path;
            for files in [Some(&mut mention.files), imports.then_some(&mut mention.importers)].into_iter().flatten() {
                if files.len() < 2 && !files.contains(path) {
                    files.push(path.clone());
                }
            }
        }
        start += piece.len();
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

pub fn below(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}
