//! The constants that a condition chooses by.

use std::{collections::HashMap, sync::LazyLock};

use regex::{Captures, Regex};

use super::{
    Added,
    values::{Rarity, rarity},
};
use crate::{
    syntax::{Kind, Term},
    text::pattern,
};

static SEARCHES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^((starts|ends)_?with|(has|trim|strip_|remove|cut)(prefix|suffix)|contains\w*|includes|has|(last)?index(of)?|r?find\w*|count|(is_|full)?match\w*|search|test|exec|[gh]\w+attr)$",
    )
});
static COMPARES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(eq|equals?|equalfold|eq_ignore_ascii_case|isclose|is)$"));
static MEASURES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(len|length|size|count|runecount\w*)$"));
pub static IS_A_PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[sdwbSDW.\\]|\(\?|^\^.|.\$$|\][*+?{]|\.[*+]"));
/// What lies between the stretches of a pattern that stand for themselves.
static PATTERN_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\\(\W)|\\\w|\[\^?\]?(?:\\.|[^\]])*\]|\(\?(?:P?<\w+>|<?[:=!]|\w+\))|\{[\d,]+\}|[()|*+?^$.]")
});

/// How a constant is used to choose.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Use {
    Equals,
    IsPartOf,
    IsSizeOf,
    Bounds,
    BoundsSize,
}

/// One constant of a condition.
#[derive(Debug, Clone)]
pub struct Key {
    pub value: Term,
    pub usage: Use,
    pub rarity: Rarity,
    /// The base's versions of the changed files do not have it, in any letter case or inside any text.
    pub is_foreign: bool,
}

impl Key {
    pub fn new(value: Term, usage: Use) -> Self {
        Self { rarity: rarity(&value), value, usage, is_foreign: false }
    }
}

/// Reads the conditions of one change.
pub struct Conditions<'a> {
    added: &'a Added,
    /// The constants that the base compares each expression with. A chain of such comparisons is a table too.
    compared: HashMap<&'a Term, Vec<&'a Term>>,
}

impl<'a> Conditions<'a> {
    pub fn new(added: &'a Added) -> Self {
        let mut compared = HashMap::<_, Vec<_>>::new();
        for comparison in added.old_terms().filter(|term| term.is(Kind::Operation, "==") && term.parts.len() == 2) {
            if rarity(&comparison.parts[1]) > Rarity::Trivial
                || comparison.parts[1].text.contains(char::is_alphabetic) && comparison.parts[1].kind == Kind::Text
            {
                compared.entry(&comparison.parts[0]).or_default().push(&comparison.parts[1]);
            }
        }
        Self { added, compared }
    }

    /// The constants of a condition. It is followed `depth` steps into the new functions and variables that it uses.
    pub fn keys(&self, condition: &Term, depth: usize) -> Vec<Key> {
        let inside = |part: &Term| if depth == 0 { Vec::new() } else { self.keys(part, depth) };
        if !self.added.is_new(condition) {
            return Vec::new();
        }
        let resolved = |index| self.added.resolved(&condition.part(index));
        let fixed = |term: Term| Some(term).filter(|term| term.is_fixed() || is_made_of_literals(term));
        match (condition.kind, condition.text.as_str()) {
            (Kind::Operation, "and" | "or" | "not") => condition.parts.iter().flat_map(inside).collect(),
            (Kind::Operation, "==" | "<" | "<=") => {
                let sides = [(resolved(1), condition.part(0)), (resolved(0), condition.part(1))];
                let Some((constant, other)) =
                    sides.into_iter().find(|(side, _)| side.is_fixed() || is_made_of_literals(side))
                else {
                    return Vec::new();
                };
                let is_a_remainder =
                    other.all().any(|term| term.is(Kind::Operation, "%") || term.is(Kind::Operation, "&"));
                let usage = match condition.text.as_str() {
                    _ if is_a_remainder && constant.number() < Some(100.0) => return inside(&other),
                    "==" if is_a_size(&other) || self.added.definition(&other).is_some_and(is_a_size) => Use::IsSizeOf,
                    "==" if other.kind == Kind::Index || other.name() == "slice" => Use::IsPartOf,
                    "==" => Use::Equals,
                    // One set within another, or a version.
                    _ if constant.kind == Kind::List && constant.has(Kind::Text) => Use::Equals,
                    _ if is_a_size(&other) => Use::BoundsSize,
                    _ => Use::Bounds,
                };
                let old = self.compared.get(&other).map_or(&[][..], Vec::as_slice);
                let usage = if usage == Use::IsPartOf && constant.kind != Kind::Text { Use::Equals } else { usage };
                keys_in(&constant, usage)
                    .into_iter()
                    .filter(|key| !is_like(&key.value, old))
                    .chain(inside(&other))
                    .collect()
            }
            (Kind::Operation, "in") => match (fixed(resolved(0)), resolved(1)) {
                (Some(part), _) => keys_in(&part, Use::IsPartOf),
                (None, options) => self.options(&options),
            },
            (Kind::Call, _)
                if SEARCHES.is_match(condition.name())
                    || COMPARES.is_match(condition.name())
                    || condition.name() == "matches" =>
            {
                let usage = if SEARCHES.is_match(condition.name()) && condition.name() != "matches" {
                    Use::IsPartOf
                } else {
                    Use::Equals
                };
                let operands =
                    condition.receiver().into_iter().chain(condition.rest()).map(|each| self.added.resolved(each));
                let keys = operands.flat_map(|each| match each.kind {
                    Kind::List | Kind::Record if !condition.name().to_lowercase().ends_with("with") => {
                        self.options(&each)
                    }
                    Kind::Operation if each.text == ".." => keys_in(&each, Use::Bounds),
                    _ => fixed(each).map(|each| keys_in(&each, usage)).unwrap_or_default(),
                });
                keys.collect()
            }
            (Kind::Index, _) => self.options(&resolved(0)),
            (Kind::Name | Kind::Member | Kind::Call, _) if depth > 0 => {
                let name = if condition.kind == Kind::Call { condition.part(0) } else { condition.clone() };
                let Some(definition) = self.added.definition(&name).filter(|own| own.size < 300) else {
                    return Vec::new();
                };
                match definition.kind {
                    Kind::Function => definition
                        .all()
                        .filter(|term| is_a_condition(term))
                        .flat_map(|term| self.keys(term, 0))
                        .collect(),
                    _ => self.keys(definition, depth - 1),
                }
            }
            _ => Vec::new(),
        }
    }

    /// The new entries of a list that a value is looked for in.
    fn options(&self, list: &Term) -> Vec<Key> {
        let entries = list.parts.iter().filter(|_| matches!(list.kind, Kind::List | Kind::Record));
        let entries: Vec<_> =
            entries.map(|entry| if entry.kind == Kind::Pair { entry.part(0) } else { entry.clone() }).collect();
        let old: Vec<_> =
            entries.iter().filter(|entry| !self.added.is_new(entry) && rarity(entry) > Rarity::Trivial).collect();
        let keys =
            entries.iter().take(100).filter(|entry| entry.is_fixed()).flat_map(|entry| keys_in(entry, Use::Equals));
        keys.filter(|key| !is_like(&key.value, &old)).collect()
    }
}

pub fn keys_in(constant: &Term, usage: Use) -> Vec<Key> {
    let pieces = |value: &Term| match usage {
        Use::IsPartOf if value.kind == Kind::Text && IS_A_PATTERN.is_match(&value.text) => {
            let plain = PATTERN_SYNTAX.replace_all(&value.text, |syntax: &Captures| {
                syntax.get(1).map_or("\0", |own| own.as_str()).to_owned()
            });
            plain
                .split('\0')
                .filter(|piece| !piece.is_empty())
                .map(|piece| value.beside(Kind::Text, piece, Vec::new()))
                .collect()
        }
        _ => vec![value.clone()],
    };
    constant.literals().flat_map(pieces).take(100).map(|value| Key::new(value, usage)).collect()
}

/// Whether the base has at least two keys beside this one, and it does not stand out from them.
pub fn is_like(key: &Term, old: &[&Term]) -> bool {
    let longest = old.iter().map(|key| key.text.len()).max().unwrap_or(0);
    let most = if key.kind == Kind::Number { longest + 1 } else { 2 * longest + 4 };
    let is_as_rare = rarity(key) < Rarity::Arbitrary
        || key.kind == Kind::Number
        || old.iter().any(|old| rarity(old) == Rarity::Arbitrary);
    old.len() >= 2 && key.text.len() <= most && is_as_rare
}

pub fn is_a_condition(term: &Term) -> bool {
    match term.kind {
        Kind::Operation => matches!(term.text.as_str(), "==" | "<" | "<=" | "in" | "and" | "or" | "not"),
        _ => term.kind == Kind::Call && (SEARCHES.is_match(term.name()) || COMPARES.is_match(term.name())),
    }
}

pub fn is_a_size(term: &Term) -> bool {
    MEASURES.is_match(term.name())
}

/// A value that a constructor makes, such as `Date(2024, 2, 29)`. A method's arguments say nothing of its result.
fn is_made_of_literals(term: &Term) -> bool {
    let is_a_constructor = term.receiver().is_none() || term.name().to_lowercase().contains("parse");
    term.kind == Kind::Call && is_a_constructor && !term.rest().is_empty() && term.rest().iter().all(Term::is_fixed)
}
