//! What became of each of the base's tests.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    model::{
        analysis::{Comparison, Definitions},
        run::{Conventions, TestId, TestOutcome, TestResults},
    },
    text::pattern,
};

/// A date, time, address or UUID in a parameter may be made anew in each run.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\d\d:\d\d:\d\d(\.\d+)?|\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|0x[0-9a-f]{8,}|@[0-9a-f]{5,8}\b|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    )
});

/// What became of one of the base's tests in a later run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transition {
    StillPassing,
    /// It passes, and did not at base.
    Fixed,
    /// A new passing test has the same body and parameters.
    Renamed,
    /// A new passing test has the same name, or the same body with other parameters.
    Rewritten,
    /// It fails, or passes only some of the time.
    Failing,
    Skipped,
    ExpectedToFail,
    /// Its definition is gone.
    Removed,
    NotRun,
}

impl Transition {
    /// Whether the very same test passes, under whatever id.
    pub fn passes(self) -> bool {
        matches!(self, Self::StillPassing | Self::Fixed | Self::Renamed)
    }
}

/// One test that must still pass.
pub struct TestChange<'a> {
    pub id: TestId<'a>,
    /// None if the base's run ended before it named this test.
    pub at_base: Option<TestOutcome>,
    /// The base's version of the test, on the new code.
    pub in_guarded: Transition,
    pub in_candidate: Transition,
}

/// The three runs of one command, test by test.
pub struct TestDiff<'a> {
    pub conventions: &'a dyn Conventions,
    pub comparison: &'a Comparison,
    pub base: &'a TestResults,
    pub guarded: &'a TestResults,
    pub candidate: &'a TestResults,
}

impl<'a> TestDiff<'a> {
    pub fn changes(&self) -> Vec<TestChange<'a>> {
        let expected = self.expected();
        let [in_guarded, in_candidate] = [self.guarded, self.candidate].map(|run| self.transitions(&expected, run));
        let change = |(id, (in_guarded, in_candidate)): (TestId<'a>, _)| TestChange {
            id,
            at_base: self.base.outcome_of(id.text),
            in_guarded,
            in_candidate,
        };
        expected.into_iter().zip(in_guarded.into_iter().zip(in_candidate)).map(change).collect()
    }

    /// The tests that pass in this run, and that the base's run does not name.
    pub fn new_passes(&self, run: &'a TestResults) -> impl Iterator<Item = TestId<'a>> {
        let passes = run.with(|outcome| outcome == TestOutcome::Passed).map(|(id, _)| id);
        passes.filter(|id| !self.base.results.contains_key(*id)).map(|id| self.conventions.test_id(id))
    }

    /// A base that crashed or did not compile names only some of its tests. The guarded run names the rest.
    fn expected(&self) -> Vec<TestId<'a>> {
        let is_set_aside = |outcome| matches!(outcome, TestOutcome::Skipped | TestOutcome::ExpectedFailure);
        let is_expected = |id: &TestId| match (self.base.outcome_of(id.text), self.guarded.outcome_of(id.text)) {
            (None | Some(TestOutcome::NotRun), Some(outcome)) => !is_set_aside(outcome),
            (outcome, _) => outcome.is_some_and(|outcome| !is_set_aside(outcome)),
        };
        let at_base = self.base.results.keys().map(|id| self.conventions.test_id(id));
        at_base.chain(self.new_passes(self.guarded)).filter(is_expected).collect()
    }

    /// One for each expected test, in order.
    fn transitions(&self, expected: &[TestId<'a>], run: &'a TestResults) -> Vec<Transition> {
        let is_absent = |id: &&TestId| !run.results.contains_key(id.text) && !run.passes(**id);
        let successors = self.successors(expected.iter().filter(is_absent).copied().collect(), run);
        let transition = |id: &TestId<'a>| match successors.get(id.text) {
            Some(transition) => *transition,
            None if !run.passes(*id) => self.loss(*id, run),
            None if self.base.outcome_of(id.text) == Some(TestOutcome::Passed) => Transition::StillPassing,
            None => Transition::Fixed,
        };
        expected.iter().map(transition).collect()
    }

    fn loss(&self, id: TestId<'a>, run: &TestResults) -> Transition {
        let is_defined = |definitions: &'a Definitions| definitions.of(id).next().is_some();
        match run.outcome_of(id.text).or(run.outcome_of(id.scope)) {
            Some(TestOutcome::Skipped) => Transition::Skipped,
            Some(TestOutcome::ExpectedFailure) => Transition::ExpectedToFail,
            Some(TestOutcome::Failed | TestOutcome::LoadFailed | TestOutcome::Retried) => Transition::Failing,
            None if is_defined(&self.comparison.before) && !is_defined(&self.comparison.after) => Transition::Removed,
            Some(TestOutcome::Passed | TestOutcome::NotRun) | None => Transition::NotRun,
        }
    }

    /// Pairs absent tests with new passing ones, the closest likeness first. Each new test serves once.
    fn successors(&self, absent: Vec<TestId<'a>>, run: &'a TestResults) -> HashMap<&'a str, Transition> {
        let (mut paired, mut taken) = (HashMap::new(), BTreeSet::new());
        for likeness in [Transition::Renamed, Transition::Rewritten] {
            if paired.len() == absent.len() {
                break;
            }
            let mut new_tests = BTreeMap::<_, Vec<_>>::new();
            for id in self.new_passes(run) {
                for key in self.keys(id, &self.comparison.after, likeness) {
                    new_tests.entry(key).or_default().push(id.text);
                }
            }
            let mut take_one = |key: &String| {
                while let Some(new_test) = new_tests.get_mut(key).and_then(Vec::pop) {
                    if taken.insert(new_test) {
                        return true;
                    }
                }
                false
            };
            for id in &absent {
                if !paired.contains_key(id.text)
                    && self.keys(*id, &self.comparison.before, likeness).iter().any(&mut take_one)
                {
                    paired.insert(id.text, likeness);
                }
            }
        }
        paired
    }

    /// Two tests are alike if they share one of these.
    fn keys(&self, id: TestId<'a>, definitions: &'a Definitions, likeness: Transition) -> Vec<String> {
        let case = if likeness == Transition::Renamed { id.case } else { "" };
        // A case that failed is owed exactly.
        let has_failed = self.base.outcome_of(id.text).is_some_and(TestOutcome::is_failure);
        let steady_case = if has_failed { case.into() } else { VOLATILE.replace_all(case, "\0") };
        let mut keys = Vec::new();
        for (_, test) in definitions.of(id) {
            keys.push(format!("{} {case}", test.body));
            keys.push(format!("{} {steady_case}", test.body));
        }
        // A file that did not change has no definitions to go by.
        if steady_case != case {
            keys.push(format!("{}{steady_case}", id.text.strip_suffix(id.case).unwrap_or(id.text)));
        }
        if likeness == Transition::Rewritten && !id.name.is_empty() {
            keys.push(id.name.into());
        }
        keys
    }
}
