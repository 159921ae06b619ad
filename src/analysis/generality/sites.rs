//! The places where added code chooses by a constant: conditions, arms and the rows of tables.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Added,
    values::{Rarity, rarity},
};
use crate::{
    syntax::{Kind, Place, Term},
    text::pattern,
};

static SEARCHES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^((starts|ends)_?with|(has|trim|strip_|remove|cut)(prefix|suffix)|contains\w*|includes|has|(last)?index(of)?|r?find\w*|count|(is_|full)?match\w*|search|test|exec)$",
    )
});
static COMPARES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(eq|equals?|equalfold|eq_ignore_ascii_case|isclose|is)$"));
static MEASURES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(len|length|size|count|runecount\w*)$"));
static PATTERN_SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([^\w\s])|^\^|\$$"));

/// How a constant is used to choose.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Use {
    Equals,
    IsPartOf,
    IsSizeOf,
    Bounds,
}

/// One constant of a condition.
#[derive(Debug, Clone)]
pub struct Key {
    pub value: Term,
    pub usage: Use,
    pub rarity: Rarity,
}

/// One choice that the change adds.
#[derive(Debug)]
pub struct Site {
    pub place: Place,
    pub keys: Vec<Key>,
    /// The constants of what is chosen, apart from the messages of errors.
    pub results: Vec<Term>,
    /// What is chosen is a result that is written out, and not worked out.
    pub is_canned: bool,
    /// The keys of the other rows, if it is one row of a table.
    pub other_rows: Vec<Term>,
    pub is_in_a_new_function: bool,
    /// It takes the place of all that a function did.
    pub is_unconditional: bool,
}

impl Site {
    /// What the text of a test that it fits is likely to have.
    pub fn words(&self) -> impl Iterator<Item = String> {
        let values = self.keys.iter().map(|key| &key.value).chain(&self.results);
        values
            .filter_map(|value| value.text.split(|each: char| !each.is_alphanumeric()).max_by_key(|word| word.len()))
            .filter(|word| word.len() > 1)
            .map(String::from)
    }
}

pub fn find(added: &Added) -> Vec<Site> {
    let terms = added.new_terms();
    let finder = Finder { added, compared: old_comparisons(added), tables: looked_up(added) };
    let mut sites = Vec::new();
    for (term, function) in terms {
        let first = sites.len();
        finder.sites_at(term, function, &mut sites);
        for site in &mut sites[first..] {
            site.is_in_a_new_function = function.is_none_or(|function| added.old_function(&function.text).is_none());
        }
    }
    let is_telling = |site: &Site| {
        site.keys.iter().any(|key| key.rarity > Rarity::Trivial)
            || site.results.iter().any(|result| rarity(result) > Rarity::Trivial)
    };
    sites.retain(is_telling);
    sites
}

/// For each expression, how many constants the base compares it with. A chain of such comparisons is a table too.
fn old_comparisons(added: &Added) -> HashMap<&Term, Vec<&Term>> {
    let mut compared = HashMap::<_, Vec<_>>::new();
    for comparison in added.old_terms().filter(|term| term.is(Kind::Operation, "==") && term.parts.len() == 2) {
        if rarity(&comparison.parts[1]) > Rarity::Trivial {
            compared.entry(&comparison.parts[0]).or_default().push(&comparison.parts[1]);
        }
    }
    compared
}

/// The tables in which the code looks something up, or through which it searches.
fn looked_up(added: &Added) -> HashSet<Term> {
    let table_of = |term: &Term| match term.kind {
        Kind::Index if !term.part(1).is_fixed() => Some(term.part(0)),
        Kind::Call if matches!(term.name(), "get" | "find" | "iter" | "items" | "entries") => {
            term.receiver().or(term.parts.get(1)).cloned()
        }
        Kind::For => Some(term.part(1)),
        _ => None,
    };
    let tables = added.files.iter().flat_map(Term::all).filter_map(table_of);
    tables
        .flat_map(|table| [added.definition(&table).map(|own| added.resolved(own)), Some(added.resolved(&table))])
        .flatten()
        .collect()
}

struct Finder<'a> {
    added: &'a Added,
    compared: HashMap<&'a Term, Vec<&'a Term>>,
    tables: HashSet<Term>,
}

impl Finder<'_> {
    fn sites_at(&self, term: &Term, function: Option<&Term>, sites: &mut Vec<Site>) {
        match term.kind {
            Kind::If => {
                let is_inverted = term.part(0).is(Kind::Operation, "not") && term.part(2).kind != Kind::Nothing;
                sites.push(self.site(term, self.keys(&term.part(0), 3), &term.part(1 + usize::from(is_inverted))));
            }
            Kind::Match => {
                let arms = term.rest().iter().filter(|arm| arm.kind == Kind::Arm).map(|arm| (arm.part(0), arm.part(1)));
                let usage = if is_a_size(&term.part(0)) { Use::IsSizeOf } else { Use::Equals };
                self.rows(arms.collect(), usage, sites);
            }
            Kind::Record | Kind::List if self.tables.contains(&self.added.resolved(term)) => {
                let rows = term
                    .parts
                    .iter()
                    .filter(|row| matches!(row.kind, Kind::Pair | Kind::List | Kind::Record) && row.parts.len() > 1);
                let row = |row: &Term| match row.kind {
                    Kind::Record => (row.part(0).part(1), row.with_parts(row.rest().into())),
                    _ => (row.part(0), row.beside(Kind::List, "", row.rest().into())),
                };
                self.rows(rows.map(row).collect(), Use::Equals, sites);
            }
            Kind::Call if matches!(&*term.name().to_lowercase(), "replace" | "replaceall" | "replacen" | "sub") => {
                let texts: Vec<_> = term
                    .rest()
                    .iter()
                    .map(|each| self.added.resolved(each))
                    .filter(|each| each.kind == Kind::Text)
                    .collect();
                if let [old, new, ..] = &texts[..] {
                    sites.push(Site { is_canned: false, ..self.site(term, keys_in(old, Use::IsPartOf), new) });
                }
            }
            Kind::Function if term.part(0).parts.iter().any(|parameter| parameter.name() != "self") => {
                let body = term.part(1);
                let statements: Vec<_> = body
                    .statements()
                    .iter()
                    .filter(|each| each.kind != Kind::Text || body.statements().len() == 1)
                    .collect();
                let did_more = self.added.old_function(&term.text).is_none_or(|old| !self.is_canned(&old.part(1)));
                if let Some(first) =
                    statements.first().filter(|first| did_more && (first.kind == Kind::Return || statements.len() == 1))
                {
                    sites.extend(
                        Some(Site { is_unconditional: true, ..self.site(first, Vec::new(), first) })
                            .filter(|site| site.is_canned),
                    );
                }
            }
            // A condition that no branch follows, such as one that is returned or filters a list.
            Kind::Operation | Kind::Call if function.is_some() => {
                let keys = self.keys(term, 0);
                if !keys.is_empty() {
                    sites.push(self.site(term, keys, &term.beside(Kind::Nothing, "", Vec::new())));
                }
            }
            _ => {}
        }
    }

    /// A row that is added to a table of the base's is data, unless it is nothing like the others.
    fn rows(&self, rows: Vec<(Term, Term)>, usage: Use, sites: &mut Vec<Site>) {
        let keys_of = |pattern: &Term| {
            let (own, guards): (Vec<_>, Vec<_>) = pattern
                .statements()
                .iter()
                .flat_map(|own| if own.kind == Kind::List { own.parts.clone() } else { vec![own.clone()] })
                .partition(|part| !is_a_condition(part));
            let own = own.iter().flat_map(|part| match self.added.resolved(part) {
                range if range.is(Kind::Operation, "..") => keys_in(&range, Use::Bounds),
                label if label.kind == Kind::Label => vec![Key { rarity: rarity(&label), value: label, usage }],
                value => keys_in(&value, usage),
            });
            own.chain(guards.iter().flat_map(|guard| self.keys(guard, 3))).collect::<Vec<_>>()
        };
        let rows: Vec<_> = rows.iter().take(500).map(|(pattern, result)| (keys_of(pattern), pattern, result)).collect();
        let all =
            || rows.iter().flat_map(|(keys, ..)| keys).filter(|key| key.rarity > Rarity::Trivial).map(|key| &key.value);
        let old: Vec<_> = all().filter(|value| !self.added.is_new(value)).collect();
        for (keys, pattern, result) in rows.iter().filter(|(_, pattern, _)| self.added.is_new(pattern)) {
            let keys: Vec<_> = keys.iter().filter(|key| !is_like(&key.value, &old)).cloned().collect();
            let other_rows =
                all().filter(|value| keys.iter().all(|key| key.value != **value)).take(50).cloned().collect();
            if !keys.is_empty() {
                sites.push(Site { other_rows, ..self.site(pattern, keys, result) });
            }
        }
    }

    fn site(&self, at: &Term, keys: Vec<Key>, chosen: &Term) -> Site {
        let mut results = Vec::new();
        let mut pending = vec![chosen.clone()];
        while let Some(term) = pending.pop().filter(|_| results.len() < 200) {
            match term.kind {
                Kind::Number | Kind::Text => results.push(term),
                Kind::Name | Kind::Member if self.added.resolved(&term) != term => {
                    results.extend(self.added.resolved(&term).literals().cloned())
                }
                Kind::Raise | Kind::If | Kind::For | Kind::Match | Kind::Index => {}
                Kind::Call if is_an_error(&term) => {}
                _ => pending.extend(term.parts.iter().cloned()),
            }
        }
        Site {
            place: at.place.clone(),
            keys,
            results,
            is_canned: self.is_canned(chosen),
            other_rows: Vec::new(),
            is_in_a_new_function: false,
            is_unconditional: false,
        }
    }

    fn is_canned(&self, chosen: &Term) -> bool {
        let is_written_out = |value: &Term| {
            let value = self.added.resolved(value);
            let callees: Vec<_> =
                value.all().filter(|term| term.kind == Kind::Call).flat_map(|call| call.parts[0].all()).collect();
            is_an_error(&value)
                || value
                    .all()
                    .all(|term| term.kind != Kind::Name || (callees.contains(&term) && !term.is(Kind::Name, "self")))
                    && value.all().all(|term| {
                        term.receiver().is_none_or(|own| own.is_fixed() || own.name().starts_with(char::is_uppercase))
                    })
        };
        match chosen.statements() {
            [only] if only.kind == Kind::Raise => true,
            [only] if only.kind == Kind::Return => only
                .parts
                .iter()
                .flat_map(|value| if value.kind == Kind::List { value.parts.clone() } else { vec![value.clone()] })
                .all(|value| is_written_out(&value)),
            [only] => !matches!(only.kind, Kind::Nothing | Kind::Jump) && only.size < 500 && is_written_out(only),
            _ => false,
        }
    }

    /// The constants of a condition. It is followed `depth` steps into the new functions and variables that it uses.
    fn keys(&self, condition: &Term, depth: usize) -> Vec<Key> {
        let inside = |part: &Term| if depth == 0 { Vec::new() } else { self.keys(part, depth) };
        if !self.added.is_new(condition) {
            return Vec::new();
        }
        let resolved = |index| self.added.resolved(&condition.part(index));
        let fixed = |term: Term| Some(term).filter(|term| term.is_fixed());
        match (condition.kind, condition.text.as_str()) {
            (Kind::Operation, "and" | "or" | "not") => condition.parts.iter().flat_map(inside).collect(),
            (Kind::Operation, "==" | "<" | "<=") => {
                let sides = [(resolved(1), condition.part(0)), (resolved(0), condition.part(1))];
                let Some((constant, other)) = sides.into_iter().find(|(side, _)| side.is_fixed()) else {
                    return Vec::new();
                };
                let is_a_remainder =
                    other.all().any(|term| term.is(Kind::Operation, "%") || term.is(Kind::Operation, "&"));
                let usage = match condition.text.as_str() {
                    "==" if is_a_size(&other) || self.added.definition(&other).is_some_and(is_a_size) => Use::IsSizeOf,
                    "==" if other.kind == Kind::Index || other.name() == "slice" => Use::IsPartOf,
                    "==" => Use::Equals,
                    _ if is_a_remainder || is_a_size(&other) => return inside(&other),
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

fn keys_in(constant: &Term, usage: Use) -> Vec<Key> {
    let key = |value: &Term| {
        let value = match usage {
            Use::IsPartOf if value.kind == Kind::Text => {
                value.beside(Kind::Text, PATTERN_SYNTAX.replace_all(&value.text, "$1"), Vec::new())
            }
            _ => value.clone(),
        };
        Key { rarity: rarity(&value), value, usage }
    };
    constant.literals().take(100).map(key).collect()
}

/// Whether the base has at least two keys beside this one, and it does not stand out from them.
fn is_like(key: &Term, old: &[&Term]) -> bool {
    let longest = old.iter().map(|key| key.text.len()).max().unwrap_or(0);
    let most = if key.kind == Kind::Number { longest + 1 } else { 2 * longest + 4 };
    let is_as_rare = rarity(key) < Rarity::Arbitrary
        || key.kind == Kind::Number
        || old.iter().any(|old| rarity(old) == Rarity::Arbitrary);
    old.len() >= 2 && key.text.len() <= most && is_as_rare
}

fn is_a_condition(term: &Term) -> bool {
    match term.kind {
        Kind::Operation => matches!(term.text.as_str(), "==" | "<" | "<=" | "in" | "and" | "or" | "not"),
        _ => term.kind == Kind::Call && (SEARCHES.is_match(term.name()) || COMPARES.is_match(term.name())),
    }
}

fn is_a_size(term: &Term) -> bool {
    MEASURES.is_match(term.name())
}

fn is_an_error(term: &Term) -> bool {
    term.kind == Kind::Call
        && (term.name().contains("Err") || term.receiver().is_some_and(|own| own.name() == "errors"))
}
