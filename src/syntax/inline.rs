//! Tests that live inside source files, and moving them from one version of a file to another.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use regex::Regex;
use tree_sitter::Node;

use super::{Definition, Language, Source, children, definitions::RUST_TEST, line_of};
use crate::text::{pattern, sha256_hex};

static ONLY_IN_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^#\[cfg\((all\(([^()]*(\([^()]*\))?,)*)?(doc)?test[,)]"));

pub struct Inline<'a> {
    source: &'a Source,
    /// Test modules, classes and functions, each with the path of the item that holds it.
    blocks: Vec<(String, Range<usize>)>,
    /// Where each item that can hold blocks ends.
    ends: BTreeMap<String, usize>,
    /// Each item's documentation, by the item's path.
    docs: BTreeMap<String, Doc>,
    /// The blocks' tokens.
    fingerprint: String,
}

struct Doc {
    /// Empty, at the place where it would go, if there is none.
    range: Range<usize>,
    line: usize,
    /// What must follow documentation that is inserted there.
    separator: String,
    /// The doctests, without their prose.
    examples: String,
}

/// A Rust item with the attributes and comments above it.
pub(super) struct Item<'a> {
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

pub(super) fn attributed<'a>(source: &Source, list: Node<'a>) -> Vec<Item<'a>> {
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

impl<'a> Inline<'a> {
    /// `is_collected` says that pytest is pointed at this very file, so that its `test` functions are tests.
    pub fn of(source: &'a Source, is_collected: bool) -> Self {
        let (blocks, docs, fingerprint) = Default::default();
        let mut inline = Self { source, blocks, ends: [(String::new(), source.bytes.len())].into(), docs, fingerprint };
        match source.language {
            Language::Rust => inline.read_rust(),
            Language::Python => inline.read_python(is_collected),
            Language::JavaScript | Language::Go => {}
        }
        inline
    }

    pub fn has_blocks(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub(super) fn is_a_test_at(&self, at: usize) -> bool {
        let after = self.blocks.partition_point(|(_, range)| range.start <= at);
        self.blocks[..after].last().is_some_and(|(_, range)| range.contains(&at))
    }

    pub(super) fn examples(&self) -> Vec<Definition> {
        let define = |(path, doc): (&String, &Doc)| Definition {
            name: path.trim_end_matches(['!', '\'']).rsplit([' ', '/']).next().unwrap_or_default().into(),
            line: doc.line,
            body: sha256_hex(&doc.examples),
            is_always_run: false,
        };
        self.docs.iter().filter(|(_, doc)| !doc.examples.is_empty()).map(define).collect()
    }

    /// This file's text with the other version's tests. An item that only this version has keeps its doctests.
    pub fn with_tests_of(&self, other: &Self) -> Vec<u8> {
        let theirs = |range: &Range<usize>| &other.source.bytes[range.clone()];
        let mut edits: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
        if self.fingerprint != other.fingerprint {
            edits.extend(self.blocks.iter().map(|(_, range)| (range.clone(), Vec::new())));
            for (holder, range) in &other.blocks {
                // In place if it can be, since Python and Rust's macros both go by order.
                let own = self.blocks.iter().rfind(|(own, _)| own == holder).map(|(_, range)| range.end);
                if let Some(at) = own.or(self.ends.get(holder).copied()) {
                    edits.push((at..at, [b"\n", theirs(range), b"\n"].concat()));
                }
            }
        }
        for (path, doc) in other.docs.iter().filter(|(_, doc)| !doc.examples.is_empty()) {
            if let Some(own) = self.docs.get(path).filter(|own| own.examples != doc.examples) {
                edits.push((own.range.clone(), [theirs(&doc.range), own.separator.as_bytes()].concat()));
            }
        }
        self.edited(edits)
    }

    pub fn without_blocks(&self) -> Vec<u8> {
        self.edited(self.blocks.iter().map(|(_, range)| (range.clone(), Vec::new())).collect())
    }

    fn edited(&self, mut edits: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut copied) = (Vec::new(), 0);
        for (range, replacement) in edits {
            text.extend([&self.source.bytes[copied..range.start.max(copied)], &replacement].concat());
            copied = range.end.max(copied);
        }
        text.extend(&self.source.bytes[copied..]);
        text
    }

    fn add_block(&mut self, holder: &str, start: usize, node: Node, marks: &[String]) {
        self.blocks.push((holder.into(), start..node.end_byte()));
        self.fingerprint += &format!("{holder} {marks:?} {}\n", self.source.normalised(node));
    }

    /// Two items may have one path, under different conditions. Returns the path that this one gets.
    fn add_doc(&mut self, mut path: String, doc: Doc) -> String {
        for _ in 0..8 {
            path.extend(self.docs.contains_key(&path).then_some('\''));
        }
        self.docs.entry(path.clone()).or_insert(doc);
        path
    }

    fn read_rust(&mut self) {
        let source = self.source;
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
            self.add_doc(format!("{holder}/crate!"), doc(range, line_of(list)));

            for item in attributed(source, list) {
                let (node, name) = (item.node, source.field(item.node, "name"));
                let is_test_module = node.kind() == "mod_item" && matches!(&*name, "tests" | "test");
                let body = node.child_by_field_name("body").filter(|body| body.kind() == "declaration_list");
                let holds_tests = |body| attributed(source, body).iter().any(|item| item.has(&RUST_TEST));
                if item.has(&ONLY_IN_TESTS) || item.has(&RUST_TEST) || (is_test_module && body.is_some_and(holds_tests))
                {
                    self.add_block(&holder, item.start, node, &item.attributes);
                } else if !name.is_empty() || node.kind() == "impl_item" {
                    let path = format!("{holder}/{} {}{name}", source.field(node, "trait"), source.field(node, "type"));
                    let path = self.add_doc(path, doc(item.docs.unwrap_or(item.start..item.start), line_of(node)));
                    if let Some(body) = body {
                        self.ends.insert(path.clone(), body.end_byte() - 1);
                        pending.push((path, body));
                    }
                }
            }
        }
        self.blocks.sort_by_key(|(_, range)| range.start);
    }

    fn read_python(&mut self, is_collected: bool) {
        let source = self.source;
        let mut pending = vec![(String::new(), source.root())];
        while let Some((path, body)) = pending.pop() {
            let statements: Vec<_> = children(body).into_iter().filter(|node| node.kind() != "comment").collect();
            let Some(first) = statements.first() else { continue };
            let is_top = path.is_empty();
            let path = self.add_doc(path, self.docstring(*first, body));
            for outer in statements {
                let node = outer.child_by_field_name("definition").unwrap_or(outer);
                let (name, Some(body)) = (source.field(node, "name"), node.child_by_field_name("body")) else {
                    continue;
                };
                let is_a_case =
                    source.field(node, "superclasses").contains("TestCase") && source.text(body).contains("def test");
                if is_top && (is_a_case || (is_collected && name.to_lowercase().starts_with("test"))) {
                    self.add_block("", outer.start_byte(), outer, &[]);
                } else if !name.is_empty() {
                    pending.push((format!("{path}/{name}"), body));
                }
            }
        }
    }

    fn docstring(&self, first: Node, body: Node) -> Doc {
        let line = line_of(body);
        if first.child_count() == 1 && first.child(0).is_some_and(|only| only.kind() == "string") {
            let text = self.source.text(first);
            let mut is_inside = false;
            let examples = text.trim_matches(['"', '\'']).lines().map(str::trim).filter(|line| {
                is_inside = line.starts_with(">>>") || (is_inside && !line.is_empty());
                is_inside
            });
            let examples = examples.collect::<Vec<_>>().join("\n");
            return Doc { range: first.byte_range(), line, separator: String::new(), examples };
        }
        let at = first.start_byte();
        let indent = self.source.slice(at.saturating_sub(first.start_position().column)..at);
        let separator = if indent.trim().is_empty() { format!("\n{indent}") } else { "; ".into() };
        Doc { range: at..at, line, separator, examples: String::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::Inline;
    use crate::syntax::parsed;

    fn graft(path: &str, code: &str, tests: &str) -> String {
        let (code, tests) = (parsed(path, code), parsed(path, tests));
        String::from_utf8(Inline::of(&code, false).with_tests_of(&Inline::of(&tests, false))).unwrap()
    }

    #[test]
    fn rust_gets_the_other_sides_test_modules_and_doctests() {
        let base = "//! ```\n//! top();\n//! ```\n/// ```\n/// old();\n/// ```\n#[inline]\nfn f() { 1 }\n\
                    mod m { #[cfg(all(unix, test))] mod t { fn strict() {} } }";
        let candidate = "#[inline]\nfn f() { 2 }\nmod m { #[test] fn weak() {} fn kept() {} }";
        let grafted = graft("a.rs", candidate, base);
        for (part, is_there) in [("top()", true), ("old()", true), ("{ 2 }", true), ("kept", true), ("weak", false)] {
            assert_eq!(grafted.contains(part), is_there, "{part} in {grafted}");
        }
        assert!(grafted.contains("mod m { \n#[cfg(all(unix, test))] mod t { fn strict() {} }"), "{grafted}");
        assert!(!parsed("a.rs", &grafted).root().has_error());
    }

    #[test]
    fn python_gets_the_other_sides_doctests_and_cases() {
        let base = "def f():\n    '''\n    >>> f()\n    1\n    '''\n    return 0\nclass T(TestCase):\n  def test_a(s): strict()\n";
        let grafted = graft("a.py", "def f():\n    return 2\n", base);
        assert_eq!(grafted.replace("\n\n", "\n").trim(), base.replace("return 0", "return 2").trim());
    }

    #[test]
    fn prose_and_layout_are_no_change_to_a_test() {
        let candidate = "/// New words.\n/// ```\n/// a( );\n/// ```\nfn f() {}\n#[test]\nfn t() {\n a();\n}";
        assert_eq!(
            graft("a.rs", candidate, "/// ```\n/// a();\n/// ```\nfn f() {}\n#[test] fn t() { a(); }"),
            candidate
        );
    }
}
