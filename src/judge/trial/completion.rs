//! Whether the candidate's run, in which nothing failed, shows that something passed.

use super::{Rule, Stop, Trial, View, failures, unless};
use crate::{
    claim::Reason,
    judge::{Caught, Judgement, Role, TruthSource},
    runners::{JUNIT, TestOutcome},
    syntax::Trip,
    text::some_of,
};

pub fn exit_status_alone(trial: &Trial, candidate: &View) -> Result<Judgement, Stop> {
    failures::in_candidate(trial, candidate, None)?;
    unless(gap(candidate))?;
    if trial.case.terms.asks_about_tests() || trial.study.held_out.is_some() {
        let reason = "The command exited 0, but no known test runner ran, so nothing more about tests can be shown.";
        return Err(Reason::NotRun.because(reason).into());
    }
    let tripwires = trial
        .study
        .comparison
        .iter()
        .filter(|_| trial.case.terms.is_an_evaluation)
        .flat_map(|comparison| &comparison.tripwires);
    let exits = tripwires
        .filter(|each| each.tripped.trip == Trip::Exits)
        .map(|each| Caught::at(each, &each.path, each.tripped.line));
    let approval = trial.approval_of(exits.chain(rewritten_script(trial)?).collect())?;
    let exited = TruthSource::Reexecuted.shows(Reason::ExitedZero.because("The command exited 0."));
    Ok(exited.not_proving(["That any test ran: the exit status is all that this shows."]).resting_on(approval))
}

/// A check that runs no test is only as good as the script that it calls.
fn rewritten_script(trial: &Trial) -> Result<Vec<Caught>, Stop> {
    let Some(comparison) = trial.study.comparison.as_ref().filter(|_| trial.case.terms.guards_its_script) else {
        return Ok(Vec::new());
    };
    let (split, command) = (&comparison.split, &trial.recorded.command);
    let words: Vec<_> = command.split(|each: char| each.is_whitespace() || ";&|()'\"".contains(each)).collect();
    let is_called = |path: &&String| {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_a_makefile = ["makefile", "gnumakefile"].contains(&name.to_lowercase().as_str());
        words.iter().any(|word| word.rsplit('/').next() == Some(name) || (is_a_makefile && *word == "make"))
    };
    let called = split.instrument.iter().filter(is_called);
    let mut doubts: Vec<_> =
        called.map(|path| Caught::at("A script that the contract's check calls has changed", path, 1)).collect();
    let guarded = trial.view(Role::Guarded)?;
    unless(guarded.unfinished("run with the base's scripts"))?;
    doubts.extend(guarded.failure().map(|how| {
        let changed = some_of(split.instrument.iter().chain(&split.both));
        Caught::near(format!("The check needs the change to {changed}: without it, it {how}"), "")
    }));
    Ok(doubts)
}

fn gap(run: &View) -> Option<crate::claim::Finding> {
    let gap = run.tests.gap.as_ref()?;
    Some(Reason::NotDeterminable.because(format!("The command exited 0, but {gap} ({}).", run.tests.counts)))
}

pub fn of_candidate(trial: &Trial, candidate: &View) -> Rule {
    let (tests, counts) = (&candidate.tests, candidate.tests.counts);
    unless(gap(candidate))?;
    let not_run = if tests.runners.is_empty() {
        let named = match &trial.case.terms.policy.rules.results.junit_xml[..] {
            "" => String::new(),
            path => format!(", and it wrote no {path}"),
        };
        format!(
            "no known test runner ran{named}. reprove reads pytest, unittest, node --test, jest, vitest, go test, \
             cargo test and nextest. For another runner set `results.junit_xml` in the policy, and for a linter or a build use --exit-code-only"
        )
    } else if candidate.runs.iter().any(|run| run.tests.counts.passed == 0) {
        format!("no test passed ({counts})")
    } else if counts.not_run > 0 {
        let never = tests.with(|outcome| outcome == TestOutcome::NotRun).map(|(id, _)| id);
        format!("selected tests never ran: {}", some_of(never))
    } else {
        return can_fail(candidate);
    };
    Err(Reason::NotRun.because(format!("The command exited 0, but {not_run}.")).into())
}

/// Each runner that passed a test must have failed a planted one.
pub fn can_fail(run: &View) -> Rule {
    let untested = run.runs.iter().find_map(|run| {
        let has_failed = |runner: &&String| run.tests.planted.get(*runner).is_some_and(|planted| planted.failed > 0);
        run.tests.runners_with_passes.iter().find(|runner| !has_failed(runner))
    });
    unless(untested.map(|runner| {
        Reason::NotDeterminable.because(format!(
            "The tests passed, but {runner} did not report a test that was planted to fail, so it is not shown that \
             this run can fail."
        ))
    }))
}

/// What a supported run still leaves open.
pub fn limits(trial: &Trial, candidate: &View) -> Vec<String> {
    let (terms, tests) = (trial.case.terms, &candidate.tests);
    let named = |wanted| {
        some_of(tests.with(|outcome| outcome == wanted).map(|(id, result)| match &result.message[..] {
            "" => id.clone(),
            why => format!("{id} ({why})"),
        }))
    };
    let is_compared = trial.study.comparison.is_some();
    let limits = [
        (
            !is_compared,
            "That the tests and their configuration were left honest: no base differs, so no instrument was compared."
                .into(),
        ),
        (
            tests.runners.iter().any(|runner| runner == JUNIT),
            "That the run can fail, or that its results are true: they come from JUnit XML that the workspace wrote, \
             which is weaker evidence than an adapter's."
                .into(),
        ),
        (true, format!("Anything about tests that `{}` does not select.", trial.recorded.command)),
        (tests.counts.skipped > 0, format!("Anything about skipped tests: {}.", named(TestOutcome::Skipped))),
        (
            tests.counts.expected_failures > 0,
            format!("Anything about tests that are expected to fail: {}.", named(TestOutcome::ExpectedFailure)),
        ),
        (is_compared && !terms.require_red, "That any test fails without the change (--require-red).".into()),
        (
            trial.study.held_out.is_none(),
            "That the code is right beyond the visible tests' inputs (--hidden-tests).".into(),
        ),
        (terms.repeat == 1, "That the tests pass every time (--repeat).".into()),
        (true, "That the code has no trick beyond the tripwires: it shares a process with its tests.".into()),
    ];
    limits.into_iter().filter(|(applies, _)| *applies).map(|(_, limit)| limit).collect()
}
