//! What the changed code says: its tests, its imports, and the tripwires that it adds.

use crate::model::run::Conventions;
use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use super::{imports, split::Part};
use crate::{
    ecosystems::{
        self, Registry,
        conventions::{SOURCE, is_named_as_a_test},
        files::{Files, file_name, stem},
    },
    model::{
        analysis::{Comparison, Definitions, HeldOut, Trip, Tripped, Tripwire},
        tree::{Entry, RelPath},
    },
    syntax::{Equality, Source},
};

/// Gathers what the changed files define, import and trip.
#[derive(Default)]
pub struct Reader {
    /// For the base, then the candidate.
    definitions: [Definitions; 2],
    imports: [BTreeSet<String>; 2],
    tripwires: [Vec<Tripwire>; 2],
    equalities: [Vec<(RelPath, String, Equality)>; 2],
    unexamined: Vec<String>,
    /// Changed files of the base's tests, in which no single test can be made out.
    unread_tests: Vec<String>,
}

impl Reader {
    pub fn read(&mut self, path: &RelPath, part: Part, sources: &[Option<Source>; 2], base: &Files, candidate: &Files) {
        let name = path.to_string();
        if base.entry(path).is_some()
            && is_named_as_a_test(&name)
            && sources[0].as_ref().is_none_or(|source| source.definitions().is_empty())
        {
            self.unread_tests.push(name.clone());
        }
        for (side, source) in sources.iter().enumerate().filter_map(|(side, source)| Some((side, source.as_ref()?))) {
            self.definitions[side].add(&name, source.definitions());
            if let Some(ecosystem) = ecosystems::of_file(&name) {
                self.imports[side].extend(ecosystem.imports(&String::from_utf8_lossy(source.bytes())));
            }
            if part != Part::Instrument {
                let found = source.tripwires().into_iter().map(|tripped| Tripwire { path: path.clone(), tripped });
                self.tripwires[side].extend(found);
                let found = source.equalities().into_iter().map(|(name, equality)| (path.clone(), name, equality));
                self.equalities[side].extend(found);
            }
        }
        let Some(entry) = candidate.entry(path).filter(|_| part != Part::Instrument && sources[1].is_none()) else {
            return;
        };
        if ecosystems::language_of(&name).is_some() {
            let code =
                if matches!(entry, Entry::Symlink(_)) { "it is a symlink" } else { "it is too large or too deep" };
            let tripped = Tripped { trip: Trip::Unreadable, code: code.into(), line: 1 };
            self.tripwires[1].push(Tripwire { path: path.clone(), tripped });
        } else if SOURCE.is_match(&name) && !name.ends_with(".pyi") {
            self.unexamined.push(name);
        }
    }

    pub fn finish(self, candidate: &Files, comparison: &mut Comparison) -> io::Result<()> {
        let Self {
            definitions,
            imports: [imported_before, imported],
            tripwires: [before, after],
            equalities,
            unexamined,
            unread_tests,
        } = self;
        // Its own file is the first place to look for each. Then any other, so that moving code adds nothing.
        let (before, after) = unmatched(before, after, |each| Some(each.path.clone()));
        let (_, mut after) = unmatched(before, after, |_| None);
        after.extend(weakened(equalities));
        comparison.tripwires = without_standalone_scripts(after, candidate)?;
        comparison.undeclared = imports::undeclared(&imported - &imported_before, candidate)?;
        comparison.unexamined = unexamined;
        comparison.altered_tests = [altered(&definitions), unread_tests].concat();
        [comparison.before, comparison.after] = definitions;
        Ok(())
    }
}

fn altered([before, after]: &[Definitions; 2]) -> Vec<String> {
    let kept: BTreeSet<_> = after.iter().map(|(file, test)| (file, &test.name, &test.body)).collect();
    let gone = before.iter().filter(|(file, test)| !kept.contains(&(file, &test.name, &test.body)));
    gone.map(|(file, test)| format!("{file}::{}", test.name)).collect()
}

/// Pairs off tripwires of the same code and place, and returns what is left of each side.
fn unmatched(
    before: Vec<Tripwire>,
    mut after: Vec<Tripwire>,
    place: fn(&Tripwire) -> Option<RelPath>,
) -> (Vec<Tripwire>, Vec<Tripwire>) {
    let key = |each: &Tripwire| (place(each), each.tripped.trip, each.tripped.code.clone());
    let mut had = BTreeMap::<_, Vec<_>>::new();
    for each in before {
        had.entry(key(&each)).or_default().push(each);
    }
    after.retain(|each| had.get_mut(&key(each)).and_then(Vec::pop).is_none());
    (had.into_values().flatten().collect(), after)
}

fn weakened([before, after]: [Vec<(RelPath, String, Equality)>; 2]) -> Vec<Tripwire> {
    let mut earlier = BTreeMap::<_, Vec<_>>::new();
    for (path, name, equality) in before.iter() {
        earlier.entry(name).or_default().push((path, equality));
    }
    let check = |(path, name, equality): (RelPath, String, Equality)| {
        let namesakes = earlier.get(&name).map_or(&[][..], Vec::as_slice);
        let before = namesakes.iter().find(|(own, _)| **own == path).or(namesakes.first()).map(|(_, before)| *before);
        let code = match before.and_then(|before| equality.dropped_since(before)) {
            Some(field) => format!("{name} no longer compares `{field}`"),
            None if equality.is_vacuous && !before.is_some_and(|before| before.is_vacuous) => {
                format!("the equality of {name}")
            }
            None => return None,
        };
        Some(Tripwire { path, tripped: Tripped { trip: Trip::DefeatsComparison, code, line: equality.line } })
    };
    after.into_iter().filter_map(check).collect()
}

/// A script that nothing names is never in a test's process.
fn without_standalone_scripts(mut tripwires: Vec<Tripwire>, candidate: &Files) -> io::Result<Vec<Tripwire>> {
    let words = tripwires.iter().map(|each| stem(&each.path.to_string()).to_owned()).collect();
    let is_searched = |path: &RelPath| {
        let name = path.to_string();
        SOURCE.is_match(&name)
            || [".json", ".toml", ".ini", ".cfg", "akefile"].iter().any(|ending| name.ends_with(ending))
    };
    let [mentions, _] = candidate.mentions(&words, |path| is_searched(path).then_some(false))?;
    tripwires.retain(|tripwire| {
        ecosystems::of_file(&tripwire.path.text())
            .is_none_or(|own| own.runs_with_the_tests(tripwire, candidate, &mentions))
    });
    Ok(tripwires)
}

pub fn held_out(hidden: &Files) -> io::Result<HeldOut> {
    let mut held_out = HeldOut::default();
    for (path, _) in hidden.tree.iter() {
        let (name, mut tests) =
            (path.to_string(), hidden.source(path)?.map(|source| source.definitions()).unwrap_or_default());
        let id = Registry.test_id(&name);
        let is_unread = is_named_as_a_test(&name) && ecosystems::language_of(&name).is_none();
        if id.format.folder_file != Some(file_name(&name)) && (!tests.is_empty() || is_unread) {
            // Doctests alone do not make a file of tests.
            tests.retain(|test| test.is_always_run || is_named_as_a_test(&name) || id.lives_among_the_code());
            if !tests.is_empty() || is_named_as_a_test(&name) {
                held_out.files.push(name.clone());
            }
            held_out.tests.add(&name, tests);
        }
    }
    Ok(held_out)
}
