//! Small breaks in source code, which good tests would notice.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::{Inline, Language, Source, is_docstring, line_of, walk};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    pub line: usize,
    pub range: Range<usize>,
    pub replacement: String,
}

const OPPOSITES: [(&str, &str); 14] = [
    ("==", "!="),
    ("===", "!=="),
    ("<", "<="),
    (">", ">="),
    ("+", "-"),
    ("+=", "-="),
    ("*", "/"),
    ("%", "//"),
    ("&&", "||"),
    ("and", "or"),
    ("in", "not in"),
    ("is", "is not"),
    ("true", "false"),
    ("True", "False"),
];
const OPERATIONS: [&str; 8] = [
    "assignment_statement",
    "augmented_assignment",
    "augmented_assignment_expression",
    "binary_expression",
    "binary_operator",
    "boolean_operator",
    "comparison_operator",
    "compound_assignment_expr",
];

impl Source {
    /// For each wanted line, its breaks with the most telling first.
    pub fn mutations(&self, is_wanted: &dyn Fn(usize) -> bool) -> Vec<Mutation> {
        let (inline, mut found) = (Inline::of(self, false), Vec::new());
        walk(self.root(), |node, parents| {
            let is_inert =
                matches!(node.kind(), "attribute_item" | "decorator" | "type") || node.kind().contains("import");
            if is_inert
                || is_docstring(node, parents)
                || (!parents.is_empty() && inline.is_a_test_at(node.start_byte()))
            {
                return false;
            }
            if let Some((rank, replacement)) =
                parents.last().filter(|_| is_wanted(line_of(node))).and_then(|parent| self.broken(node, *parent))
            {
                found.push((rank, Mutation { line: line_of(node), range: node.byte_range(), replacement }));
            }
            true
        });
        found.sort_by_key(|(rank, mutation)| (mutation.line, *rank));
        found.into_iter().map(|(_, mutation)| mutation).collect()
    }

    fn broken(&self, node: Node, parent: Node) -> Option<(u8, String)> {
        let is_python = self.language == Language::Python;
        let is_dynamic = is_python || self.language == Language::JavaScript;
        let kind = node.kind();
        let opposite = || match kind {
            "%" if !is_python => Some("/"),
            "//" => Some("*"),
            _ => OPPOSITES
                .iter()
                .find_map(|(one, other)| (kind == *one).then_some(*other).or((kind == *other).then_some(*one))),
        };
        let is_condition = || parent.child_by_field_name("condition") == Some(node) && !kind.starts_with("let");
        let is_a_call = || node.named_child(0).is_some_and(|inner| matches!(inner.kind(), "call" | "call_expression"));
        Some(match kind {
            _ if !node.is_named() && OPERATIONS.contains(&parent.kind()) => (0, opposite()?.into()),
            "true" | "false" if is_python => (1, if kind == "true" { "False" } else { "True" }.into()),
            "true" | "false" => (1, opposite()?.into()),
            _ if !node.is_named() => return None,
            _ if parent.kind().starts_with("if_") && is_condition() => {
                (1, format!("({}({}))", if is_python { "not " } else { "!" }, self.text(node)))
            }
            "integer" | "number" | "int_literal" | "integer_literal" if parent.kind() != "field_expression" => {
                (2, self.text(node).parse::<u64>().ok()?.checked_add(1)?.to_string())
            }
            _ if is_dynamic && parent.kind() == "return_statement" && !matches!(kind, "none" | "null" | "comment") => {
                (3, if is_python { "None" } else { "null" }.into())
            }
            "expression_statement" if is_a_call() => (3, if is_python { "pass" } else { ";" }.into()),
            "string_content" | "string_fragment" | "interpreted_string_literal_content" => {
                (4, format!("X{}", self.text(node)))
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::parsed;

    #[test]
    fn only_wanted_lines_of_the_code_are_broken() {
        for (path, text, expected) in [
            ("a.py", "a = 1\ndef f(): return a < 2\n", &["<=", "3", "None"][..]),
            ("a.js", "a = 1\nif (a) g(true)", &["(!((a)))", "false", ";"]),
            ("a.go", "package a\nvar a = b % c", &["/"]),
            ("a.rs", "\nfn f() -> Vec<u8> { a.0 && b } #[test] fn t() { 1 + 1 }", &["||"]),
        ] {
            let mutations = parsed(path, text).mutations(&|line| line == 2);
            assert_eq!(mutations.iter().map(|each| &each.replacement).collect::<Vec<_>>(), expected);
        }
    }
}
