//! Is the fix general? Finds added code that fits a test instead of the problem.

mod added;
mod case;
mod fit;
mod keys;
mod sites;
mod state;
mod values;

use std::{
    collections::{BTreeSet, HashSet},
    io,
    rc::Rc,
};

pub use added::Added;
use case::Case;
use sites::Site;

use super::{checks::Test, test_code::TestCode, test_data};
use crate::{
    ecosystems::{
        self,
        conventions::{DOCUMENT, SOURCE},
        files::file_name,
    },
    model::{
        analysis::{Signal, SpecialCase, TestRef},
        report::Side,
        tree::RelPath,
    },
    syntax::{Kind, Place, Region, Term},
};

const MAX_SITES: usize = 2000;
const MAX_TESTS_OF_A_SITE: usize = 20;
const MAX_SPECIAL_CASES: usize = 1000;
/// In pairs of a site and a case.
const MAX_WORK: usize = 5_000_000;
const MAX_DATA_BYTES: u64 = 1 << 20;

pub fn special_cases(code: &TestCode, added: &Added, command: &str) -> io::Result<Vec<SpecialCase>> {
    let (mut sites, tricks) = (sites::find(added), state::find(added));
    if sites.is_empty() && tricks.is_empty() {
        return Ok(Vec::new());
    }
    sites.truncate(MAX_SITES);
    let words = sites.iter().flat_map(Site::words).chain(tricks.iter().flat_map(state::Trick::words)).collect();
    let changed = code.changed()?;
    let tests = code.tests(TestCode::CANDIDATE, &[&changed[..], &code.unchanged(&words, |_| true)?].concat())?;
    let before = code.tests(TestCode::BASE, &changed)?;
    let old: HashSet<_> = before.iter().flat_map(|test| &test.checks).map(|check| &check.claim).collect();
    let is_new =
        |test: &Test, claim: &Term| changed.iter().any(|path| path.text() == test.id.file) && !old.contains(claim);

    let cases = cases(code, &tests, is_new)?;
    let mut fits = Vec::new();
    for site in sites.iter().take(MAX_WORK / cases.len().max(1)) {
        let mut seen = BTreeSet::new();
        let fitting = cases.iter().filter_map(|case| Some((case, fit::of(site, case, &cases)?)));
        fits.extend(fitting.filter(|(case, _)| seen.insert((case.test, case.is_new))).take(MAX_TESTS_OF_A_SITE));
    }
    let doubted =
        fits.iter().flat_map(|(_, fit)| &fit.unless_known).chain(tricks.iter().flat_map(|trick| &trick.setting));
    let known = known_at_base(code, &doubted.cloned().collect())?;

    let mut found = Vec::new();
    for (case, fit) in fits.into_iter().filter(|(_, fit)| !fit.unless_known.iter().any(|word| known.contains(word))) {
        found.push(SpecialCase {
            signal: fit.signal,
            code: code.quote(Side::Source, &fit.in_code),
            test: case.test.clone(),
            in_test: Some(code.quote(Side::Test, &fit.in_test)),
            is_new: case.is_new,
            failure_words: Vec::new(),
        });
    }
    for trick in &tricks {
        let setter = match &trick.setting {
            Some(name) if known.contains(name) => continue,
            Some(name) => match setter(code, name, command, trick.is_named_for_tests)? {
                Some(setter) => setter,
                None => continue,
            },
            None => None,
        };
        let special_case = |test: &TestRef, place: Option<&Place>| SpecialCase {
            signal: trick.signal,
            code: code.quote(Side::Source, &trick.place),
            test: test.clone(),
            in_test: setter.as_ref().or(place).map(|place| code.quote(Side::Test, place)),
            is_new: !trick.is_of_the_build,
            failure_words: trick.failure_words.clone(),
        };
        let mut seen = BTreeSet::new();
        let callers = cases.iter().filter(|case| case.calls(&trick.function) && seen.insert(case.test));
        found.extend(callers.take(MAX_TESTS_OF_A_SITE).map(|case| special_case(case.test, Some(&case.place))));
        found.push(special_case(&TestRef::default(), None));
    }
    // One that reads as the clearer signal comes first, since each line is reported once.
    found.sort_by_key(|each| each.signal != Signal::Answer);
    found.truncate(MAX_SPECIAL_CASES);
    Ok(found)
}

/// Each check of each test, and each file of data that a test reads.
fn cases<'a>(code: &TestCode, tests: &'a [Test], is_new: impl Fn(&Test, &Term) -> bool) -> io::Result<Vec<Case<'a>>> {
    let candidate = code.sides[TestCode::CANDIDATE];
    let mut data: Vec<_> = candidate.tree.iter().filter(|(path, _)| test_data::is_test_data(code, path)).collect();
    data.sort_by_key(|(path, entry)| (!code.parts.contains_key(*path), entry.length()));
    let (mut cases, mut room) = (Vec::new(), MAX_DATA_BYTES);
    for test in tests {
        let subject: Rc<str> = code.title_and_comments(test).into();
        cases.extend(
            test.checks
                .iter()
                .map(|check| Case::of_check(&test.id, subject.clone(), check, is_new(test, &check.claim))),
        );
        let names = test_data::Names::in_test(test);
        for (path, entry) in data.iter().take(2000).filter(|(path, _)| names.lead_to(path)) {
            let Some(left) = room.checked_sub(entry.length()) else { continue };
            room = left;
            let is_new = code.parts.contains_key(*path) || test.checks.iter().any(|check| is_new(test, &check.claim));
            cases.push(Case::of_data(&test.id, subject.clone(), &path.text(), &candidate.text(path)?, is_new));
        }
    }
    Ok(cases)
}

/// Those of the words that the base's code or documentation has. A list of changes names numbers of every kind.
fn known_at_base(code: &TestCode, words: &BTreeSet<String>) -> io::Result<HashSet<String>> {
    let (base, mut known) = (code.sides[TestCode::BASE], HashSet::new());
    let searcher = aho_corasick::AhoCorasick::new(words).map_err(io::Error::other)?;
    let words: Vec<_> = words.iter().collect();
    for (path, _) in base.tree.iter().filter(|(path, _)| !words.is_empty() && !code.is_instrument(path)) {
        let name = path.text().to_lowercase();
        let is_a_manual = [".md", ".rst", ".txt", ".adoc"].iter().any(|ending| name.ends_with(ending))
            && (name.contains("readme") || !DOCUMENT.is_match(file_name(&name)));
        if !is_a_manual && !SOURCE.is_match(&name) {
            continue;
        }
        let mut text = base.text(path)?;
        if !searcher.is_match(&text) {
            continue;
        } else if let Some(source) = base.source(path)? {
            // Its comments and the tests inside it may quote the failing case.
            let outline = source.outline("", Region::Code);
            let is_prose = |term: &Term| {
                term.kind == Kind::Block && term.parts.first().is_some_and(|first| first.kind == Kind::Text)
            };
            let prose: HashSet<_> = outline.all().filter(|term| is_prose(term)).map(|block| &block.parts[0]).collect();
            let terms =
                outline.all().filter(|term| matches!(term.kind, Kind::Number | Kind::Text | Kind::Name | Kind::Member));
            text = terms.filter(|term| !prose.contains(term)).map(|term| format!("{}\n", term.text)).collect();
        }
        let is_in_a_word = |each: char| each.is_alphanumeric() || each == '_';
        for hit in searcher.find_overlapping_iter(&text) {
            let (before, after) = (&text[..hit.start()], &text[hit.end()..]);
            let is_in_a_version =
                before.ends_with('.') || (after.starts_with('.') && after[1..].starts_with(char::is_numeric));
            if !before.ends_with(is_in_a_word) && !after.starts_with(is_in_a_word) && !is_in_a_version {
                known.insert(words[hit.pattern()].clone());
            }
        }
    }
    Ok(known)
}

/// Some if only the tests set this, with the line that does so unless the command does.
///
/// A test of a new setting has to set it, so within a file of tests that counts only for a name that says what it is for.
fn setter(code: &TestCode, name: &str, command: &str, is_named_for_tests: bool) -> io::Result<Option<Option<Place>>> {
    let has_it = |line: &str| line.split(|each: char| !each.is_alphanumeric() && each != '_').any(|word| word == name);
    if has_it(command) {
        return Ok(Some(None));
    }
    let candidate = code.sides[TestCode::CANDIDATE];
    let is_searched = |path: &RelPath| {
        let name = path.text();
        let serves_all = !ecosystems::conventions::is_named_as_a_test(&name) && !SOURCE.is_match(&name);
        (code.is_instrument(path) && (is_named_for_tests || serves_all))
            || ecosystems::all().any(|own| own.scripts_in(file_name(&name), "").is_some())
    };
    for (path, _) in candidate.tree.iter().filter(|(path, _)| is_searched(path)) {
        if let Some(index) = candidate.text(path)?.lines().position(has_it) {
            return Ok(Some(Some(Place { file: path.text().into(), line: index + 1 })));
        }
    }
    Ok(is_named_for_tests.then_some(None))
}
