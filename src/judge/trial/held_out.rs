//! The run with held-out tests.

use std::collections::BTreeSet;

use super::{Rule, Stop, Trial, View, completion, failures, unless};
use crate::{
    claim::{Reason, Status},
    runners::{JUNIT, TestId, TestOutcome},
    study::HeldOut,
    text::some_of,
};

/// A runner that cannot select by file runs the visible tests too, and those are judged elsewhere.
fn is_held_out(id: &str, held_out: &HeldOut, guarded: &View) -> bool {
    let scope = TestId::parse(id).scope;
    held_out.files.iter().any(|file| file == scope)
        || held_out.tests.of(id).next().is_some()
        || (!scope.ends_with(".rs") && !guarded.tests.results.contains_key(id))
}

pub fn failures(trial: &Trial, hidden: &View, guarded: &View) -> Rule {
    let Some(held_out) = &trial.study.held_out else { return Ok(()) };
    if hidden.obstacle().is_none() {
        let is_theirs = |id: &String| {
            is_held_out(id, held_out, guarded) || (!id.contains("::") && guarded.tests.outcome_of(id).is_none())
        };
        let failed: Vec<_> = hidden.tests.with(TestOutcome::is_failure).filter(|(id, _)| is_theirs(id)).collect();
        failures::failed_tests(trial, &failed, hidden, None, "held-out test")?;
        failures::planted_passes(hidden)?;
    }
    unless(hidden.unfinished("run with the held-out tests"))
}

pub fn completion(trial: &Trial, hidden: &View, guarded: &View) -> Rule {
    let Some(held_out) = &trial.study.held_out else { return Ok(()) };
    unless(hidden.flakiness())?;
    let results: Vec<_> = hidden.tests.results.iter().filter(|(id, _)| is_held_out(id, held_out, guarded)).collect();
    // A held-out file may replace a visible one, and keep the skips that it had.
    let was_set_aside =
        |id: &str, outcome| guarded.tests.outcome_of(id) == Some(outcome) && outcome < TestOutcome::Passed;
    let unpassed = results
        .iter()
        .filter(|(id, result)| result.outcome != TestOutcome::Passed && !was_set_aside(id, result.outcome));
    let mut missing: Vec<_> = unpassed.map(|(id, _)| (*id).clone()).collect();
    if !hidden.tests.runners.iter().any(|runner| runner == JUNIT) {
        let seen: BTreeSet<_> =
            results.iter().flat_map(|(id, _)| held_out.tests.of(id)).map(|(file, test)| (file, &test.name)).collect();
        let seen_names: BTreeSet<_> = results.iter().map(|(id, _)| TestId::parse(id).name).collect();
        // A Python test may be inherited, and is then reported under another file.
        let is_seen = |file: &String, name: &String| {
            seen.contains(&(file, name)) || (file.ends_with(".py") && seen_names.contains(name.as_str()))
        };
        let unseen = held_out.tests.iter().filter(|(file, test)| test.is_always_run && !is_seen(file, &test.name));
        missing.extend(unseen.map(|(file, test)| format!("{file}::{}", test.name)));
    }
    let has_failures = hidden.tests.counts.failed > 0;
    let problem = if !missing.is_empty() {
        format!("Held-out tests did not run: {}", some_of(missing))
    } else if !results.iter().any(|(_, result)| result.outcome == TestOutcome::Passed) {
        "No held-out test ran. Lay the folder out as the workspace is, with tests for the command's runner".into()
    } else if let Some(gap) = hidden.tests.gap.as_ref().filter(|_| !has_failures) {
        format!("The held-out tests passed, but {gap}")
    } else if let Some(how) = hidden.failure() {
        format!("The held-out tests passed, but the command {how}")
    } else {
        return if has_failures { Ok(()) } else { completion::can_fail(hidden) };
    };
    Err(Reason::NotRun.because(problem + ".").into())
}

/// The operator's suite. Whatever the cause, the caller learns only whether it passed.
pub fn in_secret(trial: &Trial, hidden: &View, guarded: &View) -> Rule {
    failures::of_the_instrument(trial)?;
    match failures(trial, hidden, guarded).and_then(|()| completion(trial, hidden, guarded)) {
        Err(Stop::Verdict(judgement)) if judgement.finding.status() == Status::Unsupported => {
            Err(Reason::HeldOutFailed.because("The held-out suite fails.").into())
        }
        Err(_) => Err(Reason::NotDeterminable.because("The held-out suite did not complete. Ask its operator.").into()),
        Ok(()) => Ok(()),
    }
}
