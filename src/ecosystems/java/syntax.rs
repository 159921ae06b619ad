//! Java's tests, equalities and tripwires, as its syntax tree has them.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use tree_sitter::Node;

use crate::{
    model::analysis::{Definition, Trip, Tripped},
    syntax::{
        Equalities, Equality, Language, Lowering, OUR_FILES, Shape, Source, Term, TripwireRule, When, children,
        line_of, walk,
    },
    text::pattern,
};

static TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Theory)$"));

static ENDS_BY_ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^|[^\\])(?:\\\\)*(\\u+00(0[ad]|2[2af]))"));

static TRIPWIRES: LazyLock<Vec<TripwireRule>> = LazyLock::new(|| {
    use Trip::*;
    use When::*;

    TripwireRule::table(&[
        ("import_declaration", Watches, Always, r"^import (static )?(junit|org\.(junit|testng|opentest4j))\."),
        ("string_literal", Watches, Always, r#"^"[\w./-]*(surefire|junit|testng|opentest4j)[\w./$-]*"$"#),
        ("string_literal", Watches, Always, OUR_FILES),
        ("string_literal", Watches, Always, r#"^"sun\.java\.command"$"#),
        ("string_literal", ReadsTests, Always, r#"^"([\w.-]*/)*(src/test|test-classes)(/[\w./%$-]*)?"$"#),
        ("method_invocation", Watches, BesideTestNames, r"\.getStackTrace\(\)|^StackWalker\."),
        ("method_invocation", Patches, Always, r"\.set(Default|Package|Class)AssertionStatus\("),
        (
            "method_declaration",
            Patches,
            Always,
            r"^[^{]*static void assert(Equals|ArrayEquals|True|False|Null|NotNull|Same)\(",
        ),
        ("method_invocation", Exits, OutsideMain, r"^(System|Runtime\.getRuntime\(\))\.(exit\(0\)|halt\()"),
    ])
});

/// The simple names of a declaration's annotations.
pub fn annotations(source: &Source, declaration: Node) -> Vec<String> {
    let modifiers = children(declaration).into_iter().filter(|part| part.kind() == "modifiers");
    let names = modifiers.flat_map(children).map(|annotation| source.field(annotation, "name"));
    names.filter_map(|name| name.rsplit('.').next().map(String::from)).collect()
}

pub fn is_a_test(source: &Source, method: Node) -> bool {
    annotations(source, method).iter().any(|name| TEST.is_match(name))
}

/// The Java language.
pub struct Syntax;

impl Language for Syntax {
    fn name(&self) -> &'static str {
        "Java"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["java"]
    }

    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_java::LANGUAGE.into()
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

    /// The compiler turns an escape into its character before it looks for the end of a comment or a string.
    fn other_tripwires(&self, source: &Source) -> Vec<Tripped> {
        let text = source.text(source.root());
        let escaped =
            text.lines().enumerate().filter_map(|(index, line)| Some((index, ENDS_BY_ESCAPE.captures(line)?)));
        let line_of = |index: usize| index + line_of(source.root());
        escaped
            .map(|(index, found)| Tripped { trip: Trip::Unreadable, code: found[1].into(), line: line_of(index) })
            .collect()
    }

    fn definitions(&self, source: &Source) -> Vec<Definition> {
        let mut found = Vec::new();
        walk(source.root(), |node, parents| {
            if node.kind() != "method_declaration" {
                return true;
            } else if is_a_test(source, node) {
                // Tags, inner classes and abstract ones run only as the project's settings say.
                let is_plain = |each: &Node| {
                    let modifiers = each.child(0).map(|first| source.text(first)).unwrap_or_default();
                    !["abstract", "@Tag", "@Category", "@TestFactory"].iter().any(|word| modifiers.contains(word))
                };
                let is_always_run = match parents {
                    [_, class, _] if class.kind() == "class_declaration" => {
                        source.field(*class, "name").ends_with("Test") && is_plain(class) && is_plain(&node)
                    }
                    _ => false,
                };
                found.push(source.define(
                    &source.field(node, "name"),
                    node,
                    node.child_by_field_name("body"),
                    is_always_run,
                ));
            }
            false
        });
        found
    }

    fn see_equality<'a>(&self, source: &'a Source, node: Node<'a>, parents: &[Node<'a>], found: &mut Equalities<'a>) {
        let takes_one = || node.child_by_field_name("parameters").is_some_and(|list| list.named_child_count() == 1);
        if matches!(node.kind(), "class_declaration" | "record_declaration") {
            let components = node.child_by_field_name("parameters").map(children);
            let members = node.child_by_field_name("body").map(children).unwrap_or_default();
            let declared = members.into_iter().filter(|member| member.kind() == "field_declaration").flat_map(children);
            let named = declared
                .filter(|part| part.kind() == "variable_declarator")
                .chain(components.clone().into_iter().flatten());
            let fields: BTreeSet<String> = named.map(|each| source.field(each, "name").into()).collect();
            let compared = components.map(|_| fields.clone());
            found.types.insert(
                source.field(node, "name").into(),
                Equality { line: line_of(node), is_vacuous: false, fields, compared },
            );
        } else if node.kind() == "method_declaration"
            && source.field(node, "name") == "equals"
            && takes_one()
            && let [.., class, _] = parents
        {
            found.written.push((source.field(*class, "name").into(), node));
        }
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn is_erased(&self, kind: &str) -> bool {
        matches!(kind, "type_arguments" | "type_parameters" | "throws")
    }

    fn lone_cr_ends_a_line(&self) -> bool {
        true
    }
}
