//! One piece of code, without its layout, its comments and its types.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Deref,
    rc::Rc,
};

/// What a term is. Each comment gives its parts in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Number,
    Text,
    /// `true`, `false` or `null`.
    Constant,
    Name,
    /// The name of a field or of an argument.
    Label,
    /// The object. The text is the member's name.
    Member,
    /// The object, and the index.
    Index,
    /// What is called, and then each argument.
    Call,
    List,
    /// Pairs: a map, an object or a struct.
    Record,
    /// The key, and the value.
    Pair,
    /// The operands. The text is the operator.
    Operation,
    /// A list of parameters, the body, and a mark if the first parameter is a method's object. The text is its name.
    Function,
    /// A list of parents, and the body. The text is its name.
    Class,
    Block,
    /// The target, and the value. It makes a new variable.
    Declare,
    /// The target, and the value.
    Assign,
    /// The condition, and the two branches.
    If,
    /// The value, and then each arm.
    Match,
    /// A list of what it matches, and the body.
    Arm,
    /// The pattern, what it ranges over, and the body.
    For,
    /// The body, and then each handler.
    Try,
    /// A list of the errors that it catches, which is empty for all of them, and the body.
    Handler,
    Return,
    Raise,
    /// `continue` or `break`.
    Jump,
    Await,
    /// The names that it brings in. The text is the module, where that is known.
    Import,
    /// Names that a function shares with the rest of its file.
    Shared,
    /// The title, and the function.
    Test,
    /// The body of a group of tests.
    Suite,
    /// The function that runs before each test around it.
    SetUp,
    /// The function, and the values that it is tried with, if any. A test asks for it by its name, which is the text.
    Fixture,
    /// What must hold.
    Assert,
    /// A call that fails the test.
    Fail,
    /// A part that is absent.
    Nothing,
    /// The text is the grammar's name for it.
    Other,
}

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: Rc<str>,
    pub line: usize,
}

/// Cheap to copy and to compare. Two terms are equal if they say the same, wherever they are.
#[derive(Debug, Clone)]
pub struct Term(Rc<Parts>);

/// What a term is made of.
#[derive(Debug)]
pub struct Parts {
    pub kind: Kind,
    pub text: String,
    pub parts: Vec<Term>,
    pub place: Place,
    /// How many terms it has in all, itself included.
    pub size: usize,
    pub depth: usize,
    digest: u64,
}

impl Term {
    pub fn new(kind: Kind, text: impl Into<String>, parts: Vec<Self>, place: &Place) -> Self {
        let (text, mut hasher) = (text.into(), DefaultHasher::new());
        (kind, &text, &parts).hash(&mut hasher);
        let size = parts.iter().fold(1_usize, |size, part| size.saturating_add(part.size));
        let depth = parts.iter().map(|part| part.depth + 1).max().unwrap_or(0);
        Self(Rc::new(Parts { kind, text, parts, place: place.clone(), size, depth, digest: hasher.finish() }))
    }

    /// A new term at this one's place.
    pub fn beside(&self, kind: Kind, text: impl Into<String>, parts: Vec<Self>) -> Self {
        Self::new(kind, text, parts, &self.place)
    }

    pub fn with_parts(&self, parts: Vec<Self>) -> Self {
        self.beside(self.kind, &self.text, parts)
    }

    /// A term with no parts that equals another such only if the two whole terms were equal.
    pub fn condensed(&self) -> Self {
        self.beside(Kind::Other, format!("{:x}", self.digest), Vec::new())
    }

    pub fn is(&self, kind: Kind, text: &str) -> bool {
        self.kind == kind && self.text == text
    }

    /// The part at this position, or `Nothing`.
    pub fn part(&self, index: usize) -> Self {
        self.parts.get(index).cloned().unwrap_or_else(|| self.beside(Kind::Nothing, "", Vec::new()))
    }

    /// All parts but the first: a call's arguments, for example.
    pub fn rest(&self) -> &[Self] {
        self.parts.get(1..).unwrap_or_default()
    }

    /// The last word of a name, of a member, or of what a call calls.
    pub fn name(&self) -> &str {
        match self.kind {
            Kind::Name | Kind::Member => &self.text,
            Kind::Call => self.parts.first().filter(|callee| callee.kind != Kind::Call).map_or("", Self::name),
            _ => "",
        }
    }

    /// The object whose method a call calls.
    pub fn receiver(&self) -> Option<&Self> {
        self.parts.first().filter(|callee| self.kind == Kind::Call && callee.kind == Kind::Member)?.parts.first()
    }

    /// What a chain of members, indexes and calls starts from.
    pub fn root(&self) -> &Self {
        match self.parts.first() {
            Some(first) if matches!(self.kind, Kind::Member | Kind::Index | Kind::Call) => first.root(),
            _ => self,
        }
    }

    /// A block's statements, or else the term itself.
    pub fn statements(&self) -> &[Self] {
        if self.kind == Kind::Block { &self.parts } else { std::slice::from_ref(self) }
    }

    /// This term and all that is inside it, in the order of the source.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let term = pending.pop()?;
            pending.extend(term.parts.iter().rev());
            Some(term)
        })
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.all().any(|term| term == other)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.all().any(|term| term.kind == kind)
    }

    /// The numbers and texts inside it.
    pub fn literals(&self) -> impl Iterator<Item = &Self> {
        self.all().filter(|term| matches!(term.kind, Kind::Number | Kind::Text))
    }

    pub fn number(&self) -> Option<f64> {
        self.text.parse().ok().filter(|_| self.kind == Kind::Number)
    }

    /// Whether it is written out in full: literals, and collections and constructors of those.
    pub fn is_fixed(&self) -> bool {
        let is_a_type = |name: &str| name.starts_with(char::is_uppercase);
        match self.kind {
            Kind::Number | Kind::Text | Kind::Constant | Kind::Label | Kind::Nothing => true,
            Kind::List | Kind::Record | Kind::Pair => self.parts.iter().all(Self::is_fixed),
            // A function may have a capital too, so only a type's own variants count, and the wrappers of results.
            Kind::Call => {
                ((self.parts[0].kind == Kind::Member && self.parts[0].is_fixed())
                    || matches!(self.name(), "Some" | "Ok" | "Err"))
                    && self.rest().iter().all(Self::is_fixed)
            }
            Kind::Member => is_a_type(&self.text) && is_a_type(self.parts[0].name()),
            _ => false,
        }
    }
}

impl Deref for Term {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

/// An order that means nothing, and is the same wherever the terms are.
impl Ord for Term {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.digest.cmp(&other.digest)
    }
}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
