//! The verdict on one rerun. The first rule that applies wins, and only the last can support.

use super::{Case, Judgement, Run, TruthSource, causes};
use crate::{
    claim::{Finding, Reason},
    runners::{TestOutcome, TestResults},
    sandbox::{Ending, Outcome},
    text::{counted, some_of},
};

pub fn judge(run: &Run, case: &Case) -> Judgement {
    let limits = &case.terms.limits;
    let (ending, stdout, stderr) = match run.attempt.as_ref().map(|executed| &executed.outcome) {
        Err(aborted) => return aborted.finding.clone().into(),
        Ok(Outcome::WorkspaceDidNotFit) => return causes::workspace_too_large(limits).into(),
        Ok(Outcome::SupervisorOutOfMemory) => return TruthSource::Reexecuted.shows(causes::out_of_memory(limits)),
        Ok(Outcome::Ended { ending, stdout, stderr, .. }) => (ending, stdout, stderr),
    };
    let tests = &run.tests;
    let finding = causes::exhausted(ending, limits)
        .or_else(|| failed_tests(tests, ending, case))
        .or_else(|| causes::cut_off(ending, limits))
        .or_else(|| failed_command(tests, ending, [stderr, stdout], case))
        .or_else(|| causes::missing_submodules(&case.snapshot.notes))
        .or_else(|| causes::skipped_for_want_of_a_plugin(tests, case))
        .unwrap_or_else(|| clean_exit(tests, case));

    let not_proven = match finding.code {
        Reason::TestsPassed => vec![
            "That the tests, their configuration and the code left the test runner honest: nothing was compared with the base.".into(),
            format!("Anything about tests that `{}` does not select.", run.recorded.command),
        ],
        Reason::ExitedZero => vec!["That any test ran: the exit status is all that this shows.".into()],
        _ => Vec::new(),
    };
    let skipped =
        tests.with(|outcome| outcome == TestOutcome::Skipped).map(|(id, result)| format!("{id} ({})", result.message));
    let skipped = (tests.counts.skipped > 0).then(|| format!("Anything about skipped tests: {}.", some_of(skipped)));
    let failures = tests.with(TestOutcome::is_failure).map(|(id, _)| id);
    TruthSource::Reexecuted.shows(finding).citing(failures).not_proving(not_proven).not_proving(skipped)
}

/// A failure counts whatever the exit status, unless the sandbox explains every one.
fn failed_tests(tests: &TestResults, ending: &Ending, case: &Case) -> Option<Finding> {
    let failures: Vec<_> = tests.with(TestOutcome::is_failure).collect();
    let mut explainer = causes::Explainer::new(case);
    let mut real = failures.iter().filter(|(_, result)| explainer.explain_test(result).is_none()).peekable();
    let Some((_, first)) = real.peek().copied() else { return explainer.explain_test(failures.first()?.1) };

    let names = some_of(real.map(|(id, _)| id));
    let (code, mut reason) = match first.outcome {
        TestOutcome::LoadFailed => (Reason::LoadFailed, format!("Tests could not be loaded from {names}.")),
        _ => (Reason::TestsFailed, format!("{} failed: {names}.", counted(failures.len(), "test"))),
    };
    if ending.exit_code == Some(0) {
        reason += " The command exited 0 all the same.";
    }
    let accounts = failures.iter().flat_map(|(_, result)| [result.message.as_str(), &result.detail]);
    Some(code.because(reason + &causes::ignored_files_named_in(accounts, &case.snapshot.notes)))
}

fn failed_command(tests: &TestResults, ending: &Ending, output: [&Vec<u8>; 2], case: &Case) -> Option<Finding> {
    let how = match (ending.exit_code, ending.signal) {
        (Some(0), None) => return None,
        (_, Some(signal)) => format!("was ended by signal {signal}"),
        (Some(code), None) => format!("exited {code}"),
        (None, None) => return Some(Reason::InstrumentFault.because("The sandbox reported no exit status.")),
    };
    let output = output.map(|stream| String::from_utf8_lossy(stream));
    let last_words = output.iter().map(|stream| crate::text::last_lines(stream, 8));
    let mut explainer = causes::Explainer::new(case);
    if let Some(cause) = last_words.clone().flat_map(str::lines).find_map(|line| explainer.explain(line)) {
        return Some(cause);
    }
    let ignored = causes::ignored_files_named_in(last_words, &case.snapshot.notes);
    Some(if tests.with(|outcome| outcome != TestOutcome::NotRun).next().is_some() {
        Reason::CommandFailed.because(format!("The command {how} after its tests ran ({}).{ignored}", tests.counts))
    } else if case.terms.exit_code_only {
        Reason::CommandFailed.because(format!("The command {how}.{ignored}"))
    } else {
        Reason::NotRun
            .because(format!("No test ran, and the command {how}. Check the command and its selection.{ignored}"))
    })
}

fn clean_exit(tests: &TestResults, case: &Case) -> Finding {
    let counts = tests.counts;
    let named = |wanted| some_of(tests.with(|outcome| outcome == wanted).map(|(id, _)| id));
    if let Some(gap) = &tests.gap {
        Reason::NotDeterminable.because(format!("The command exited 0, but {gap} ({counts})."))
    } else if tests.runners.is_empty() && case.terms.exit_code_only {
        Reason::ExitedZero.because("The command exited 0.")
    } else if tests.runners.is_empty() {
        Reason::NotRun.because(
            "The command exited 0, but no test result was seen: pytest did not run, or did not load reprove's plugin. \
             To claim only the exit status, as for a linter or another runner, use --exit-code-only.",
        )
    } else if counts.passed + counts.retried == 0 {
        Reason::NotRun.because(format!("The command exited 0, but no test passed ({counts})."))
    } else if counts.not_run > 0 {
        Reason::NotRun
            .because(format!("The command exited 0, but selected tests never ran: {}.", named(TestOutcome::NotRun)))
    } else if counts.retried > 0 {
        Reason::Flaky.because(format!("Tests passed only when they were tried again: {}.", named(TestOutcome::Retried)))
    } else {
        Reason::TestsPassed.because(format!("The rerun agrees: {counts}."))
    }
}
