//! Python's tests, equalities and doctests, as its syntax tree has them.

use std::{cell::LazyCell, collections::BTreeSet, sync::LazyLock};

use bstr::ByteSlice;
use regex::Regex;
use tree_sitter::Node;

use super::tripwires::TRIPWIRES;
use crate::{
    model::analysis::Definition,
    syntax::{
        Doc, Equalities, Equality, Inline, Language, Lowering, Shape, Source, Spelling, Term, TripwireRule, children,
        line_of, walk,
    },
    text::pattern,
};

/// The Python language.
pub struct Syntax;

impl Language for Syntax {
    fn name(&self) -> &'static str {
        "Python"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_python::LANGUAGE.into()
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

    fn definitions(&self, source: &Source) -> Vec<Definition> {
        let has_cases = LazyCell::new(|| source.bytes().contains_str("TestCase"));
        let mut found = Vec::new();
        walk(source.root(), |node, parents| {
            if node.kind() != "function_definition" {
                return true;
            }
            let name = source.field(node, "name");
            let marks = parents.last().filter(|parent| parent.kind() == "decorated_definition");
            let marks = marks.map(|parent| source.slice(parent.start_byte()..node.start_byte()));
            if name.starts_with("test") && !marks.unwrap_or_default().contains("fixture") {
                // unittest does not collect plain functions.
                let is_always_run = parents.len() > 2 || !*has_cases;
                found.push(source.define(&name, node, node.child_by_field_name("body"), is_always_run));
            }
            false
        });
        found
    }

    fn see_equality<'a>(&self, source: &'a Source, node: Node<'a>, parents: &[Node<'a>], found: &mut Equalities<'a>) {
        let name = || source.field(node, "name").into_owned();
        match node.kind() {
            "class_definition" => drop(found.types.insert(name(), class_equality(source, node, parents))),
            "function_definition" if name() == "__eq__" => {
                if let Some(class) = parents.iter().rfind(|parent| parent.kind() == "class_definition") {
                    found.written.push((source.field(*class, "name").into_owned(), node));
                }
            }
            // Nested ones are left out, so that no text is read twice.
            "function_definition" if parents.iter().all(|own| own.kind() != node.kind()) => found.helpers.push(node),
            _ => {}
        }
    }

    fn read_inline_tests(&self, inline: &mut Inline, is_collected: bool) {
        read_inline_tests(inline, is_collected);
    }

    fn spelling(&self) -> Spelling {
        Spelling {
            not: "not ",
            booleans: ["True", "False"],
            division: "//",
            empty_statement: "pass",
            null: Some("None"),
        }
    }

    fn lone_cr_ends_a_line(&self) -> bool {
        true
    }

    fn is_too_slow_to_parse(&self, text: &[u8]) -> bool {
        has_too_long_comments(text)
    }
}

static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| pattern(r"self \. (\w+) (: [^=]+)?= "));

fn class_equality(source: &Source, class: Node, parents: &[Node]) -> Equality {
    let marks = parents.last().filter(|parent| parent.kind() == "decorated_definition");
    let marks = marks.map(|parent| source.slice(parent.start_byte()..class.start_byte())).unwrap_or_default();
    let is_derived = marks.contains("dataclass") || source.field(class, "superclasses").contains("NamedTuple");
    let (mut fields, mut compared) = (BTreeSet::new(), BTreeSet::new());
    for member in class.child_by_field_name("body").map(children).unwrap_or_default() {
        if let Some(field) = member.named_child(0).filter(|inner| inner.kind() == "assignment") {
            let name = source.field(field, "left").into_owned();
            if !source.normalised(field).contains("compare = False") {
                compared.insert(name.clone());
            }
            fields.insert(name);
        } else if source.field(member, "name") == "__init__" {
            fields.extend(ASSIGNED.captures_iter(&source.normalised(member)).map(|found| found[1].to_owned()));
        }
    }
    Equality { line: line_of(class), is_vacuous: false, fields, compared: is_derived.then_some(compared) }
}

fn read_inline_tests(inline: &mut Inline, is_collected: bool) {
    let source = inline.source;
    let mut pending = vec![(String::new(), source.root())];
    while let Some((path, body)) = pending.pop() {
        let statements: Vec<_> = children(body).into_iter().filter(|node| node.kind() != "comment").collect();
        let Some(first) = statements.first() else { continue };
        let is_top = path.is_empty();
        let path = inline.add_doc(path, docstring(source, *first, body));
        for outer in statements {
            let node = outer.child_by_field_name("definition").unwrap_or(outer);
            let (name, Some(body)) = (source.field(node, "name"), node.child_by_field_name("body")) else {
                continue;
            };
            let is_a_case =
                source.field(node, "superclasses").contains("TestCase") && source.text(body).contains("def test");
            if is_top && (is_a_case || (is_collected && name.to_lowercase().starts_with("test"))) {
                inline.add_block("", outer.start_byte(), outer, &[]);
            } else if !name.is_empty() {
                pending.push((format!("{path}/{name}"), body));
            }
        }
    }
}

fn docstring(source: &Source, first: Node, body: Node) -> Doc {
    let line = line_of(body);
    if first.child_count() == 1 && first.child(0).is_some_and(|only| only.kind() == "string") {
        let text = source.text(first);
        let mut is_inside = false;
        let examples = text.trim_matches(['"', '\'']).lines().map(str::trim).filter(|line| {
            is_inside = line.starts_with(">>>") || (is_inside && !line.is_empty());
            is_inside
        });
        let examples = examples.collect::<Vec<_>>().join("\n");
        return Doc { range: first.byte_range(), line, separator: String::new(), examples };
    }
    let at = first.start_byte();
    let indent = source.slice(at.saturating_sub(first.start_position().column)..at);
    let separator = if indent.trim().is_empty() { format!("\n{indent}") } else { "; ".into() };
    Doc { range: at..at, line, separator, examples: String::new() }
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
