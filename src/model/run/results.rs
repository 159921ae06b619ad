//! What the tests of one run did.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RunTrace, StatedCause, TestId};

/// Ordered so that, of several reports about one test, the greatest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Skipped,
    ExpectedFailure,
    Passed,
    /// Selected, and then never reported.
    NotRun,
    /// Did one thing and then another, in the runner's own retries or across attempts.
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

/// What became of one test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub outcome: TestOutcome,
    /// The error that ended the test.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The end of the runner's account of the failure.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// `file:line`, if the runner says.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub at: String,
    /// The same in two runs only if the test failed the same way in both.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub place: String,
    /// Set where the adapter itself knows why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<StatedCause>>,
}

impl TestResult {
    pub fn location(&self) -> Option<Location> {
        let (path, line) = self.at.rsplit_once(':')?;
        Some(Location { path: path.into(), line: line.parse().ok()? })
    }
}

/// A line of a file in the workspace.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub path: String,
    pub line: usize,
}

impl From<TestOutcome> for TestResult {
    fn from(outcome: TestOutcome) -> Self {
        Self {
            outcome,
            message: String::new(),
            detail: String::new(),
            at: String::new(),
            place: String::new(),
            cause: None,
        }
    }
}

/// What became of the tests that were planted to fail, under one runner.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Planted {
    pub failed: usize,
    pub passed: usize,
    /// The assertion that let the first of them pass, if it was an assertion.
    pub style: String,
}

/// All that the runners reported in one run.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TestResults {
    /// The runners that started.
    pub runners: Vec<String>,
    /// Why the results cannot be taken as whole, if they cannot.
    pub gap: Option<String>,
    /// The gap is that reprove had no room for more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_truncated: bool,
    pub counts: Counts,
    pub planted: BTreeMap<String, Planted>,
    /// The runners under which a test passed.
    pub runners_with_passes: Vec<String>,
    /// Files of the workspace that were imported under the name of an installed package.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub shadowing: BTreeSet<String>,
    /// Set if shards were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharding: Option<Sharding>,
    /// Set in a scenario's run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Box<RunTrace>>,
    /// In a shard, one for each session of a runner.
    #[serde(skip)]
    pub shares: Vec<Share>,
    pub results: BTreeMap<String, TestResult>,
}

/// What came of splitting a run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sharding {
    /// How many tests each shard had.
    Split(Vec<usize>),
    /// Why it was run whole instead.
    Whole(String),
}

/// One shard's stretch of the sorted ids of all the tests.
#[derive(Debug, Clone, Deserialize)]
pub struct Share {
    pub start: usize,
    pub end: usize,
    pub total: usize,
    /// Of all the ids.
    pub digest: String,
}

impl TestResults {
    /// Whether each runner that passed a test failed its planted ones.
    pub fn can_fail(&self) -> bool {
        let has_failed = |runner| self.planted.get(runner).is_some_and(|planted| planted.failed > 0);
        self.runners_with_passes.iter().all(has_failed) && self.planted.values().all(|planted| planted.passed == 0)
    }

    /// The gap of a run that has no other, and whose runner did not report success.
    pub const UNSATISFIED: &str = "the test runner itself reported failure";

    /// The gap, unless the failing tests account for it.
    pub fn gap_besides_failures(&self) -> Option<&String> {
        self.gap.as_ref().filter(|gap| *gap != Self::UNSATISFIED || self.counts.failed + self.counts.retried == 0)
    }

    pub fn with(&self, wanted: impl Fn(TestOutcome) -> bool) -> impl Iterator<Item = (&String, &TestResult)> {
        self.results.iter().filter(move |(_, result)| wanted(result.outcome))
    }

    pub fn outcome_of(&self, id: &str) -> Option<TestOutcome> {
        self.results.get(id).map(|result| result.outcome)
    }

    /// The id of a failure to load or a crash names a file, a folder or the build. That passes when tests in it do.
    pub fn passes(&self, id: TestId) -> bool {
        match self.outcome_of(id.text) {
            Some(outcome) => outcome == TestOutcome::Passed,
            None => self.inside(id).any(|(_, result)| result.outcome == TestOutcome::Passed),
        }
    }

    pub fn inside(&self, group: TestId) -> impl Iterator<Item = (&String, &TestResult)> + use<'_> {
        let starting_with =
            |prefix: String| self.results.range(prefix.clone()..).take_while(move |(id, _)| id.starts_with(&prefix));
        group.member_prefixes().into_iter().flat_map(starting_with)
    }

    /// What several attempts at one run agree on. A test that they disagree on is `Retried`.
    pub fn merged(attempts: &[&Self]) -> Self {
        let mut merged = Self::default();
        for attempt in attempts {
            merged.gap = attempt.gap_besides_failures().cloned().or(merged.gap).or_else(|| attempt.gap.clone());
            merged.runners.extend(attempt.runners.iter().cloned());
            for (id, result) in &attempt.results {
                merged.results.entry(id.clone()).or_insert_with(|| {
                    // Fail-fast may keep a test from running in an attempt that has a failure.
                    let outcome_in = |attempt: &&Self| match attempt.outcome_of(id) {
                        None | Some(TestOutcome::NotRun)
                            if attempt.counts.failed > 0 && !result.outcome.is_failure() =>
                        {
                            Some(result.outcome)
                        }
                        outcome => outcome,
                    };
                    let is_agreed = attempts.iter().map(outcome_in).all(|outcome| outcome == Some(result.outcome));
                    let outcome = if is_agreed { result.outcome } else { TestOutcome::Retried };
                    TestResult { outcome, ..result.clone() }
                });
            }
        }
        merged.runners.sort();
        merged.runners.dedup();
        merged.results.values().for_each(|result| merged.counts.add(result.outcome));
        merged
    }
}

/// Kept apart, and never summed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// Stands for the runner where results were read from a file of JUnit XML.
pub const JUNIT: &str = "junit-xml";
