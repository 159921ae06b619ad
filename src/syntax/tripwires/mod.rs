//! Code that could earn a green run without being right. A person decides whether it does.

mod equality;
mod rules;

use std::{cell::LazyCell, collections::HashMap, sync::LazyLock};

use regex::Regex;
use tree_sitter::Node;

pub use equality::{Equalities, Equality};
pub use rules::{OUR_FILES, TEST_FILES, TEST_FOLDER_JOINED, TripwireRule, When};

use super::{Inline, Source, is_docstring, line_of, walk};
use crate::{
    model::analysis::{Trip, Tripped},
    text::{first_characters, pattern},
};

const HEAD_BYTES: usize = 300;

static MAIN_GUARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^\(?(__name__=="__main__"|"__main__"==__name__|require\.main===?module|module===?require\.main|"#,
        r#"import\.meta\.main|[^|]*(import\.meta\.(url|filename)[^|!]*===?[^|]*argv\[1]|argv\[1][^|!]*===?[^|]*import\.meta)[^|]*)\)?$"#
    ))
});
static BORROWED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^__eq__=[\w.]+\.__eq__$"));
static HAS_MAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(package main\b|(pub |export |async )*(fn|def|function) main\()|\bstatic void main\(")
});
/// A string or a pattern that names tests, with no space in it, as prose would have.
static NAMES_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"["'`/]([\w.\\/*^$()|?-]*[._\\/^(|-])?([Tt]ests?|spec|deps)([A-Z_.\\/$)|-][\w.\\/*^$()|?-]*)?["'`/]"#)
});

impl Source {
    pub fn tripwires(&self) -> Vec<Tripped> {
        let (inline, mut found) = (Inline::of(self, false), Vec::new());
        let is_a_program = LazyCell::new(|| HAS_MAIN.is_match(&self.slice(0..self.bytes.len())));
        let mut scopes_naming_tests = HashMap::new();
        walk(self.root(), |node, parents| {
            if is_docstring(node, parents) || (!parents.is_empty() && inline.is_a_test_at(node.start_byte())) {
                return false;
            }
            let mut rules =
                self.language.tripwire_rules().iter().filter(|rule| rule.kinds.contains(&node.kind())).peekable();
            if rules.peek().is_none() && !node.is_error() {
                return true;
            }
            let head = self.head(node);
            let is_in_a_type = || {
                parents.iter().any(|parent| self.language.is_erased(parent.kind()))
                    && self.is_inert_error(node, parents)
            };
            if node.is_error() && !parents.last().is_some_and(Node::is_error) && !is_in_a_type() {
                found.push(Tripped { trip: Trip::Unreadable, code: first_characters(&head, 40), line: line_of(node) });
            }
            for (rule, code) in rules.filter_map(|rule| Some((rule, rule.pattern.find(&head)?.as_str()))) {
                let scope = parents.iter().rfind(|parent| is_a_function(**parent)).unwrap_or(&parents[0]);
                let applies = match rule.when {
                    When::Always => true,
                    When::OutsideGuard => !self.is_guarded(node, parents),
                    When::OutsideMain => {
                        let is_called = is_a_function(*scope) && self.field(*scope, "name") != "init";
                        !(self.is_guarded(node, parents) || (is_called && *is_a_program))
                    }
                    When::OnImport => !self.is_guarded(node, parents) && !is_a_function(*scope),
                    When::NotBorrowed => !BORROWED.is_match(&head),
                    When::BesideTestNames => {
                        *scopes_naming_tests.entry(scope.id()).or_insert_with(|| self.names_tests(*scope, &inline))
                    }
                };
                if applies {
                    found.push(Tripped { trip: rule.trip, code: code.into(), line: line_of(node) });
                    return false;
                }
            }
            true
        });
        found.extend(self.language.other_tripwires(self));
        found
    }

    /// The start of the node's text, with one kind of quote and a space only between two words.
    pub fn head(&self, node: Node) -> String {
        let text = self.slice(node.start_byte()..node.end_byte().min(node.start_byte() + HEAD_BYTES));
        let text = self.language.without_types(text);
        let is_in_a_word = |character: char| character.is_alphanumeric() || character == '_';
        text.replace(['\'', '`'], "\"").split_whitespace().fold(String::new(), |head, word| {
            let gap = if head.ends_with(is_in_a_word) && word.starts_with(is_in_a_word) { " " } else { "" };
            head + gap + word
        })
    }

    fn names_tests(&self, scope: Node, inline: &Inline) -> bool {
        let mut is_named = false;
        walk(scope, |node, parents| {
            let is_text = node.kind().contains("string") || node.kind() == "regex";
            is_named |= is_text && !is_docstring(node, parents) && NAMES_TESTS.is_match(&self.text(node));
            !is_text && (parents.is_empty() || !inline.is_a_test_at(node.start_byte()))
        });
        is_named
    }

    fn is_guarded(&self, node: Node, parents: &[Node]) -> bool {
        parents.iter().any(|parent| {
            parent.child_by_field_name("condition").is_some_and(|guard| MAIN_GUARD.is_match(&self.head(guard)))
                && parent
                    .child_by_field_name("consequence")
                    .is_some_and(|branch| branch.byte_range().contains(&node.start_byte()))
        })
    }
}

fn is_a_function(node: Node) -> bool {
    ["function", "method_de", "func_literal", "lambda"].iter().any(|word| node.kind().contains(word))
}
