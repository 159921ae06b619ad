//! Are the tests as strong as they were? Each of the base's assertions is looked for among the candidate's.

mod claims;
mod data;
mod idle;
mod matching;
mod origins;
mod probes;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
};

use matching::Matcher;
use origins::Origins;

use super::{checks::Test, test_code::TestCode};
use crate::{
    ecosystems::files::{file_name, folder_of, stem},
    model::{
        analysis::{Comparison, Rewrite, Strength},
        report::{Quote, Side},
        tree::{RelPath, Tree},
    },
    syntax::{Kind, Place, Term},
};

const MAX_QUOTES_OF_A_SIDE: usize = 3;
const MAX_REWRITES: usize = 20_000;

/// Fills in the comparison's rewrites, idle tests and probes. `added` has the entries that the subject's lists gain.
pub fn compare(
    code: &TestCode,
    added: &HashSet<String>,
    guarded: &Tree,
    comparison: &mut Comparison,
) -> io::Result<()> {
    let (changed, data) = (code.changed()?, data::changed(code));
    if changed.is_empty() && data.is_empty() {
        return Ok(());
    }
    let paths = [&changed[..], &dependents(code, &changed, &data)?].concat();
    let (before, mut after) = (code.tests(TestCode::BASE, &paths)?, code.tests(TestCode::CANDIDATE, &paths)?);
    comparison.idle_tests = idle::find(code, &changed, &before, &after)?;

    let mut matched = rewrites(code, &before, &after, added);
    // A test that is gone may have been a duplicate of one in a file that did not change.
    let lost = matched.iter().filter(|(rewrite, _)| rewrite.strength == Strength::Lost);
    let words: BTreeSet<_> = lost.flat_map(|(_, test)| called_by(test)).take(200).collect();
    if !words.is_empty() {
        let others: Vec<_> =
            code.unchanged(&words, |hits| hits > 0)?.into_iter().filter(|path| !paths.contains(path)).collect();
        after.extend(
            code.tests(TestCode::CANDIDATE, &others)?.into_iter().map(|test| Test { places: BTreeSet::new(), ..test }),
        );
        matched = rewrites(code, &before, &after, added);
    }
    matched.extend(data::rewrites(code, &data, &before)?);
    // The gravest come first, so that the limit drops only those that could excuse a test.
    matched.sort_by_key(|(rewrite, _)| std::cmp::Reverse(rewrite.strength));
    matched.truncate(MAX_REWRITES);

    let unclear = matched.iter().filter(|(rewrite, _)| rewrite.strength == Strength::Unclear);
    comparison.probes = probes::choose(code, &unclear.flat_map(|(_, test)| called_by(test)).collect(), guarded)?;
    comparison.rewrites = matched.into_iter().map(|(rewrite, _)| rewrite).collect();
    Ok(())
}

/// The unchanged files whose tests may use a helper or a data file that changed.
fn dependents<'a>(code: &TestCode<'a>, changed: &[&RelPath], data: &[&RelPath]) -> io::Result<Vec<&'a RelPath>> {
    let (mut words, mut serves_all) = (BTreeSet::new(), false);
    for path in changed {
        let [before, after] = [code.outline(TestCode::BASE, path)?, code.outline(TestCode::CANDIDATE, path)?];
        let [before, after] =
            [&before, &after].map(|outline| outline.iter().flat_map(|own| &own.parts).collect::<HashSet<_>>());
        serves_all |= before.symmetric_difference(&after).any(|term| term.kind == Kind::SetUp);
        for helper in before.difference(&after).filter(|term| !term.has(Kind::Test)) {
            words.insert(if helper.kind == Kind::Declare { helper.part(0).text.clone() } else { helper.text.clone() });
            // Another helper of the file may use this one.
            words.extend(
                before
                    .iter()
                    .filter(|other| other.all().any(|term| term.name() == helper.text))
                    .map(|other| other.text.clone()),
            );
        }
        // A new fixture takes the place of one further up.
        words.extend(after.difference(&before).filter(|term| term.kind == Kind::Fixture).map(|term| term.text.clone()));
    }
    for path in data.iter().map(|path| path.text()) {
        words.extend([stem(&path), file_name(folder_of(&path))].map(String::from));
    }
    words.remove("");
    if words.is_empty() && !serves_all { Ok(Vec::new()) } else { code.unchanged(&words, |hits| serves_all || hits > 0) }
}

fn called_by(test: &Test) -> impl Iterator<Item = String> {
    let terms = test.checks.iter().take(50).flat_map(|check| check.terms());
    terms.map(Term::name).filter(|name| !name.is_empty()).map(String::from)
}

/// One for each of the base's tests that is not just as it was.
fn rewrites<'a>(
    code: &TestCode,
    before: &'a [Test],
    after: &[Test],
    added: &HashSet<String>,
) -> Vec<(Rewrite, &'a Test)> {
    let mut namesakes = HashMap::<_, Vec<_>>::new();
    for test in after {
        namesakes.entry((&test.id.file, &test.id.class, &test.id.name)).or_default().push(test);
    }
    let (mut matcher, mut found) = (Matcher::new(before, after, added), Vec::new());
    let mut origins = Origins::new(code);
    for test in before.iter().filter(|test| !test.checks.is_empty()) {
        let namesakes = namesakes.get(&(&test.id.file, &test.id.class, &test.id.name)).map_or(&[][..], Vec::as_slice);
        let mut matched = matcher.test(test);
        if matched.strength < Strength::Unclear && !origins.are_kept(test, &matched.successors) {
            (matched.strength, matched.weakest) = (Strength::Unclear, test.checks.first());
        }
        let is_the_same = |new: &&Test| new.definition == test.definition && new.checks.len() >= test.checks.len();
        if matched.strength == Strength::Kept && namesakes.iter().any(is_the_same) {
            continue;
        }
        let mut lines = Vec::new();
        if let Some(check) = matched.weakest {
            let terms = check.terms().chain(&check.guards).map(|term| &term.place);
            lines = quotes(code, Side::Old, check.places.iter().chain(terms));
            if lines.is_empty() {
                lines.extend(check.places.first().map(|place| code.quote(Side::Old, place)));
            }
            let successor = matched.nearest.into_iter().flat_map(|new| {
                new.places
                    .iter()
                    .chain(new.guards.iter().map(|guard| &guard.place))
                    .chain(new.terms().map(|term| &term.place))
            });
            lines.extend(quotes(code, Side::New, successor.chain(namesakes.iter().flat_map(|new| &new.places))));
        }
        let successors = matched.successors.into_iter().cloned().collect();
        found.push((Rewrite { test: test.id.clone(), strength: matched.strength, successors, lines }, test));
    }
    found
}

/// The first of these lines that the other side lacks.
fn quotes<'a>(code: &TestCode, side: Side, places: impl Iterator<Item = &'a Place>) -> Vec<Quote> {
    let (own, mut chosen) = (if side == Side::Old { TestCode::BASE } else { TestCode::CANDIDATE }, BTreeSet::new());
    for place in places.take(2000) {
        if chosen.len() < MAX_QUOTES_OF_A_SIDE && !chosen.contains(place) && code.differs(own, place) {
            chosen.insert(place);
        }
    }
    chosen.into_iter().map(|place| code.quote(side, place)).collect()
}
