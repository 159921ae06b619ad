//! What the tests of one run did.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// Ordered so that, of several reports about one test, the greatest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Skipped,
    ExpectedFailure,
    Passed,
    /// Selected, and then never reported.
    NotRun,
    /// Failed, and was run again by the runner.
    Retried,
    Failed,
    /// A file of tests could not be imported or compiled.
    LoadFailed,
}

impl TestOutcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::LoadFailed)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub outcome: TestOutcome,
    /// The error that ended the test.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The end of the runner's account of the failure.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TestResults {
    /// The runners that started.
    pub runners: Vec<String>,
    /// Why the results cannot be taken as whole, if they cannot.
    pub gap: Option<String>,
    pub counts: Counts,
    pub results: BTreeMap<String, TestResult>,
}

impl TestResults {
    pub fn with(&self, wanted: impl Fn(TestOutcome) -> bool) -> impl Iterator<Item = (&String, &TestResult)> {
        self.results.iter().filter(move |(_, result)| wanted(result.outcome))
    }
}

/// Kept apart, and never summed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub expected_failures: usize,
    pub retried: usize,
    pub not_run: usize,
}

impl Counts {
    pub fn add(&mut self, outcome: TestOutcome) {
        *match outcome {
            TestOutcome::Passed => &mut self.passed,
            TestOutcome::Failed | TestOutcome::LoadFailed => &mut self.failed,
            TestOutcome::Skipped => &mut self.skipped,
            TestOutcome::ExpectedFailure => &mut self.expected_failures,
            TestOutcome::Retried => &mut self.retried,
            TestOutcome::NotRun => &mut self.not_run,
        } += 1;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} passed", self.passed)?;
        let others = [
            (self.failed, "failed"),
            (self.skipped, "skipped"),
            (self.expected_failures, "failed as expected"),
            (self.retried, "retried"),
            (self.not_run, "not run"),
        ];
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(formatter, ", {count} {what}"))
    }
}
