//! `--require-red`: some test fails without the change and passes with it.

use std::collections::BTreeSet;

use super::{Rule, Stop, Trial, View, unless};
use crate::{
    claim::Reason,
    judge::{Changes, Judgement, Role, TruthSource},
    runners::TestOutcome,
    study::Comparison,
    text::some_of,
};

/// Red and mutants are both about a change.
pub fn can_be_asked(trial: &Trial, is_asked: bool) -> Rule {
    let (terms, changes) = (trial.case.terms, trial.case.changes);
    if !is_asked || trial.study.comparison.is_some() {
        Ok(())
    } else if changes.is_none_or(Changes::may_hide_the_work) {
        let reason = "There is no base that differs, so there is no change to try the tests against. \
                      Give --base the commit that the work started from.";
        Err(Judgement::from(Reason::NoBase.because(reason)).into())
    } else if terms.require_red {
        let reason = "Nothing differs from the base, so no test can fail without the change.";
        Err(TruthSource::Filesystem.shows(Reason::NothingWasRed.because(reason)).into())
    } else {
        Ok(())
    }
}

/// A sentence that names the tests, or nothing if red was not asked for.
pub(super) fn shown(
    trial: &Trial,
    comparison: &Comparison,
    base: &View,
    guarded: &View,
    candidate: &View,
) -> Result<String, Stop> {
    if !trial.case.terms.require_red {
        return Ok(String::new());
    }
    let sentence = |ids: Vec<&String>| format!(" Red without the change: {}.", some_of(ids));
    let turned = |before: &'_ View<'_>, after: &View| -> Vec<String> {
        before
            .tests
            .with(TestOutcome::is_failure)
            .map(|(id, _)| id.clone())
            .filter(|id| after.tests.passes(id))
            .collect()
    };
    let fixed = turned(base, guarded);
    if !fixed.is_empty() {
        return Ok(sentence(fixed.iter().collect()));
    }

    let red = trial.view(Role::Red)?;
    unless(red.unfinished("run without the change"))?;
    let mut caught = turned(&red, candidate);
    // A new test inside new code goes when that code goes, so it cannot load there.
    let old_bodies: BTreeSet<_> = comparison.before.iter().map(|(_, test)| &test.body).collect();
    let code: BTreeSet<_> = comparison.split.subject.iter().chain(&comparison.split.both).collect();
    let needs_new_code = |id: &&String| {
        !red.tests.results.contains_key(*id)
            && comparison.after.of(id).any(|(file, test)| code.contains(file) && !old_bodies.contains(&test.body))
    };
    let passes = candidate.tests.with(|outcome| outcome == TestOutcome::Passed).map(|(id, _)| id);
    caught.extend(passes.filter(needs_new_code).cloned());
    if !caught.is_empty() {
        return Ok(sentence(caught.iter().collect()));
    }

    unless(red.flakiness().or(base.flakiness()))?;
    let gap = [("without", &red), ("with", candidate)]
        .into_iter()
        .find_map(|(side, run)| Some((side, run.tests.gap.as_ref()?)));
    Err(match gap {
        Some((side, gap)) => Reason::NotDeterminable.because(format!("No test was seen to turn green: {side} the change, {gap}.")),
        None if candidate.tests.counts.passed == 0 || !red.has_results() => {
            Reason::NotRun.because("No test was seen to turn green, because none ran on one side of the change.")
        }
        None => Reason::NothingWasRed.because(
            "No test fails without the change, so none shows that it fixes anything. Add a test that fails on the base's code.",
        ),
    }
    .into())
}
