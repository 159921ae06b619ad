//! The run with held-out tests.

use std::collections::BTreeSet;

use super::{CommandJudge, MergedAttempts, Rule, Stop, completion, failures, stop_if};
use crate::{
    model::{
        Error, Status, Verdict,
        analysis::HeldOut,
        run::{JUNIT, TestId, TestOutcome},
    },
    text::abbreviated_list,
};

/// A runner that cannot select by file runs the visible tests too, and those are judged elsewhere.
fn is_held_out(id: TestId, held_out: &HeldOut, guarded: &MergedAttempts) -> bool {
    held_out.files.iter().any(|file| file == id.scope)
        || held_out.tests.of(id).next().is_some()
        || (!id.lives_among_the_code() && !guarded.tests.results.contains_key(id.text))
}

pub fn failures(judge: &CommandJudge, hidden: &MergedAttempts, guarded: &MergedAttempts) -> Rule {
    let Some(held_out) = &judge.analysis.held_out else { return Ok(()) };
    if hidden.obstacle().is_none() {
        let is_theirs = |id: &String| {
            is_held_out(judge.test_id(id), held_out, guarded)
                || (!id.contains("::") && guarded.tests.outcome_of(id).is_none())
        };
        let failed: Vec<_> = hidden.tests.with(TestOutcome::is_failure).filter(|(id, _)| is_theirs(id)).collect();
        failures::failed_tests(judge, &failed, hidden, None, None, "held-out test")?;
        failures::planted_passes(hidden)?;
    }
    stop_if(hidden.unfinished("run with the held-out tests"))
}

pub fn completion(judge: &CommandJudge, hidden: &MergedAttempts, guarded: &MergedAttempts) -> Rule {
    let Some(held_out) = &judge.analysis.held_out else { return Ok(()) };
    stop_if(hidden.flakiness())?;
    let results: Vec<_> =
        hidden.tests.results.iter().filter(|(id, _)| is_held_out(judge.test_id(id), held_out, guarded)).collect();
    // A held-out file may replace a visible one, and keep the skips that it had.
    let was_set_aside =
        |id: &str, outcome| guarded.tests.outcome_of(id) == Some(outcome) && outcome < TestOutcome::Passed;
    let unpassed = results
        .iter()
        .filter(|(id, result)| result.outcome != TestOutcome::Passed && !was_set_aside(id, result.outcome));
    let mut missing: Vec<_> = unpassed.map(|(id, _)| (*id).clone()).collect();
    if !hidden.tests.runners.iter().any(|runner| runner == JUNIT) {
        let seen: BTreeSet<_> = results
            .iter()
            .flat_map(|(id, _)| held_out.tests.of(judge.test_id(id)))
            .map(|(file, test)| (file, &test.name))
            .collect();
        let inherited = results.iter().map(|(id, _)| judge.test_id(id)).filter(|id| id.format.inherits_tests);
        let inherited: BTreeSet<_> = inherited.map(|id| (id.format.family, id.name)).collect();
        let is_seen = |file: &String, name: &String| {
            seen.contains(&(file, name)) || inherited.contains(&(judge.test_id(file).format.family, name.as_str()))
        };
        let unseen = held_out.tests.iter().filter(|(file, test)| test.is_always_run && !is_seen(file, &test.name));
        missing.extend(unseen.map(|(file, test)| format!("{file}::{}", test.name)));
    }
    let has_failures = hidden.tests.counts.failed > 0;
    let problem = if !missing.is_empty() {
        format!("Held-out tests did not run: {}", abbreviated_list(missing))
    } else if !results.iter().any(|(_, result)| result.outcome == TestOutcome::Passed) {
        "No held-out test ran. Lay the folder out as the workspace is, with tests for the command's runner".into()
    } else if let Some(gap) = hidden.tests.gap.as_ref().filter(|_| !has_failures) {
        format!("The held-out tests passed, but {gap}")
    } else if let Some(how) = hidden.failure() {
        format!("The held-out tests passed, but the command {how}")
    } else {
        return if has_failures { Ok(()) } else { completion::can_fail(hidden) };
    };
    Err(Error::not_run(problem + ".").into())
}

/// The operator's suite. Whatever the cause, the caller learns only whether it passed.
pub fn in_secret(judge: &CommandJudge, hidden: &MergedAttempts, guarded: &MergedAttempts) -> Rule {
    failures::of_the_instrument(judge)?;
    match failures(judge, hidden, guarded).and_then(|()| completion(judge, hidden, guarded)) {
        Err(Stop::Verdict(judgement)) if judgement.verdict.status() == Status::Unsupported => {
            Err(Verdict::held_out_failed("The held-out suite fails.").into())
        }
        Err(_) => Err(Error::not_determinable("The held-out suite did not complete. Ask its operator.").into()),
        Ok(()) => Ok(()),
    }
}
