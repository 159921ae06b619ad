//! Source files as syntax trees, and what can be read from one without running it.

mod inline;
mod language;
mod mutants;
mod outline;
mod tripwires;

use std::{
    borrow::Cow,
    ops::{ControlFlow, Range},
};

use bstr::ByteSlice;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

pub use inline::{Doc, Inline};
pub use language::{Language, Spelling};
pub use outline::{Kind, Lowering, Place, Region, Shape, Term};
pub use tripwires::{Equalities, Equality, OUR_FILES, TEST_FILES, TEST_FOLDER_JOINED, TripwireRule, When};

use crate::{model::analysis::Definition, text::sha256_hex};

pub const MAX_SOURCE_BYTES: u64 = 4 << 20;
const INERT: [&str; 6] =
    ["jsx_element", "string", "type_arguments", "type_parameter", "type_parameters", "export_statement"];
const MAX_DEPTH: u32 = 1000;

/// One file, parsed.
pub struct Source {
    language: &'static dyn Language,
    bytes: Vec<u8>,
    tree: Tree,
}

impl Source {
    /// None if the text is too tangled or too deep to read in time proportional to its size.
    pub fn parse(language: &'static dyn Language, bytes: Vec<u8>) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        // The parser calls back every hundred steps, and ordinary code takes about one step a byte.
        let mut calls_left = 100 + bytes.len() / 10;
        let mut spend = |_: &ParseState| {
            calls_left -= 1;
            if calls_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut spend);
        let mut text = Cow::from(&bytes);
        if language.lone_cr_ends_a_line() {
            // To the grammar it does not, so a comment could hide the code after it.
            for at in bytes.find_iter("\r").filter(|at| bytes.get(at + 1) != Some(&b'\n')) {
                text.to_mut()[at] = b'\n';
            }
        }
        if language.is_too_slow_to_parse(&text) {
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

    pub fn language(&self) -> &'static dyn Language {
        self.language
    }

    /// The line of the first thing that the grammar does not allow.
    pub fn first_error(&self) -> Option<usize> {
        let mut line = None;
        let mut is_explained = false;
        walk(self.root(), |node, parents| {
            let is_an_error = node.is_error() || node.is_missing();
            let is_inert = is_an_error && self.is_inert_error(node, parents);
            is_explained |= is_inert;
            line = line.or((is_an_error && !is_inert).then(|| line_of(node)));
            line.is_none() && !is_an_error && node.has_error()
        });
        line.or((self.root().has_error() && !is_explained).then_some(1))
    }

    /// The grammars lack some valid types and JSX text, and nothing runs in those.
    fn is_inert_error(&self, error: Node, parents: &[Node]) -> bool {
        !self.bytes[error.byte_range()].iter().any(|byte| b"{(".contains(byte))
            && parents.last().is_some_and(|parent| INERT.contains(&parent.kind()))
    }

    /// The tests that the file defines, examples in its documentation included.
    pub fn definitions(&self) -> Vec<Definition> {
        let mut found = Inline::of(self, false).examples();
        found.extend(self.language.definitions(self));
        found
    }

    /// What the file's code names, apart from its tests: functions, types, fields, constants and parameters.
    /// Each name comes with the grammar's word for what defines it.
    pub fn defined_names(&self) -> Vec<(String, String)> {
        let (inline, mut names) = (Inline::of(self, false), Vec::new());
        walk(self.root(), |node, parents| {
            let is_named_by = |parent: &Node| {
                let is_its = |field| parent.child_by_field_name(field) == Some(node);
                let is_a_use = ["annotation", "argument", "import", "invocation", "scoped", "specifier"]
                    .iter()
                    .any(|word| parent.kind().contains(word));
                !is_a_use && (parent.kind().contains("parameter") || ["name", "pattern", "key"].into_iter().any(is_its))
            };
            let is_assigned = |parent: &Node| {
                parent.kind().starts_with("assignment")
                    && parent.child_by_field_name("left").is_some_and(|left| left.end_byte() == node.end_byte())
            };
            let is_a_variable = |parent: &Node| {
                ["assignment", "declarator", "let_", "var_", "const_", "pattern", "expression_list"]
                    .iter()
                    .any(|word| parent.kind().contains(word))
            };
            let is_a_function =
                |outer: &Node| ["func", "method", "lambda"].iter().any(|word| outer.kind().contains(word));
            let is_local = parents.last().is_some_and(is_a_variable) && parents.iter().any(is_a_function);
            if node.kind().ends_with("identifier")
                && node.child_count() == 0
                && !is_local
                && (parents.last().is_some_and(is_named_by) || parents.iter().rev().take(2).any(is_assigned))
            {
                names.push((self.text(node).into(), parents[parents.len() - 1].kind().into()));
            }
            parents.is_empty() || !inline.is_a_test_at(node.start_byte())
        });
        names
    }

    /// Where its strings are, in order.
    pub fn strings(&self) -> Vec<std::ops::Range<usize>> {
        let mut ranges = Vec::new();
        walk(self.root(), |node, _| {
            let is_text = node.kind().ends_with("_content") || node.kind() == "string_fragment";
            if is_text {
                ranges.push(node.byte_range());
            }
            !is_text
        });
        ranges
    }

    /// The definition of the test at `node`.
    pub fn define(&self, name: &str, node: Node, body: Option<Node>, is_always_run: bool) -> Definition {
        let body = sha256_hex(body.map(|body| self.normalised(body)).unwrap_or_default());
        Definition { name: name.into(), line: line_of(node), body, is_always_run }
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text(&self, node: Node) -> Cow<'_, str> {
        self.slice(node.byte_range())
    }

    pub fn slice(&self, range: Range<usize>) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes[range])
    }

    /// The text of a named part of the node, or nothing.
    pub fn field(&self, node: Node, name: &str) -> Cow<'_, str> {
        node.child_by_field_name(name).map(|part| self.text(part)).unwrap_or_default()
    }

    /// The node's tokens, without what a formatter would change: comments, layout, quotes and optional punctuation.
    pub fn normalised(&self, node: Node) -> String {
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
                || (!parents.is_empty() && self.language.is_erased(kind))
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
