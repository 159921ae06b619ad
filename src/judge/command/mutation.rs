//! `--mutate`: whether the tests notice when a changed line is broken.

use super::{CommandJudge, MergedAttempts, Stop};
use crate::model::{
    Error,
    report::{Diagnostic, MutationScore, TruthSource},
    run::{Role, RunKey, TestOutcome},
};

pub(super) fn score(judge: &CommandJudge, candidate: &MergedAttempts) -> Result<Option<MutationScore>, Stop> {
    let Some(comparison) = judge.analysis.comparison.as_ref().filter(|_| judge.context.effective.tries_mutants())
    else {
        return Ok(None);
    };
    let (mut score, mut waiting) =
        (MutationScore { possible: comparison.possible_mutants, ..Default::default() }, Vec::new());
    for (number, mutant) in (1..).zip(&comparison.mutants) {
        let wanted = RunKey { role: Role::Mutant, number };
        let Some(run) = judge.find(wanted) else {
            waiting.push(wanted);
            continue;
        };
        let executed = run.attempt.as_ref().map_err(|aborted| aborted.error.clone())?;
        let is_compiled = judge.context.conventions.is_compiled(&mutant.path.text());
        // A break that makes the tests hang or run out of memory has been noticed too.
        let is_green = executed.outcome.ending().is_some_and(|ending| ending.exit_code == Some(0))
            && run.tests.counts.failed <= candidate.tests.counts.failed;
        if is_compiled && run.tests.with(|outcome| outcome == TestOutcome::LoadFailed).next().is_some() {
            score.did_not_compile += 1;
        } else if is_green {
            let text = format!("No test noticed the change of {}", mutant.change);
            score.unnoticed.push(Diagnostic::at(text, &mutant.path, mutant.mutation.line));
        } else {
            score.noticed += 1;
        }
    }
    let needed = judge.context.effective.policy.rules.mutation.min_noticed;
    let is_unmeasured = score.tried() == 0 && (score.did_not_compile > 0 || !comparison.unexamined.is_empty());
    if !waiting.is_empty() {
        Err(Stop::Needs(waiting))
    } else if (score.noticed as f64) < needed * score.tried() as f64 - 1e-9 || (needed > 0.0 && is_unmeasured) {
        let reason =
            format!("{score}, and the policy needs {:.0}% noticed. Add tests that would fail.", needed * 100.0);
        Err(TruthSource::Reexecuted.shows(Error::weak_tests(reason)).scoring(Some(score)).into())
    } else {
        Ok(Some(score))
    }
}
