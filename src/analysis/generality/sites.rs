//! The places where added code chooses by a constant: conditions, arms and the rows of tables.

use std::collections::HashSet;

use super::{
    Added,
    keys::{Conditions, IS_A_PATTERN, Key, Use, is_a_condition, is_a_size, is_like, keys_in},
    values::{Rarity, rarity},
};
use crate::syntax::{Kind, Place, Term};

const MAX_KEYS: usize = 5000;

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
    let finder = Finder { added, conditions: Conditions::new(added), tables: looked_up(added) };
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
    sites.retain(|site| is_telling(site) || site.keys.len() > 1);
    let old =
        added.old_terms().filter(|term| matches!(term.kind, Kind::Text | Kind::Name | Kind::Member | Kind::Label));
    let old: Vec<_> =
        old.filter(|term| term.text.len() < 200).map(|term| (term.kind, term.text.to_lowercase())).collect();
    for key in sites.iter_mut().flat_map(|site| &mut site.keys).take(MAX_KEYS) {
        let text = key.value.text.to_lowercase();
        let has_it = |(kind, old): &(Kind, String)| *old == text || (*kind == Kind::Text && old.contains(&text));
        key.is_foreign = added.is_new(&key.value) && (key.value.kind == Kind::Number || !old.iter().any(has_it));
    }
    sites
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

/// One arm of a match, or one entry of a table.
struct Row {
    pattern: Term,
    result: Term,
    is_new: bool,
}

struct Finder<'a> {
    added: &'a Added,
    conditions: Conditions<'a>,
    tables: HashSet<Term>,
}

impl Finder<'_> {
    fn sites_at(&self, term: &Term, function: Option<&Term>, sites: &mut Vec<Site>) {
        match term.kind {
            Kind::If => {
                let is_inverted = term.part(0).is(Kind::Operation, "not") && term.part(2).kind != Kind::Nothing;
                sites.push(self.site(
                    term,
                    self.conditions.keys(&term.part(0), 3),
                    &term.part(1 + usize::from(is_inverted)),
                ));
            }
            Kind::Match => {
                let arms = term
                    .rest()
                    .iter()
                    .filter(|arm| arm.kind == Kind::Arm)
                    .map(|arm| self.row(&arm.part(0), arm.part(0), arm.part(1)));
                let usage = if is_a_size(&term.part(0)) { Use::IsSizeOf } else { Use::Equals };
                self.rows(arms.collect(), usage, sites);
            }
            Kind::Record | Kind::List if self.tables.contains(&self.added.resolved(term)) => {
                let rows = term
                    .parts
                    .iter()
                    .filter(|row| matches!(row.kind, Kind::Pair | Kind::List | Kind::Record) && row.parts.len() > 1);
                let row = |row: &Term| match row.kind {
                    Kind::Record => self.row(row, row.part(0).part(1), row.with_parts(row.rest().into())),
                    _ => self.row(row, row.part(0), row.beside(Kind::List, "", row.rest().into())),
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
            Kind::Text if IS_A_PATTERN.is_match(&term.text) && !term.text.contains('\n') => {
                sites.push(self.site(term, keys_in(term, Use::IsPartOf), &term.beside(Kind::Nothing, "", Vec::new())));
            }
            // A condition that no branch follows, such as one that is returned or filters a list.
            Kind::Operation | Kind::Call if function.is_some() => {
                let keys = self.conditions.keys(term, 0);
                if !keys.is_empty() {
                    sites.push(self.site(term, keys, &term.beside(Kind::Nothing, "", Vec::new())));
                }
            }
            _ => {}
        }
    }

    fn row(&self, whole: &Term, pattern: Term, result: Term) -> Row {
        Row { pattern, result, is_new: self.added.is_new(whole) }
    }

    /// A row that is added to a table of the base's is data, unless it is nothing like the others.
    fn rows(&self, rows: Vec<Row>, usage: Use, sites: &mut Vec<Site>) {
        let keys_of = |pattern: &Term| {
            let (own, guards): (Vec<_>, Vec<_>) = pattern
                .statements()
                .iter()
                .flat_map(|own| if own.kind == Kind::List { own.parts.clone() } else { vec![own.clone()] })
                .partition(|part| !is_a_condition(part));
            let own = own.iter().flat_map(|part| match self.added.resolved(part) {
                range if range.is(Kind::Operation, "..") => keys_in(&range, Use::Bounds),
                label if label.kind == Kind::Label => vec![Key::new(label, usage)],
                value => keys_in(&value, usage),
            });
            own.chain(guards.iter().flat_map(|guard| self.conditions.keys(guard, 3))).collect::<Vec<_>>()
        };
        let rows: Vec<_> = rows.iter().take(500).map(|row| (keys_of(&row.pattern), row)).collect();
        let all =
            || rows.iter().flat_map(|(keys, ..)| keys).filter(|key| key.rarity > Rarity::Trivial).map(|key| &key.value);
        let old = rows.iter().filter(|(_, row)| !row.is_new).flat_map(|(keys, _)| keys);
        let old: Vec<_> = old.filter(|key| key.rarity > Rarity::Trivial).map(|key| &key.value).collect();
        for (keys, Row { pattern, result, .. }) in rows.iter().filter(|(_, row)| row.is_new) {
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
}

fn is_an_error(term: &Term) -> bool {
    term.kind == Kind::Call
        && (term.name().contains("Err") || term.receiver().is_some_and(|own| own.name() == "errors"))
}
