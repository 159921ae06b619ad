//! All the attempts at one run, seen as one.

use std::borrow::Cow;

use crate::{
    claim::{Finding, Reason},
    judge::{Case, Run, causes},
    policy::Limits,
    runners::{TestOutcome, TestResults},
    sandbox::{Ending, Outcome},
    text::{last_lines, some_of},
};

pub struct View<'a> {
    pub runs: Vec<&'a Run>,
    pub tests: Cow<'a, TestResults>,
    limits: &'a Limits,
}

impl<'a> View<'a> {
    pub fn of(runs: Vec<&'a Run>, case: &'a Case) -> Self {
        let tests = match runs[..] {
            [only] => Cow::Borrowed(&only.tests),
            _ => Cow::Owned(TestResults::merged(&runs.iter().map(|run| &run.tests).collect::<Vec<_>>())),
        };
        Self { runs, tests, limits: &case.terms.limits }
    }

    fn outcomes(&self) -> impl Iterator<Item = &'a Outcome> {
        self.runs.iter().filter_map(|run| Some(&run.attempt.as_ref().ok()?.outcome))
    }

    pub fn endings(&self) -> impl Iterator<Item = &'a Ending> {
        self.outcomes().filter_map(Outcome::ending)
    }

    /// Why nothing in the run can be taken at face value.
    pub fn obstacle(&self) -> Option<Finding> {
        let obstacle = |run: &&Run| match run.attempt.as_ref().map(|executed| &executed.outcome) {
            Err(aborted) => Some(aborted.finding.clone()),
            Ok(outcome) => causes::obstacle(outcome, self.limits),
        };
        Finding::gravest(&self.runs.iter().filter_map(obstacle).collect::<Vec<_>>()).cloned()
    }

    pub fn cut_off(&self) -> Option<Finding> {
        self.endings().find_map(|ending| causes::cut_off(ending, self.limits))
    }

    /// An obstacle or a cut, for a run other than the candidate's.
    pub fn unfinished(&self, run: &str) -> Option<Finding> {
        let too_many = || Reason::NotDeterminable.because("It has more results than reprove can hold.");
        let truncated = || self.runs.iter().any(|run| run.tests.is_truncated).then(too_many);
        let finding = self.obstacle().or_else(|| self.cut_off()).or_else(truncated)?;
        Some(finding.code.because(format!("The {run} did not finish. {finding}")))
    }

    /// How the command failed, if it failed in every attempt.
    pub fn failure(&self) -> Option<String> {
        self.endings().map(how_it_failed).collect::<Option<Vec<_>>>()?.pop()
    }

    pub fn has_results(&self) -> bool {
        self.tests.with(|outcome| outcome != TestOutcome::NotRun).next().is_some()
    }

    pub fn flakiness(&self) -> Option<Finding> {
        let tests: Vec<_> = self.tests.with(|outcome| outcome == TestOutcome::Retried).map(|(id, _)| id).collect();
        if !tests.is_empty() {
            return Some(
                Reason::Flaky.because(format!("The same tree gave different results for {}.", some_of(tests))),
            );
        }
        let failed = self.endings().filter_map(how_it_failed).count();
        (failed > 0 && failed < self.runs.len())
            .then(|| Reason::Flaky.because(format!("The command failed in {failed} of {} attempts.", self.runs.len())))
    }

    /// The last lines of standard error and standard output.
    pub fn last_words(&self) -> Vec<String> {
        let Some(Outcome::Ended { stdout, stderr, .. }) = self.outcomes().next() else { return Vec::new() };
        [stderr, stdout].map(|stream| last_lines(&String::from_utf8_lossy(stream), 8).to_owned()).into()
    }
}

fn how_it_failed(ending: &Ending) -> Option<String> {
    match (ending.exit_code, ending.signal) {
        (Some(0), None) => None,
        (_, Some(signal)) => Some(format!("was ended by signal {signal}")),
        (Some(code), None) => Some(format!("exited {code}")),
        (None, None) => Some("has no exit status".into()),
    }
}
