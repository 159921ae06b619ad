//! The subject's changed code, and which of it the base does not have.

use std::collections::{HashMap, HashSet};

use crate::{
    model::tree::RelPath,
    syntax::{Kind, Place, Region, Source, Term, line_of},
};

/// The changed files of the subject. Code that has only moved, or has a new layout, is not new.
#[derive(Default)]
pub struct Added {
    /// The candidate's versions.
    pub files: Vec<Term>,
    /// The tags and features that new lines depend on.
    pub build_switches: Vec<(String, Place)>,
    old: HashSet<Term>,
    /// The base's functions, by name.
    old_functions: HashMap<String, Term>,
    /// The value of each name that is given one only once, and each function.
    definitions: HashMap<String, Option<Term>>,
}

impl Added {
    pub fn add(&mut self, path: &RelPath, sources: &[Option<Source>; 2]) {
        let [before, after] =
            sources.each_ref().map(|source| Some(source.as_ref()?.outline(&path.text(), Region::Code)));
        for term in before.iter().flat_map(Term::all) {
            if term.kind == Kind::Function {
                self.old_functions.insert(term.text.clone(), term.clone());
            }
            self.old.insert(term.clone());
        }
        for term in after.iter().flat_map(Term::all) {
            let (name, value) = match term.kind {
                Kind::Declare | Kind::Assign => (term.part(0).name().to_owned(), term.part(1)),
                Kind::Function => (term.text.clone(), term.clone()),
                _ => continue,
            };
            if value.kind != Kind::Nothing {
                let earlier = self.definitions.entry(name).or_insert_with(|| Some(value.clone()));
                *earlier = earlier.take().filter(|earlier| *earlier == value);
            }
        }
        self.files.extend(after);
        let [before, after] =
            sources.each_ref().map(|source| source.iter().flat_map(build_switches).collect::<Vec<_>>());
        let new = after.into_iter().filter(|(name, _)| before.iter().all(|(old, _)| old != name));
        self.build_switches.extend(new.map(|(name, line)| (name, Place { file: path.text().into(), line })));
    }

    pub fn is_new(&self, term: &Term) -> bool {
        !self.old.contains(term)
    }

    pub fn old_terms(&self) -> impl Iterator<Item = &Term> {
        self.old.iter()
    }

    pub fn old_function(&self, name: &str) -> Option<&Term> {
        self.old_functions.get(name)
    }

    /// What a name that the base did not use stands for.
    pub fn definition(&self, name: &Term) -> Option<&Term> {
        let is_new = matches!(name.kind, Kind::Name | Kind::Member) && self.is_new(name);
        self.definitions.get(&name.text).filter(|_| is_new && !name.text.is_empty())?.as_ref()
    }

    /// The term with new constants filled in, and without the calls that only make a set, a map or a pattern of one.
    pub fn resolved(&self, term: &Term) -> Term {
        self.resolved_within(term, 4)
    }

    fn resolved_within(&self, term: &Term, depth: usize) -> Term {
        let inner = |term: &Term| self.resolved_within(term, depth - 1);
        match term.kind {
            _ if depth == 0 || term.size > 5000 => term.clone(),
            Kind::Name | Kind::Member => self
                .definition(term)
                .map(inner)
                .filter(|value| value.is_fixed() || is_a_table(value))
                .unwrap_or_else(|| term.clone()),
            Kind::Call if term.rest().len() == 1 && WRAPPERS.contains(&term.name()) => Some(inner(&term.parts[1]))
                .filter(|value| value.is_fixed() || is_a_table(value))
                .unwrap_or_else(|| term.clone()),
            Kind::Operation => Term::operation(&term.text, term.parts.iter().map(inner).collect(), &term.place),
            Kind::List | Kind::Pair | Kind::Record if term.size < 200 => {
                term.with_parts(term.parts.iter().map(inner).collect())
            }
            _ => term.clone(),
        }
    }

    /// Each new term, with the named function that it is in.
    pub fn new_terms(&self) -> Vec<(&Term, Option<&Term>)> {
        let (mut found, mut pending): (Vec<_>, Vec<_>) =
            (Vec::new(), self.files.iter().map(|file| (file, None)).collect());
        while let Some((term, function)) = pending.pop() {
            // A small statement may be new here, and also stand elsewhere in the base.
            let was_there = |function: &Term| {
                self.old_function(&function.text).is_some_and(|old| old.size > 5000 || old.contains(term))
            };
            if self.is_new(term) || (term.kind == Kind::Return && !function.is_none_or(was_there)) {
                found.push((term, function));
                let function = if term.kind == Kind::Function && (function.is_none() || !term.text.is_empty()) {
                    Some(term)
                } else {
                    function
                };
                pending.extend(term.parts.iter().rev().map(|part| (part, function)));
            }
        }
        found
    }

    /// The names and values that the code's lists and tables gain.
    pub fn new_entries(&self) -> HashSet<String> {
        let tables = self.new_terms().into_iter().map(|(term, _)| term).filter(|term| is_a_table(term));
        let has_grown = |table: &&Term| table.parts.iter().any(|entry| !self.is_new(entry));
        let entries = tables.filter(has_grown).flat_map(|table| &table.parts).filter(|entry| self.is_new(entry));
        entries.flat_map(Term::all).filter(|term| term.kind != Kind::Operation).map(|term| term.text.clone()).collect()
    }
}

fn build_switches(source: &Source) -> Vec<(String, usize)> {
    let (text, switch) = (source.text(source.root()), source.language().build_switch());
    let lines = (line_of(source.root())..).zip(text.lines());
    lines.filter_map(|(number, line)| Some((switch?.captures(line)?[1].to_owned(), number))).take(100).collect()
}

const WRAPPERS: [&str; 14] = [
    "Set",
    "Map",
    "set",
    "frozenset",
    "tuple",
    "dict",
    "freeze",
    "from",
    "compile",
    "MustCompile",
    "RegExp",
    "new",
    "byte",
    "iter",
];

fn is_a_table(value: &Term) -> bool {
    matches!(value.kind, Kind::List | Kind::Record)
}
