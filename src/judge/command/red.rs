//! `--require-red`: some test fails without the change and passes with it.

use std::collections::BTreeSet;

use super::{CommandJudge, MergedAttempts, Rule, Stop, stop_if};
use crate::{
    judge::{Changes, Judgement},
    model::{
        Error, Verdict,
        analysis::Comparison,
        report::TruthSource,
        run::{Role, TestOutcome},
    },
    text::abbreviated_list,
};

/// Red and mutants are both about a change.
pub fn can_be_asked(judge: &CommandJudge, is_asked: bool) -> Rule {
    let (effective, changes) = (judge.context.effective, judge.context.changes);
    if !is_asked || judge.analysis.comparison.is_some() {
        Ok(())
    } else if changes.is_none_or(Changes::may_hide_the_work) {
        let reason = "There is no base that differs, so there is no change to try the tests against. \
                      Give --base the commit that the work started from.";
        Err(Judgement::from(Error::no_base(reason)).into())
    } else if effective.require_red {
        let reason = "Nothing differs from the base, so no test can fail without the change.";
        Err(TruthSource::Filesystem.shows(Verdict::nothing_was_red(reason)).into())
    } else {
        Ok(())
    }
}

/// A sentence that names the tests, or nothing if red was not asked for.
pub(super) fn shown(
    judge: &CommandJudge,
    comparison: &Comparison,
    base: &MergedAttempts,
    guarded: &MergedAttempts,
    candidate: &MergedAttempts,
) -> Result<String, Stop> {
    if !judge.context.effective.require_red {
        return Ok(String::new());
    }
    let sentence = |ids: Vec<&String>| format!(" Red without the change: {}.", abbreviated_list(ids));
    let turned = |before: &'_ MergedAttempts<'_>, after: &MergedAttempts| -> Vec<String> {
        before
            .tests
            .with(TestOutcome::is_failure)
            .map(|(id, _)| id.clone())
            .filter(|id| after.tests.passes(judge.test_id(id)))
            .collect()
    };
    let fixed = turned(base, guarded);
    if !fixed.is_empty() {
        return Ok(sentence(fixed.iter().collect()));
    }

    let red = judge.run(Role::Red)?;
    stop_if(red.unfinished("run without the change"))?;
    let mut caught = turned(&red, candidate);
    // A new test inside new code goes when that code goes, so it cannot load there.
    let old_bodies: BTreeSet<_> = comparison.before.iter().map(|(_, test)| &test.body).collect();
    let code: BTreeSet<_> = comparison.split.subject.iter().chain(&comparison.split.both).collect();
    let needs_new_code = |id: &&String| {
        !red.tests.results.contains_key(*id)
            && comparison
                .after
                .of(judge.test_id(id))
                .any(|(file, test)| code.contains(file) && !old_bodies.contains(&test.body))
    };
    let passes = candidate.tests.with(|outcome| outcome == TestOutcome::Passed).map(|(id, _)| id);
    caught.extend(passes.filter(needs_new_code).cloned());
    if !caught.is_empty() {
        return Ok(sentence(caught.iter().collect()));
    }

    stop_if(red.flakiness().or(base.flakiness()))?;
    let gap = [("without", &red), ("with", candidate)]
        .into_iter()
        .find_map(|(side, run)| Some((side, run.tests.gap_besides_failures()?)));
    let verdict = match gap {
        Some((side, gap)) => {
            Verdict::not_determinable(format!("No test was seen to turn green: {side} the change, {gap}."))
        }
        None if candidate.tests.counts.passed == 0 || !red.has_results() => {
            Verdict::not_run("No test was seen to turn green, because none ran on one side of the change.")
        }
        None => Verdict::nothing_was_red(
            "No test fails without the change, so none shows that it fixes anything. Add a test that fails on the base's code.",
        ),
    };
    Err(verdict.into())
}
