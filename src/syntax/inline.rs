//! Tests that live inside source files, and moving them from one version of a file to another.

use std::{collections::BTreeMap, ops::Range};

use tree_sitter::Node;

use super::Source;
use crate::{model::analysis::Definition, text::sha256_hex};

/// The tests inside one source file.
pub struct Inline<'a> {
    pub source: &'a Source,
    /// Test modules, classes and functions, each with the path of the item that holds it.
    blocks: Vec<(String, Range<usize>)>,
    /// Where each item that can hold blocks ends.
    ends: BTreeMap<String, usize>,
    /// Each item's documentation, by the item's path.
    docs: BTreeMap<String, Doc>,
    /// The blocks' tokens.
    fingerprint: String,
}

/// The documentation of one item.
pub struct Doc {
    /// Empty, at the place where it would go, if there is none.
    pub range: Range<usize>,
    pub line: usize,
    /// What must follow documentation that is inserted there.
    pub separator: String,
    /// The doctests, without their prose.
    pub examples: String,
}

impl<'a> Inline<'a> {
    /// `is_collected` says that the runner is pointed at this very file, so that more of it counts as tests.
    pub fn of(source: &'a Source, is_collected: bool) -> Self {
        let ends = [(String::new(), source.bytes.len())].into();
        let mut inline = Self { source, blocks: Vec::new(), ends, docs: BTreeMap::new(), fingerprint: String::new() };
        source.language.read_inline_tests(&mut inline, is_collected);
        inline.blocks.sort_by_key(|(_, range)| range.start);
        inline
    }

    /// Notes an item that can hold blocks, and where its body ends.
    pub fn add_holder(&mut self, path: String, end: usize) {
        self.ends.insert(path, end);
    }

    pub fn has_blocks(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub(super) fn is_a_test_at(&self, at: usize) -> bool {
        let after = self.blocks.partition_point(|(_, range)| range.start <= at);
        self.blocks[..after].last().is_some_and(|(_, range)| range.contains(&at))
    }

    pub(super) fn examples(&self) -> Vec<Definition> {
        let define = |(path, doc): (&String, &Doc)| Definition {
            name: path.trim_end_matches(['!', '\'']).rsplit([' ', '/']).next().unwrap_or_default().into(),
            line: doc.line,
            body: sha256_hex(&doc.examples),
            is_always_run: false,
        };
        self.docs.iter().filter(|(_, doc)| !doc.examples.is_empty()).map(define).collect()
    }

    /// This file's text with the other version's tests. An item that only this version has keeps its doctests.
    pub fn with_tests_of(&self, other: &Self) -> Vec<u8> {
        let theirs = |range: &Range<usize>| &other.source.bytes[range.clone()];
        let mut edits: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
        if self.fingerprint != other.fingerprint {
            edits.extend(self.blocks.iter().map(|(_, range)| (range.clone(), Vec::new())));
            for (holder, range) in &other.blocks {
                // In place if it can be, since Python and Rust's macros both go by order.
                let own = self.blocks.iter().rfind(|(own, _)| own == holder).map(|(_, range)| range.end);
                if let Some(at) = own.or(self.ends.get(holder).copied()) {
                    edits.push((at..at, [b"\n", theirs(range), b"\n"].concat()));
                }
            }
        }
        for (path, doc) in other.docs.iter().filter(|(_, doc)| !doc.examples.is_empty()) {
            if let Some(own) = self.docs.get(path).filter(|own| own.examples != doc.examples) {
                edits.push((own.range.clone(), [theirs(&doc.range), own.separator.as_bytes()].concat()));
            }
        }
        self.edited(edits)
    }

    pub fn without_blocks(&self) -> Vec<u8> {
        self.edited(self.blocks.iter().map(|(_, range)| (range.clone(), Vec::new())).collect())
    }

    fn edited(&self, mut edits: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut copied) = (Vec::new(), 0);
        for (range, replacement) in edits {
            text.extend([&self.source.bytes[copied..range.start.max(copied)], &replacement].concat());
            copied = range.end.max(copied);
        }
        text.extend(&self.source.bytes[copied..]);
        text
    }

    pub fn add_block(&mut self, holder: &str, start: usize, node: Node, marks: &[String]) {
        self.blocks.push((holder.into(), start..node.end_byte()));
        self.fingerprint += &format!("{holder} {marks:?} {}\n", self.source.normalised(node));
    }

    /// Two items may have one path, under different conditions. Returns the path that this one gets.
    pub fn add_doc(&mut self, mut path: String, doc: Doc) -> String {
        for _ in 0..8 {
            if self.docs.contains_key(&path) {
                path.push('\'');
            }
        }
        self.docs.entry(path.clone()).or_insert(doc);
        path
    }
}
