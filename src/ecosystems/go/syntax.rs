//! Go's tests, equalities and tripwires, as its syntax tree has them.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::{
    model::analysis::{Definition, Trip},
    syntax::{
        Equalities, Language, Lowering, OUR_FILES, Shape, Source, TEST_FILES, TEST_FOLDER_JOINED, Term, TripwireRule,
        When, walk,
    },
    text::pattern,
};

static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(Test|Example|Fuzz)($|\P{Ll})"));

static FOR_A_PLATFORM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^//go:build .*\b(go1\.\d+|windows|darwin|linux|unix|\w*bsd|solaris|plan9|js|wasm|wasip1|arm\w*|386|amd64|cgo|race)\b",
    )
});

static TRIPWIRES: LazyLock<Vec<TripwireRule>> = LazyLock::new(|| {
    use Trip::*;
    use When::*;

    TripwireRule::table(&[
        ("import_spec", Watches, Always, r#""testing"$"#),
        (
            "interpreted_string_literal raw_string_literal",
            Watches,
            Always,
            r#"^"(-?test\.(v|run|timeout)?|testing\.\w*)"$"#,
        ),
        ("interpreted_string_literal raw_string_literal", Watches, Always, OUR_FILES),
        ("interpreted_string_literal raw_string_literal", ReadsTests, OutsideGuard, TEST_FILES),
        ("call_expression", ReadsTests, OutsideGuard, TEST_FOLDER_JOINED),
        ("selector_expression", Watches, BesideTestNames, r"^(runtime\.(Callers?|Stack)|debug\.Stack|os\.Executable)$"),
        ("index_expression", Watches, BesideTestNames, r"^os\.Args\[0]$"),
        ("comment", Patches, Always, r"^//go:linkname .*testing\."),
        ("call_expression", Exits, OutsideMain, r"^(os\.Exit\(0\)|syscall\.(Exit|Kill|Exec)\(|runtime\.Goexit\()"),
    ])
});

pub fn is_a_test(name: &str) -> bool {
    TEST.is_match(name) && name != "TestMain"
}

/// The Go language.
pub struct Syntax;

impl Language for Syntax {
    fn name(&self) -> &'static str {
        "Go"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn shapes(&self) -> &'static [Shape] {
        super::outline::SHAPES
    }

    fn lower(&self, code: &Lowering, node: Node) -> Option<Term> {
        super::outline::lower(code, node)
    }

    fn build_switch(&self) -> Option<&'static Regex> {
        static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^//go:build !?\(?(\w+)"));
        Some(&TAG)
    }

    fn tripwire_rules(&self) -> &'static [TripwireRule] {
        &TRIPWIRES
    }

    fn definitions(&self, source: &Source) -> Vec<Definition> {
        let (mut found, is_portable) = (Vec::new(), !FOR_A_PLATFORM.is_match(&source.text(source.root())));
        walk(source.root(), |node, _| {
            if node.kind() != "function_declaration" {
                return true;
            }
            let name = source.field(node, "name");
            if is_a_test(&name) {
                let is_always_run = is_portable && !name.starts_with("Example");
                found.push(source.define(&name, node, node.child_by_field_name("body"), is_always_run));
            }
            false
        });
        found
    }

    fn see_equality<'a>(&self, source: &'a Source, node: Node<'a>, _: &[Node<'a>], found: &mut Equalities<'a>) {
        if node.kind() == "method_declaration" && matches!(&*source.field(node, "name"), "Equal" | "Equals") {
            let receiver = source.field(node, "receiver");
            found.written.push((receiver.rsplit([' ', '*']).next().unwrap_or_default().replace(')', ""), node));
        }
    }

    fn is_compiled(&self) -> bool {
        true
    }
}
