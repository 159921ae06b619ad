//! The tests that a file defines.

use std::{cell::LazyCell, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::{Inline, Language, Source, children, inline::attributed, line_of, walk};
use crate::text::{pattern, sha256_hex};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// As `TestId::name` has it.
    pub name: String,
    pub line: usize,
    /// The same for two tests that differ only in name, marks and formatting.
    pub body: String,
    /// False for what looks like a test and may never be reported as one.
    pub is_always_run: bool,
}

static NODE_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+\.)?(test|it)(\.(skip|only|todo))?$"));
static GO_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(Test|Example|Fuzz)($|\P{Ll})"));
pub(super) static RUST_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#\[(\w+::)*(rs)?test(_case)?[\](]"));

impl Source {
    pub fn definitions(&self) -> Vec<Definition> {
        let has_cases = LazyCell::new(|| self.slice(0..self.bytes.len()).contains("TestCase"));
        let mut found = Inline::of(self, false).examples();
        let mut add = |name: &str, node: Node, body: Option<Node>, is_always_run| {
            let body = sha256_hex(body.map(|body| self.normalised(body)).unwrap_or_default());
            found.push(Definition { name: name.into(), line: line_of(node), body, is_always_run });
        };
        walk(self.root(), |node, parents| {
            let body = || node.child_by_field_name("body");
            match (self.language, node.kind()) {
                (Language::Python, "function_definition") => {
                    let name = self.field(node, "name");
                    let marks = parents.last().filter(|parent| parent.kind() == "decorated_definition");
                    let marks = marks.map(|parent| self.slice(parent.start_byte()..node.start_byte()));
                    if name.starts_with("test") && !marks.unwrap_or_default().contains("fixture") {
                        // unittest does not collect plain functions.
                        add(&name, node, body(), parents.len() > 2 || !*has_cases);
                    }
                    return false;
                }
                (Language::Go, "function_declaration") => {
                    let name = self.field(node, "name");
                    if GO_TEST.is_match(&name) && name != "TestMain" {
                        add(&name, node, body(), !name.starts_with("Example"));
                    }
                    return false;
                }
                (Language::Rust, "source_file" | "declaration_list") => {
                    for item in attributed(self, node).iter().filter(|item| item.has(&RUST_TEST)) {
                        let is_plain = item.attributes == ["#[test]"];
                        add(&self.field(item.node, "name"), item.node, item.node.child_by_field_name("body"), is_plain);
                    }
                }
                (Language::JavaScript, "call_expression") => {
                    let callee = node.child_by_field_name("function").filter(|callee| callee.byte_range().len() < 40);
                    let is_a_test = callee.is_some_and(|callee| NODE_TEST.is_match(&self.text(callee)));
                    let arguments = node.child_by_field_name("arguments").filter(|_| is_a_test).map(children);
                    if let Some([title, .., function]) = arguments.as_deref()
                        && matches!(title.kind(), "string" | "template_string")
                    {
                        let name = self.slice(title.start_byte() + 1..title.end_byte().max(title.start_byte() + 2) - 1);
                        let is_literal = !name.contains(['\\', '$', '[', ':']);
                        add(&name.replace('\\', ""), node, function.child_by_field_name("body"), is_literal);
                    }
                }
                _ => {}
            }
            true
        });
        found
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::parsed;

    #[test]
    fn a_body_survives_a_new_name_and_a_formatter_but_not_a_new_expectation() {
        for (path, before, after) in [
            (
                "a.py",
                "def test_a():\n    assert f('x', [1]) == 2\n",
                "class T:\r\n  @mark\r\n  def test_b(self):\r\n    \"Doc.\"\r\n    assert (f(\"x\", [1,]) == 2)  # why\r\n",
            ),
            ("a.js", "test('a', () => { eq(f('x'), 2) })", "it(\"b\", {}, function () {\n eq(f(\"x\"), 2); // why\n})"),
            ("a.go", "package a\nfunc TestA(t *T) { eq(f(), 2) }", "package a\nfunc TestB(t *T) {\n\teq(f(), 2)\n}"),
            ("a.rs", "#[test] fn a() { eq!(f(), 2) }", "mod m {\n#[test]\n#[ignore]\nfn b() {\n eq!(f(), 2,);\n} }"),
        ] {
            let [old, new, changed] =
                [before, after, &after.replace('2', "3")].map(|text| parsed(path, text).definitions());
            assert!(old.len() == 1 && old[0].name != new[0].name, "{path}");
            assert!(old[0].body == new[0].body && old[0].body != changed[0].body, "{path}");
        }
    }
}
