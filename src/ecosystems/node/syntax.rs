//! JavaScript's and TypeScript's tests and equalities, as their syntax trees have them.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use tree_sitter::Node;

use super::{assert_module, tripwires::TRIPWIRES};
use crate::{
    model::analysis::{Definition, Tripped},
    syntax::{Equalities, Language, Lowering, Shape, Source, Spelling, Term, TripwireRule, children, walk},
    text::pattern,
};

static TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\w+\.)?(test|it)(\.(skip|only|todo|serial|failing|fails))*$"));
/// `(value as Type)`, `(<Type>value)` and `value!`, where the value is a plain name.
static CAST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\(([\w$.]+)\s+(?:as|satisfies)\s[^()]*\)|\(<[^()]*>([\w$.]+)\)|([\w$])!([.(\[])"));

/// JavaScript, and its dialects with types. Their trees differ only in what is erased before the code runs.
#[derive(PartialEq)]
pub enum Syntax {
    JavaScript,
    TypeScript,
    Tsx,
}

impl Language for Syntax {
    fn name(&self) -> &'static str {
        "JavaScript"
    }

    fn endings(&self) -> &'static [&'static str] {
        match self {
            Self::JavaScript => &["js", "mjs", "cjs", "jsx"],
            Self::TypeScript => &["ts", "mts", "cts"],
            Self::Tsx => &["tsx"],
        }
    }

    fn grammar(&self) -> tree_sitter::Language {
        match self {
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
        }
    }

    fn shapes(&self) -> &'static [Shape] {
        super::outline::SHAPES
    }

    fn lower(&self, code: &Lowering, node: Node) -> Option<Term> {
        super::outline::lower(code, node)
    }

    fn tripwire_rules(&self) -> &'static [TripwireRule] {
        &TRIPWIRES
    }

    fn other_tripwires(&self, source: &Source) -> Vec<Tripped> {
        assert_module::changes_to_assert(source)
    }

    fn definitions(&self, source: &Source) -> Vec<Definition> {
        let mut found = Vec::new();
        walk(source.root(), |node, _| {
            if node.kind() == "call_expression" {
                found.extend(test_called_at(source, node));
            }
            true
        });
        found
    }

    fn see_equality<'a>(&self, source: &'a Source, node: Node<'a>, parents: &[Node<'a>], found: &mut Equalities<'a>) {
        if node.kind() == "method_definition"
            && matches!(&*source.field(node, "name"), "equals" | "isEqual")
            && let [.., class, _] = parents
        {
            found.written.push((source.field(*class, "name").into_owned(), node));
        }
    }

    fn spelling(&self) -> Spelling {
        Spelling { null: Some("null"), ..Spelling::LIKE_C }
    }

    fn is_erased(&self, kind: &str) -> bool {
        matches!(
            kind,
            "type_annotation"
                | "type_arguments"
                | "type_parameters"
                | "type_alias_declaration"
                | "interface_declaration"
                | "ambient_declaration"
        )
    }

    fn without_types<'a>(&self, code: Cow<'a, str>) -> Cow<'a, str> {
        if *self == Self::JavaScript { code } else { CAST.replace_all(&code, "$1$2$3$4").into_owned().into() }
    }

    fn lone_cr_ends_a_line(&self) -> bool {
        true
    }
}

fn test_called_at(source: &Source, call: Node) -> Option<Definition> {
    call.child_by_field_name("function")
        .filter(|callee| callee.byte_range().len() < 40 && TEST.is_match(&source.text(*callee)))?;
    let [title, .., function] = children(call.child_by_field_name("arguments")?)[..] else { return None };
    if !matches!(title.kind(), "string" | "template_string") {
        return None;
    }
    let name = source.slice(title.start_byte() + 1..title.end_byte().max(title.start_byte() + 2) - 1);
    let is_literal = !name.contains(['\\', '$', '[', ':']);
    Some(source.define(&name.replace('\\', ""), call, function.child_by_field_name("body"), is_literal))
}
