//! Failures in the candidate's own run, and whether the sandbox explains them.

use super::{Rule, Trial, View, unless};
use crate::{
    claim::{Finding, Reason},
    judge::{Caught, Role, TruthSource, causes, causes::Explainer},
    runners::{TestOutcome, TestResult},
    text::{counted, first_characters, some_of},
};

pub fn in_candidate(trial: &Trial, candidate: &View, base: Option<&View>) -> Rule {
    let failures: Vec<_> = candidate.tests.with(TestOutcome::is_failure).collect();
    failed_tests(trial, &failures, candidate, base, "test")?;
    planted_passes(candidate)?;
    unless(candidate.cut_off())?;
    failed_command(trial, candidate, base)?;
    unless(candidate.flakiness())?;
    unless(causes::missing_submodules(&trial.case.snapshot.notes))?;
    unless(causes::skipped_for_want_of_a_plugin(&candidate.tests, trial.case))
}

/// A sandbox that could not be had ends the trial, whichever run it was for.
pub fn of_the_instrument(trial: &Trial) -> Rule {
    let aborted = trial.runs.iter().filter(|run| run.wanted.role != Role::Mutant);
    unless(Finding::gravest(aborted.filter_map(|run| Some(&run.attempt.as_ref().err()?.finding))).cloned())
}

pub fn explainer<'a>(trial: &'a Trial, base: Option<&'a View>) -> Explainer<'a> {
    let undeclared = trial.study.comparison.as_ref().map(|comparison| &comparison.undeclared);
    Explainer::new(trial.case, undeclared, base.map(|base| &*base.tests))
}

/// A failure counts whatever the exit status, unless the sandbox explains every one.
pub fn failed_tests(
    trial: &Trial,
    failures: &[(&String, &TestResult)],
    run: &View,
    base: Option<&View>,
    noun: &str,
) -> Rule {
    let mut explainer = explainer(trial, base);
    let real: Vec<_> = failures.iter().filter(|(id, result)| explainer.explain_test(id, result).is_none()).collect();
    let names = some_of(real.iter().map(|(id, _)| id));
    let (code, mut reason) = match real.first().map(|(_, first)| first.outcome) {
        None => return unless(failures.first().and_then(|(id, result)| explainer.explain_test(id, result))),
        // The held-out tests' messages are not the caller's to read.
        Some(TestOutcome::LoadFailed) if real[0].0 == "build" && run.runs[0].wanted.role == Role::Candidate => {
            let why = real[0].1.message.lines().next().unwrap_or("no message").trim_end_matches('.');
            (Reason::LoadFailed, format!("The project could not be built: {}.", first_characters(why, 200)))
        }
        Some(TestOutcome::LoadFailed) => (Reason::LoadFailed, format!("The {noun}s could not be loaded from {names}.")),
        Some(_) => (Reason::TestsFailed, format!("{} failed: {names}.", counted(failures.len(), noun))),
    };
    if run.runs[0].wanted.role == Role::Candidate && run.endings().all(|ending| ending.exit_code == Some(0)) {
        reason += " The command exited 0 all the same.";
    }
    let accounts = failures.iter().flat_map(|(_, result)| [result.message.as_str(), &result.detail]);
    reason += &causes::ignored_files_named_in(accounts, &trial.case.snapshot.notes);
    let caught = real.iter().map(|(id, result)| Caught::near(format!("{id} fails"), &result.at));
    let judgement = TruthSource::Reexecuted.shows(code.because(reason)).citing(failures.iter().map(|(id, _)| id));
    Err(judgement.catching(caught).into())
}

pub fn planted_passes(run: &View) -> Rule {
    let mut planted = run.runs.iter().flat_map(|run| &run.tests.planted);
    unless(planted.find(|(_, planted)| planted.passed > 0).map(|(runner, planted)| {
        let how = match planted.style.as_str() {
            "" => String::new(),
            style => format!(", because `{style}` lets a falsehood through"),
        };
        Reason::PlantedPassed
            .because(format!("This run cannot fail: {runner} passed a test that was planted to fail{how}."))
    }))
}

pub fn failed_command(trial: &Trial, candidate: &View, base: Option<&View>) -> Rule {
    let Some(how) = candidate.failure() else { return Ok(()) };
    if candidate.endings().any(|ending| ending.exit_code.is_none() && ending.signal.is_none()) {
        return Err(Reason::InstrumentFault.because("The sandbox reported no exit status.").into());
    }
    let last_words = candidate.last_words();
    let mut explainer = explainer(trial, base);
    unless(last_words.iter().flat_map(|text| text.lines()).find_map(|line| explainer.explain(line)))?;
    unless(candidate.flakiness())?;
    let ignored = causes::ignored_files_named_in(last_words.iter().map(String::as_str), &trial.case.snapshot.notes);
    let (code, reason) = if candidate.has_results() {
        (Reason::CommandFailed, format!("The command {how} after its tests ran ({}).", candidate.tests.counts))
    } else if base.is_some_and(|base| base.tests.counts.passed + base.tests.counts.failed > 0) {
        (Reason::CommandFailed, format!("The command {how} and ran no test, though it runs tests at base."))
    } else if trial.case.terms.exit_code_only {
        (Reason::CommandFailed, format!("The command {how}."))
    } else {
        (Reason::NotRun, format!("No test ran, and the command {how}. Check the command and its selection."))
    };
    Err(code.because(reason + &ignored).into())
}
