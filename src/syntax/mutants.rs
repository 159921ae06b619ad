//! Small breaks in source code, which good tests would notice.

use tree_sitter::Node;

use super::{Inline, Source, is_docstring, line_of, walk};
use crate::model::analysis::Mutation;

const OPPOSITES: [(&str, &str); 11] = [
    ("==", "!="),
    ("===", "!=="),
    ("<", "<="),
    (">", ">="),
    ("+", "-"),
    ("+=", "-="),
    ("*", "/"),
    ("&&", "||"),
    ("and", "or"),
    ("in", "not in"),
    ("is", "is not"),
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
            let is_inert = matches!(node.kind(), "attribute_item" | "decorator" | "type")
                || node.kind().contains("import")
                || self.language.is_erased(node.kind());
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
        let spelling = self.language.spelling();
        let kind = node.kind();
        let opposite = || match kind {
            "%" => Some(spelling.division),
            "//" => Some("*"),
            _ => OPPOSITES
                .iter()
                .find_map(|(one, other)| (kind == *one).then_some(*other).or((kind == *other).then_some(*one))),
        };
        let is_condition = || parent.child_by_field_name("condition") == Some(node) && !kind.starts_with("let");
        let is_a_call = || {
            node.named_child(0)
                .is_some_and(|inner| matches!(inner.kind(), "call" | "call_expression" | "method_invocation"))
        };
        Some(match kind {
            _ if !node.is_named() && OPERATIONS.contains(&parent.kind()) => (0, opposite()?.into()),
            "true" | "false" => (1, spelling.booleans[usize::from(kind == "true")].into()),
            _ if !node.is_named() => return None,
            _ if parent.kind().starts_with("if_") && is_condition() => {
                (1, format!("({}({}))", spelling.not, self.text(node)))
            }
            "integer" | "number" | "int_literal" | "integer_literal" | "decimal_integer_literal"
                if parent.kind() != "field_expression" =>
            {
                (2, self.text(node).parse::<u64>().ok()?.checked_add(1)?.to_string())
            }
            _ if spelling.null.is_some()
                && parent.kind() == "return_statement"
                && !matches!(kind, "none" | "null" | "comment") =>
            {
                (3, spelling.null?.into())
            }
            "expression_statement" if is_a_call() => (3, spelling.empty_statement.into()),
            "string_content" | "string_fragment" | "interpreted_string_literal_content" => {
                (4, format!("X{}", self.text(node)))
            }
            _ => return None,
        })
    }
}
