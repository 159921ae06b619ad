//! Tests that the change adds, and that did not run. Each is named, and none counts as a pass.

use std::collections::{BTreeSet, HashSet};

use super::{CommandJudge, transitions::TestDiff, unseen};
use crate::model::{
    analysis::Definition,
    report::Diagnostic,
    run::{Cause, JUNIT, TestId, TestOutcome},
};

const MAX_NAMED: usize = 200;

/// The new tests that did not run.
#[derive(Default)]
pub struct Unrun {
    /// Those that look as if they ran, and did not.
    pub doubts: Vec<Diagnostic>,
    /// Those that are skipped in plain sight, or that the command leaves out.
    pub notes: Vec<Diagnostic>,
}

pub fn find(judge: &CommandJudge, diff: &TestDiff) -> Unrun {
    let (comparison, candidate, mut unrun) = (diff.comparison, diff.candidate, Unrun::default());
    let ids: Vec<_> = candidate.results.keys().map(|id| judge.test_id(id)).collect();
    let is_new = |test: &Definition| !comparison.before.has(&test.name);
    for (id, result) in candidate.with(|outcome| outcome == TestOutcome::Skipped) {
        let Some((file, test)) = comparison.after.of(judge.test_id(id)).find(|(_, test)| is_new(test)) else {
            continue;
        };
        if matches!(diff.conventions.cause_of(result), Some(Cause::NeverAwaited)) {
            unrun.doubts.push(Diagnostic::at(format!("The new test {id} is never awaited"), file, test.line));
        } else {
            unrun.notes.push(Diagnostic::at(format!("The new test {id} was skipped"), file, test.line));
        }
    }
    for test in comparison.idle_tests.iter().filter(|test| ids.iter().any(|id| id.may_be_in(&test.line.path))) {
        let text = match test.is_called {
            true => format!("The new test `{}` has an assertion that is never reached, or never awaited", test.name),
            false => format!("The new function `{}` asserts, but it is not a test and nothing calls it", test.name),
        };
        unrun.doubts.push(Diagnostic::at(text, &test.line.path, test.line.line).quoting(vec![test.line.clone()]));
    }
    // JUnit XML names no files, so its tests cannot be traced to the source.
    if candidate.runners.iter().any(|runner| runner == JUNIT) {
        return unrun;
    }

    let ran: HashSet<_> =
        ids.iter().flat_map(|id| comparison.after.of(*id)).map(|(file, test)| (file, test.line, &test.name)).collect();
    let inherited: HashSet<_> = ids.iter().filter(|id| id.format.inherits_tests).map(|id| id.name).collect();
    let subject: HashSet<_> = comparison.split.subject.iter().collect();
    let holds_tests = |file: &String| !subject.contains(file) || file.to_lowercase().contains("test");
    let absent = comparison.after.iter().filter(|(file, test)| {
        holds_tests(file) && !ran.contains(&(file, test.line, &test.name)) && !inherited.contains(test.name.as_str())
    });
    let (new, old): (Vec<_>, Vec<_>) = absent.partition(|(_, test)| is_new(test));
    let partly_selected: BTreeSet<_> =
        old.iter().filter(|(_, test)| test.is_always_run).map(|(file, _)| file).collect();
    // What is not sure to be a test is named only in a file that is all tests, and only if its title is written out.
    let is_a_test = |(file, test): &&(String, Definition)| {
        test.is_always_run || (comparison.split.instrument.contains(file) && !test.name.contains(['$', '[', ':']))
    };
    for (file, test) in new.into_iter().filter(is_a_test).take(MAX_NAMED) {
        let id = format!("{file}::{}", test.name);
        let should_have_run = test.is_always_run
            && !partly_selected.contains(file)
            && !candidate.results.contains_key(file)
            && ids.iter().any(|own| own.may_be_in(file) || is_beside(*own, judge.test_id(file)))
            && !unseen::leaves_out(judge, &id, &ids);
        let list = if should_have_run { &mut unrun.doubts } else { &mut unrun.notes };
        list.push(Diagnostic::at(format!("The new test {id} was never collected"), file, test.line));
    }
    unrun
}

/// Whether the test's file is in the same folder as this one, and in the same language.
fn is_beside(test: TestId, file: TestId) -> bool {
    let [one, other] = [test, file].map(|id| (id.format.family, id.scope.rsplit_once('/').map(|(folder, _)| folder)));
    one == other
}
