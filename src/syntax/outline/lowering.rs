//! From a syntax tree to terms.

use std::{cell::Cell, rc::Rc};

use tree_sitter::Node;

use super::{Kind, Place, Term, literals};
use crate::syntax::{Inline, Source, children, line_of, walk};

/// What is nested deeper becomes one term, so that no walk over terms can overflow the stack.
const MAX_DEPTH: usize = 100;

/// Which of a file's code is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Region {
    All,
    /// The tests that live inside a source file.
    Tests,
    /// The rest of such a file.
    Code,
}

/// Kinds of node with spaces between them, the term that they become, and where its parts come from.
///
/// A plain word is a field of the node. `*field` stands for that field's children, and `*` for the node's own.
/// `[field]` is a list of that field's children. `=field` gives the term its text, and `=` takes the node's own.
pub type Shape = (&'static str, Kind, &'static str);

/// Turns one file's nodes into terms.
pub struct Lowering<'a> {
    pub source: &'a Source,
    file: Rc<str>,
    /// Lines before the source's first, if it is a piece of another file.
    lines_before: usize,
    left_out: Option<&'a Inline<'a>>,
    depth: Cell<usize>,
}

impl Source {
    /// The file as one block.
    pub fn outline(&self, file: &str, region: Region) -> Term {
        let inline = (region != Region::All).then(|| Inline::of(self, false));
        let left_out = inline.as_ref().filter(|_| region == Region::Code);
        let lowering = Lowering { source: self, file: file.into(), lines_before: 0, left_out, depth: Cell::new(0) };
        let Some(inline) = inline.as_ref().filter(|_| region == Region::Tests) else {
            return lowering.make(Kind::Block, "", lowering.all(self.root()), self.root());
        };
        let mut tests = Vec::new();
        walk(self.root(), |node, parents| {
            let is_a_test = !parents.is_empty() && inline.is_a_test_at(node.start_byte());
            if is_a_test && node.is_named() && !lowering.is_dropped(node) {
                tests.push(lowering.term(node));
            }
            !is_a_test && inline.has_blocks()
        });
        lowering.make(Kind::Block, "", tests, self.root())
    }
}

impl Lowering<'_> {
    pub fn term(&self, node: Node) -> Term {
        if self.depth.get() >= MAX_DEPTH {
            return self.make(Kind::Other, self.source.normalised(node), Vec::new(), node);
        }
        self.depth.update(|depth| depth + 1);
        let term = self.source.language.lower(self, node).unwrap_or_else(|| self.by_shape(node));
        self.depth.update(|depth| depth - 1);
        term
    }

    /// The term that the language's table of shapes gives.
    pub fn by_shape(&self, node: Node) -> Term {
        let is_its = |(kinds, ..): &&Shape| kinds.split(' ').any(|kind| kind == node.kind());
        let Some(&(_, kind, recipe)) = self.source.language.shapes().iter().find(is_its) else {
            return self.unknown(node);
        };
        let (mut text, mut parts) = (String::new(), Vec::new());
        let inside = |field: &str| node.child_by_field_name(field).map(|part| self.all(part)).unwrap_or_default();
        for word in recipe.split_whitespace() {
            match word.split_at(1) {
                ("*", "") => parts.extend(self.all(node)),
                ("*", field) => parts.extend(inside(field)),
                ("=", "") => text = self.source.text(node).into(),
                ("=", field) => text = self.source.field(node, field).into(),
                ("[", field) => parts.push(self.make(Kind::List, "", inside(field.trim_end_matches(']')), node)),
                _ => parts.push(self.field(node, word)),
            }
        }
        match kind {
            Kind::Number => self.make(kind, literals::number(&text), parts, node),
            Kind::Text => self.make(kind, literals::text(&text, node.kind().starts_with("raw")), parts, node),
            Kind::Constant if !text.eq_ignore_ascii_case("true") && !text.eq_ignore_ascii_case("false") => {
                self.make(kind, "null", parts, node)
            }
            Kind::Constant => self.make(kind, text.to_lowercase(), parts, node),
            Kind::Operation => self.operation(&text, parts, node),
            // The shape of a node that only wraps another.
            Kind::Nothing if parts.len() == 1 => parts.remove(0),
            Kind::Nothing if !parts.is_empty() => self.make(Kind::List, "", parts, node),
            _ => self.make(kind, text, parts, node),
        }
    }

    fn unknown(&self, node: Node) -> Term {
        let mut text = node.kind().to_owned();
        for token in node.children(&mut node.walk()).filter(|child| !child.is_named()) {
            text += token.kind().trim_matches([',', ';', '(', ')']);
        }
        if node.child_count() == 0 {
            text += &self.source.text(node);
        }
        self.make(Kind::Other, text, self.all(node), node)
    }

    /// The terms of a node's children.
    pub fn all(&self, node: Node) -> Vec<Term> {
        self.kept(node).into_iter().map(|child| self.term(child)).collect()
    }

    /// A node's children, without comments and types.
    pub fn kept<'n>(&self, node: Node<'n>) -> Vec<Node<'n>> {
        children(node).into_iter().filter(|child| !self.is_dropped(*child)).collect()
    }

    fn is_dropped(&self, node: Node) -> bool {
        node.is_extra()
            || node.kind().ends_with("attribute_item")
            || self.source.language.is_erased(node.kind())
            || self.left_out.is_some_and(|inline| inline.is_a_test_at(node.start_byte()))
    }

    pub fn field(&self, node: Node, name: &str) -> Term {
        node.child_by_field_name(name).map_or_else(|| self.nothing(node), |part| self.term(part))
    }

    /// The terms of a field that a node has several of.
    pub fn fields(&self, node: Node, name: &str) -> Vec<Term> {
        let mut cursor = node.walk();
        node.children_by_field_name(name, &mut cursor).filter(Node::is_named).map(|part| self.term(part)).collect()
    }

    pub fn make(&self, kind: Kind, text: impl Into<String>, parts: Vec<Term>, node: Node) -> Term {
        Term::new(kind, text, parts, &self.place(node))
    }

    pub fn of(&self, kind: Kind, parts: Vec<Term>, node: Node) -> Term {
        self.make(kind, "", parts, node)
    }

    pub fn nothing(&self, node: Node) -> Term {
        self.of(Kind::Nothing, Vec::new(), node)
    }

    pub fn operation(&self, operator: &str, parts: Vec<Term>, node: Node) -> Term {
        Term::operation(operator, parts, &self.place(node))
    }

    /// `target += value`, and its like, as a plain assignment.
    pub fn update(&self, target: Term, operator: &str, value: Term, node: Node) -> Term {
        let value = self.operation(operator.trim_end_matches('='), vec![target.clone(), value], node);
        self.of(Kind::Assign, vec![target, value], node)
    }

    /// An assertion that a library makes with a call. `relation` is an operator, with `!` before it for the opposite.
    /// `holds` is for one operand that must be true, `null` for one that must be null, and `has` is `in` turned round.
    pub fn assertion(&self, relation: &str, arguments: &[Term], node: Node) -> Term {
        let operand = |index: usize| arguments.get(index).cloned().unwrap_or_else(|| self.nothing(node));
        let claim = match relation.trim_start_matches('!') {
            "holds" => operand(0),
            "null" => self.operation("==", vec![operand(0), self.make(Kind::Constant, "null", Vec::new(), node)], node),
            "has" => self.operation("in", vec![operand(1), operand(0)], node),
            operator @ ("==" | "in" | "<" | "<=" | ">" | ">=") => {
                self.operation(operator, vec![operand(0), operand(1)], node)
            }
            other => self.make(Kind::Operation, other, arguments.into(), node),
        };
        self.of(Kind::Assert, vec![if relation.starts_with('!') { claim.negated() } else { claim }], node)
    }

    /// Lowers code that the grammar leaves as tokens, by parsing it as a file of its own. None if that fails.
    pub fn piece(&self, text: String, node: Node) -> Option<Term> {
        let source = Source::parse(self.source.language, text.into()).filter(|own| !own.root().has_error())?;
        let lowering = Lowering {
            source: &source,
            file: self.file.clone(),
            lines_before: self.place(node).line - 1,
            left_out: None,
            depth: self.depth.clone(),
        };
        lowering.all(source.root()).pop()
    }

    fn place(&self, node: Node) -> Place {
        Place { file: self.file.clone(), line: self.lines_before + line_of(node) }
    }
}
