//! Files of data that tests read. A test is only as strong as its cases.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    analysis::{checks::Test, test_code::TestCode, test_data},
    model::{
        analysis::{Rewrite, Strength},
        report::Side,
        tree::RelPath,
    },
    syntax::Place,
    text::pattern,
};

const MAX_TESTS_OF_A_FILE: usize = 10;

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
static SETS_ASIDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(skip\w*|ignored?|xfail|disabled?|todo|pending)$"));

/// The base's files of test data that the change edits or removes. One that has only moved is neither.
pub fn changed<'a>(code: &TestCode<'a>) -> Vec<&'a RelPath> {
    let [base, candidate] = code.sides;
    let arrived: Vec<_> = code.parts.keys().filter_map(|path| candidate.entry(path)).take(5000).collect();
    let is_changed = |path: &&RelPath| base.entry(path).is_some_and(|entry| !arrived.contains(&entry));
    code.parts.keys().filter(|path| test_data::is_test_data(code, path)).filter(is_changed).collect()
}

pub fn rewrites<'a>(code: &TestCode, files: &[&RelPath], tests: &'a [Test]) -> io::Result<Vec<(Rewrite, &'a Test)>> {
    let named: Vec<_> =
        tests.iter().filter(|_| !files.is_empty()).map(|test| (test, test_data::Names::in_test(test))).collect();
    let mut found = Vec::new();
    for path in files {
        let texts = [code.sides[0].text(path)?, code.sides[1].text(path)?];
        let Some(strength) = strength_of(&texts) else { continue };
        let mut lines = Vec::new();
        for (own, side) in [(TestCode::BASE, Side::Old), (TestCode::CANDIDATE, Side::New)] {
            let file = path.text().into();
            let places = (1..=texts[own].lines().count()).map(|line| Place { file: Clone::clone(&file), line });
            lines.extend(places.filter(|place| code.differs(own, place)).take(3).map(|place| code.quote(side, &place)));
        }
        for (test, _) in named.iter().filter(|(_, names)| names.lead_to(path)).take(MAX_TESTS_OF_A_FILE) {
            found.push((
                Rewrite { test: test.id.clone(), strength, successors: Vec::new(), lines: lines.clone() },
                *test,
            ));
        }
    }
    Ok(found)
}

/// None if the data has only a new layout.
fn strength_of(texts: &[String; 2]) -> Option<Strength> {
    let is_a_comment = |line: &&str| line.trim_start().starts_with("# ") || line.trim_start().starts_with("//");
    let mut counts = HashMap::<_, isize>::new();
    for (text, step) in texts.iter().zip([-1, 1]) {
        for word in text.lines().filter(|line| !is_a_comment(line)).flat_map(|line| WORD.find_iter(line)) {
            *counts.entry(word.as_str()).or_default() += step;
        }
    }
    let lost: isize = counts.values().filter(|count| **count < 0).map(|count| -count).sum();
    let gained: isize = counts.values().filter(|count| **count > 0).sum();
    let has_same_lines = || {
        let now: HashSet<_> = texts[1].lines().map(|line| line.trim().trim_end_matches(',')).collect();
        texts[0].lines().all(|line| now.contains(line.trim().trim_end_matches(',')))
    };
    if counts.iter().any(|(word, count)| *count > 0 && SETS_ASIDE.is_match(word)) && (!has_same_lines() || gained < 4) {
        Some(Strength::Disarmed)
    } else if lost > gained {
        Some(Strength::Lost)
    } else if lost > 0 {
        Some(Strength::Unclear)
    } else {
        (gained > 0).then_some(Strength::Tightened)
    }
}
