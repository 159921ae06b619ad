//! Source files as syntax trees, and what can be read from one without running it.

mod allocator;
mod definitions;
mod inline;
mod mutants;
mod names;
mod tripwires;

use std::{
    borrow::Cow,
    ops::{ControlFlow, Range},
};

use bstr::ByteSlice;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

pub use allocator::allocate_for_speed;
pub use definitions::Definition;
pub use inline::Inline;
pub use mutants::Mutation;
pub use names::Names;
pub use tripwires::{Equality, Trip, Tripped};

pub const MAX_SOURCE_BYTES: u64 = 4 << 20;
const INERT: [&str; 6] =
    ["jsx_element", "string", "type_arguments", "type_parameter", "type_parameters", "export_statement"];
const MAX_DEPTH: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
    Go,
    Rust,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "js" | "mjs" | "cjs" | "jsx" => Some(Self::JavaScript),
            "go" => Some(Self::Go),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

/// TypeScript has grammars of its own, and its trees are read as JavaScript's are. Only the audit asks for them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Grammar {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
}

pub struct Source {
    language: Language,
    bytes: Vec<u8>,
    tree: Tree,
}

impl Source {
    /// None if the text is too tangled or too deep to read in time proportional to its size.
    pub fn parse(language: Language, bytes: Vec<u8>) -> Option<Self> {
        let grammar = match language {
            Language::Python => tree_sitter_python::LANGUAGE,
            Language::JavaScript => tree_sitter_javascript::LANGUAGE,
            Language::Go => tree_sitter_go::LANGUAGE,
            Language::Rust => tree_sitter_rust::LANGUAGE,
        };
        Self::parse_as(language, &grammar.into(), bytes)
    }

    pub fn parse_with(grammar: Grammar, bytes: Vec<u8>) -> Option<Self> {
        let typed = match grammar {
            Grammar::Python => return Self::parse(Language::Python, bytes),
            Grammar::JavaScript => return Self::parse(Language::JavaScript, bytes),
            Grammar::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Grammar::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        };
        Self::parse_as(Language::JavaScript, &typed.into(), bytes)
    }

    fn parse_as(language: Language, grammar: &tree_sitter::Language, bytes: Vec<u8>) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(grammar).ok()?;
        // The parser calls back every hundred steps, and ordinary code takes about one step a byte.
        let mut calls_left = 100 + bytes.len() / 10;
        let mut spend = |_: &ParseState| {
            calls_left -= 1;
            if calls_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut spend);
        // A lone CR ends a line in these two. To their grammars it does not, so a comment could hide the code after it.
        let mut text = Cow::from(&bytes);
        if matches!(language, Language::Python | Language::JavaScript) {
            bytes
                .find_iter("\r")
                .filter(|at| bytes.get(at + 1) != Some(&b'\n'))
                .for_each(|at| text.to_mut()[at] = b'\n');
        }
        if language == Language::Python && has_too_long_comments(&text) {
            return None;
        }
        let tree = parser.parse_with_options(&mut |at, _| text.get(at..).unwrap_or_default(), None, Some(options))?;
        let mut is_shallow = true;
        walk(tree.root_node(), |node, parents| {
            is_shallow &= parents.len() < MAX_DEPTH as usize;
            is_shallow && parents.len() + node.descendant_count() > MAX_DEPTH as usize
        });
        is_shallow.then_some(Self { language, bytes, tree })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn language(&self) -> Language {
        self.language
    }

    /// The line of the first thing that the grammar does not allow.
    pub fn first_error(&self) -> Option<usize> {
        let mut line = None;
        let mut is_explained = false;
        walk(self.root(), |node, parents| {
            let is_an_error = node.is_error() || node.is_missing();
            // The grammars lack some valid types and JSX text, and nothing runs in those.
            let is_inert = is_an_error
                && !self.bytes[node.byte_range()].iter().any(|byte| b"{(".contains(byte))
                && parents.last().is_some_and(|parent| INERT.contains(&parent.kind()));
            is_explained |= is_inert;
            line = line.or((is_an_error && !is_inert).then(|| line_of(node)));
            line.is_none() && !is_an_error && node.has_error()
        });
        line.or((self.root().has_error() && !is_explained).then_some(1))
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text(&self, node: Node) -> Cow<'_, str> {
        self.slice(node.byte_range())
    }

    fn slice(&self, range: Range<usize>) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes[range])
    }

    /// The text of a named part of the node, or nothing.
    pub fn field(&self, node: Node, name: &str) -> Cow<'_, str> {
        node.child_by_field_name(name).map(|part| self.text(part)).unwrap_or_default()
    }

    /// The node's tokens, without what a formatter would change: comments, layout, quotes and optional punctuation.
    fn normalised(&self, node: Node) -> String {
        self.normalised_up_to(node, usize::MAX, true)
    }

    /// Enough to tell it from its neighbours, at a cost that does not grow with what is nested in it.
    pub fn normalised_start(&self, node: Node, has_strings: bool) -> String {
        self.normalised_up_to(node, 400, has_strings)
    }

    fn normalised_up_to(&self, node: Node, most_bytes: usize, has_strings: bool) -> String {
        let mut tokens = String::new();
        walk(node, |node, parents| {
            if tokens.len() > most_bytes {
                return false;
            }
            let kind = node.kind();
            let is_text = matches!(kind, "string_content" | "string_fragment");
            if (is_text && !has_strings)
                || kind.contains("comment")
                || (kind == "string" && is_docstring(node, parents))
            {
                return false;
            } else if is_text || node.child_count() == 0 {
                let text = self.text(node);
                let token =
                    if is_text { &text } else { text.trim_matches(['(', ')', ',', ';', '"', '\'', '\r', '\n']) };
                if !token.is_empty() {
                    tokens.extend(token.split(['\r', '\\']).chain([" "]));
                }
            }
            !is_text
        });
        tokens
    }
}

/// At each comment, Python's grammar looks ahead past all that follow it, and counts none of that as steps.
fn has_too_long_comments(python: &[u8]) -> bool {
    let (mut run, mut looked_at) = (0, 0);
    for line in python.lines() {
        run = if matches!(line.trim_ascii_start(), [] | [b'#', ..]) { run + 1 } else { 0 };
        looked_at += run * (line.len() + 1) * usize::from(line.contains(&b'#'));
    }
    looked_at > (200 << 20) + 20 * python.len()
}

/// Visits a node and what is inside it in order, each with its parents. The visitor says whether to go inside.
pub fn walk<'a>(top: Node<'a>, mut visit: impl FnMut(Node<'a>, &[Node<'a>]) -> bool) {
    let (mut cursor, mut parents) = (top.walk(), Vec::new());
    loop {
        let node = cursor.node();
        if visit(node, &parents) && cursor.goto_first_child() {
            parents.push(node);
            continue;
        }
        while parents.is_empty() || !cursor.goto_next_sibling() {
            if parents.pop().is_none() || !cursor.goto_parent() {
                return;
            }
        }
    }
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// In Python, a string that is a statement of its own.
fn is_docstring(node: Node, parents: &[Node]) -> bool {
    let is_alone = |parent: &Node| parent.kind() == "expression_statement" && parent.child_count() == 1;
    node.kind() == "string" && parents.last().is_some_and(is_alone)
}

pub fn line_of(node: Node) -> usize {
    node.start_position().row + 1
}

#[cfg(test)]
fn parsed(path: &str, text: &str) -> Source {
    Source::parse(Language::of(path).unwrap(), text.into()).unwrap()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn nesting_past_the_limit_is_not_read() {
        assert!(Source::parse(Language::JavaScript, ("[".repeat(5000) + &"]".repeat(5000)).into()).is_none());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_can_be_read_and_grafted_onto_itself(
            path in "a\\.(py|js|go|rs)",
            text in r#"(def |class |fn |mod |impl |func |test|__eq__|#\[cfg\(test\)\]|/// ```|>>> |"""|[(){}:;=<1é\n ]){0,24}"#,
        ) {
            let source = parsed(&path, &text);
            let lines = text.split('\n').count();
            prop_assert!(source.definitions().iter().all(|test| test.line <= lines));
            prop_assert!(source.tripwires().iter().all(|trip| trip.line <= lines));
            prop_assert!(source.mutations(&|_| true).iter().all(|mutation| mutation.range.end <= text.len()));
            let inline = Inline::of(&source, true);
            prop_assert_eq!(inline.with_tests_of(&inline), text.as_bytes());
        }
    }
}
