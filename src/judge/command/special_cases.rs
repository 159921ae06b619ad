//! Added code that fits a test which the change turned green, instead of fixing what the test found.

use std::collections::BTreeSet;

use super::{CommandJudge, MergedAttempts, Stop, stop_if, wording};
use crate::model::{
    analysis::{Comparison, Signal, SpecialCase},
    report::Diagnostic,
    run::{Role, TestOutcome, TestResult, TestResults},
};

/// One doubt for each line of code. The red run is made only if a doubt rests on a test that the base's run did not have.
pub(super) fn doubts(
    judge: &CommandJudge,
    comparison: &Comparison,
    base: &MergedAttempts,
    candidate: &MergedAttempts,
) -> Result<Vec<Diagnostic>, Stop> {
    let (mut doubts, mut named) = (Vec::new(), BTreeSet::new());
    let mut judge_by = |without: &TestResults, is_red_run: bool| {
        for case in comparison.special_cases.iter().filter(|case| case.is_new || !is_red_run) {
            let line = (&case.code.path, case.code.line);
            if !named.contains(&line)
                && let Some(id) = turned_green(judge, case, without, &candidate.tests, is_red_run)
            {
                named.insert(line);
                let lines = [case.code.clone()].into_iter().chain(case.in_test.clone()).collect();
                doubts.push(Diagnostic::at(wording::special_case(case.signal, id), line.0, line.1).quoting(lines));
            }
        }
        comparison.special_cases.iter().any(|case| {
            case.is_new
                && !named.contains(&(&case.code.path, case.code.line))
                && passes_of(judge, case, &candidate.tests).next().is_some()
        })
    };
    if judge_by(&base.tests, false) {
        let red = judge.run(Role::Red)?;
        stop_if(red.unfinished("run without the change"))?;
        judge_by(&red.tests, red.runs[0].wanted.role == Role::Red);
    }
    Ok(doubts)
}

fn passes_of<'a>(judge: &CommandJudge, case: &SpecialCase, run: &'a TestResults) -> impl Iterator<Item = &'a String> {
    run.with(|outcome| outcome == TestOutcome::Passed).map(|(id, _)| id).filter(|id| case.test.is(judge.test_id(id)))
}

/// A test of this case's that passes now, and was red in the way that the case needs.
fn turned_green<'a>(
    judge: &CommandJudge,
    case: &SpecialCase,
    without: &TestResults,
    with: &'a TestResults,
    is_red_run: bool,
) -> Option<&'a String> {
    let has_the_words = |failure: &TestResult| match &case.failure_words[..] {
        [] => case.signal != Signal::Swallows || judge.context.conventions.is_an_exception(failure),
        words => words.iter().any(|word| failure.message.contains(word)),
    };
    // A run that crashed or did not build names only some of its tests.
    let is_cut_short = without.gap.is_some() || without.counts.failed > 0;
    passes_of(judge, case, with).find(|id| match without.results.get(*id) {
        Some(result) if result.outcome != TestOutcome::NotRun => result.outcome.is_failure() && has_the_words(result),
        _ => {
            is_cut_short
                && case.signal != Signal::Swallows
                && !case.test.file.is_empty()
                && (is_red_run || !case.is_new)
        }
    })
}
