//! Rust's tests, equalities and doctests, as its syntax tree has them.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use regex::Regex;
use tree_sitter::Node;

use super::tripwires::TRIPWIRES;
use crate::{
    model::analysis::Definition,
    syntax::{
        Doc, Equalities, Equality, Inline, Language, Lowering, Shape, Source, Term, TripwireRule, children, line_of,
        walk,
    },
    text::pattern,
};

static RUST_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#\[(\w+::)*(rs)?test(_case)?[\](]"));

/// The Rust language.
pub struct Syntax;

impl Language for Syntax {
    fn name(&self) -> &'static str {
        "Rust"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_rust::LANGUAGE.into()
    }

    fn shapes(&self) -> &'static [Shape] {
        super::outline::SHAPES
    }

    fn lower(&self, code: &Lowering, node: Node) -> Option<Term> {
        super::outline::lower(code, node)
    }

    fn build_switch(&self) -> Option<&'static Regex> {
        static CFG: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^[^/]*\bcfg!?\((?:not\()?(?:feature ?= ?")?([\w-]+)"?\)"#));
        Some(&CFG)
    }

    fn tripwire_rules(&self) -> &'static [TripwireRule] {
        &TRIPWIRES
    }

    fn definitions(&self, source: &Source) -> Vec<Definition> {
        let mut found = Vec::new();
        walk(source.root(), |node, _| {
            if matches!(node.kind(), "source_file" | "declaration_list") {
                for test in attributed(source, node).iter().filter(|item| item.has(&RUST_TEST)) {
                    let (name, body) = (source.field(test.node, "name"), test.node.child_by_field_name("body"));
                    found.push(source.define(&name, test.node, body, test.attributes == ["#[test]"]));
                }
            }
            true
        });
        found
    }

    fn see_equality<'a>(&self, source: &'a Source, node: Node<'a>, parents: &[Node<'a>], found: &mut Equalities<'a>) {
        match node.kind() {
            "source_file" | "declaration_list" => found.types.extend(struct_equalities(source, node)),
            "function_item" if source.field(node, "name") == "eq" => {
                if let Some(block) = parents.iter().rfind(|parent| parent.kind() == "impl_item")
                    && source.field(*block, "trait").contains("PartialEq")
                {
                    let name = source.field(*block, "type");
                    found.written.push((name.split('<').next().unwrap_or_default().into(), node));
                }
            }
            _ => {}
        }
    }

    fn read_inline_tests(&self, inline: &mut Inline, _: bool) {
        read_inline_tests(inline);
    }

    fn is_compiled(&self) -> bool {
        true
    }
}

static ONLY_IN_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^#\[cfg\((all\(([^()]*(\([^()]*\))?,)*)?(doc)?test[,)]"));

/// A Rust item with the attributes and comments above it.
struct Item<'a> {
    pub node: Node<'a>,
    /// Without white space.
    pub attributes: Vec<String>,
    start: usize,
    docs: Option<Range<usize>>,
}

impl Item<'_> {
    pub fn has(&self, attribute: &Regex) -> bool {
        self.attributes.iter().any(|own| attribute.is_match(own))
    }
}

fn attributed<'a>(source: &Source, list: Node<'a>) -> Vec<Item<'a>> {
    let (mut items, mut attributes, mut start) = (Vec::new(), Vec::new(), None);
    let (mut docs, mut docs_are_open): (Option<Range<usize>>, bool) = (None, false);
    for node in children(list) {
        if node.kind() == "attribute_item" {
            start.get_or_insert(node.start_byte());
            attributes.push(source.text(node).split_whitespace().collect());
            docs_are_open = false;
        } else if node.child_by_field_name("outer").is_some() {
            start.get_or_insert(node.start_byte());
            match &mut docs {
                Some(docs) if docs_are_open => docs.end = node.end_byte(),
                Some(_) => {}
                None => (docs, docs_are_open) = (Some(node.byte_range()), true),
            }
        } else if !node.kind().ends_with("comment") && node.kind() != "inner_attribute_item" {
            let start = start.take().unwrap_or(node.start_byte());
            items.push(Item { node, attributes: std::mem::take(&mut attributes), start, docs: docs.take() });
        }
    }
    items
}

fn read_inline_tests(inline: &mut Inline) {
    let source = inline.source;
    let doc = |range: Range<usize>, line| {
        let (text, mut is_inside) = (source.slice(range.clone()), false);
        let lines = text.lines().map(|line| line.trim().trim_start_matches(['/', '!', '*']));
        let fenced = lines.filter(|line| {
            let is_a_fence = line.trim().starts_with("```") || line.trim().starts_with("~~~");
            is_inside ^= is_a_fence;
            is_inside || is_a_fence
        });
        let examples = fenced.flat_map(str::split_whitespace).collect();
        Doc { line, separator: if range.is_empty() { "\n" } else { "" }.into(), range, examples }
    };
    let mut pending = vec![(String::new(), source.root())];
    while let Some((holder, list)) = pending.pop() {
        let all = children(list);
        let is_inner = |node: &&Node| node.child_by_field_name("inner").is_some();
        let inner: Vec<_> = all.iter().skip_while(|node| !is_inner(node)).take_while(is_inner).collect();
        let top = all.first().map_or(list.end_byte().saturating_sub(1), Node::start_byte);
        let range =
            inner.first().zip(inner.last()).map_or(top..top, |(first, last)| first.start_byte()..last.end_byte());
        inline.add_doc(format!("{holder}/crate!"), doc(range, line_of(list)));

        for item in attributed(source, list) {
            let (node, name) = (item.node, source.field(item.node, "name"));
            let is_test_module = node.kind() == "mod_item" && matches!(&*name, "tests" | "test");
            let body = node.child_by_field_name("body").filter(|body| body.kind() == "declaration_list");
            let holds_tests = |body| attributed(source, body).iter().any(|item| item.has(&RUST_TEST));
            if item.has(&ONLY_IN_TESTS) || item.has(&RUST_TEST) || (is_test_module && body.is_some_and(holds_tests)) {
                inline.add_block(&holder, item.start, node, &item.attributes);
            } else if !name.is_empty() || node.kind() == "impl_item" {
                let path = format!("{holder}/{} {}{name}", source.field(node, "trait"), source.field(node, "type"));
                let path = inline.add_doc(path, doc(item.docs.unwrap_or(item.start..item.start), line_of(node)));
                if let Some(body) = body {
                    inline.add_holder(path.clone(), body.end_byte() - 1);
                    pending.push((path, body));
                }
            }
        }
    }
}

fn struct_equalities(source: &Source, list: Node) -> Vec<(String, Equality)> {
    let structs = attributed(source, list).into_iter().filter(|item| item.node.kind() == "struct_item");
    let read = structs.map(|item| {
        let members = item.node.child_by_field_name("body").map(children).unwrap_or_default();
        let fields: BTreeSet<_> = match members.iter().filter(|member| member.kind() == "field_declaration") {
            named if named.clone().next().is_some() => named.map(|field| source.field(*field, "name").into()).collect(),
            _ => (0..members.iter().filter(|member| member.kind().contains("type")).count())
                .map(|at| at.to_string())
                .collect(),
        };
        let compared = item.attributes.iter().any(|attribute| attribute.contains("PartialEq")).then(|| fields.clone());
        (
            source.field(item.node, "name").into(),
            Equality { line: line_of(item.node), is_vacuous: false, fields, compared },
        )
    });
    read.collect()
}
