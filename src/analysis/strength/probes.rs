//! Breaks of the code that rewritten tests reach. The old tests and the new are both run on each.

use std::{
    collections::{BTreeSet, HashSet},
    io,
};

use crate::{
    analysis::{mutants, test_code::TestCode},
    ecosystems::{self, files::Files},
    model::{
        analysis::{Mutation, Probe},
        tree::{RelPath, Tree},
    },
    syntax::{Kind, Region, Source, Term},
};

const MAX_PROBES: usize = 8;
const MAX_FILES: usize = 40;
/// How many calls deep a test is followed.
const STEPS: usize = 3;

/// `names` are those that the tests use.
pub fn choose(code: &TestCode, names: &BTreeSet<String>, guarded: &Tree) -> io::Result<Vec<Probe>> {
    let candidate = code.sides[TestCode::CANDIDATE];
    let (guarded, mut files) = (Files::new(guarded, candidate.blobs), Vec::new());
    for (path, _) in candidate.tree.iter().filter(|_| !names.is_empty()) {
        if ecosystems::language_of(&path.text()).is_some() && !code.is_instrument(path) {
            let text = candidate.text(path)?;
            let words: HashSet<_> = text.split(|each: char| !each.is_alphanumeric() && each != '_').collect();
            files.push((std::cmp::Reverse(names.iter().filter(|name| words.contains(name.as_str())).count()), path));
        }
    }
    files.sort();
    let mut outlined = Vec::new();
    for (_, path) in files.into_iter().take(MAX_FILES) {
        outlined.extend(candidate.source(path)?.map(|source| (path, source.outline("", Region::Code), source)));
    }

    // For each step, the breaks of the functions that are first reached in it.
    let (mut reached, mut wanted, mut steps) = (BTreeSet::new(), names.clone(), Vec::new());
    for _ in 0..STEPS {
        let (mut probes, mut called) = (Vec::new(), BTreeSet::new());
        for (path, outline, source) in &outlined {
            let functions: Vec<_> = functions(outline, &wanted).collect();
            called.extend(functions.iter().flat_map(|function| function.all()).map(|term| term.name().to_owned()));
            if !functions.is_empty() {
                probes.extend(in_file(path, source, guarded.source(path)?.as_ref(), &wanted));
            }
        }
        reached.append(&mut wanted);
        wanted = &called - &reached;
        steps.push(probes);
    }
    let mut chosen = Vec::new();
    for (step, probes) in steps.iter().enumerate() {
        // The first step leaves some of the budget to the later ones, if they have any breaks.
        let later: usize = steps[step + 1..].iter().map(Vec::len).sum();
        let count = probes.len().min((MAX_PROBES - chosen.len()).saturating_sub(later.min(STEPS - 1 - step)));
        chosen.extend((0..count).map(|index| probes[index * probes.len() / count].clone()));
    }
    Ok(chosen)
}

/// The functions of these names. A class's name stands for the methods that operators call.
fn functions<'a>(outline: &'a Term, names: &'a BTreeSet<String>) -> impl Iterator<Item = Term> {
    outline.all().flat_map(move |term| match term.kind {
        Kind::Function if !term.text.is_empty() && names.contains(&term.text) => vec![term.clone()],
        Kind::Declare | Kind::Assign if names.contains(term.part(0).name()) && term.part(1).kind == Kind::Function => {
            vec![term.part(1)]
        }
        Kind::Class if names.contains(&term.text) => {
            let is_implicit = |method: &&Term| method.text.starts_with("__") || method.text == "constructor";
            term.part(1).parts.iter().filter(is_implicit).cloned().collect()
        }
        _ => Vec::new(),
    })
}

/// One break for each line of those functions.
fn in_file(path: &RelPath, source: &Source, in_guarded: Option<&Source>, names: &BTreeSet<String>) -> Vec<Probe> {
    let breaks = |source: &Source| -> Vec<Mutation> {
        let outline = source.outline("", Region::Code);
        let functions: Vec<_> = functions(&outline, names).collect();
        let lines: HashSet<_> =
            functions.iter().flat_map(|function| function.parts[1].all()).map(|term| term.place.line).collect();
        let mut mutations = source.mutations(&|line| lines.contains(&line));
        mutations.dedup_by_key(|mutation| mutation.line);
        mutations
    };
    let (own, guarded) = (breaks(source), in_guarded.map(breaks).unwrap_or_default());
    let same = own.into_iter().zip(guarded).filter(|(own, guarded)| own.replacement == guarded.replacement);
    same.map(|(own, in_guarded)| Probe { mutant: mutants::described(path, source, own), in_guarded }).collect()
}
