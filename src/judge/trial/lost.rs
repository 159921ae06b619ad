//! What became of the base's tests.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{Rule, Stop, Trial, View, failures, unless, unless_caught};
use crate::{
    claim::{Finding, Reason},
    judge::{Caught, Role},
    runners::{TestId, TestOutcome, TestResults},
    study::Comparison,
    text::{first_characters, pattern},
};

/// A date, time, address or UUID in a parameter may be made anew in each run.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\d\d:\d\d:\d\d(\.\d+)?|\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|0x[0-9a-f]{8,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    )
});

pub struct Sides<'a> {
    trial: &'a Trial<'a>,
    comparison: &'a Comparison,
    base: &'a View<'a>,
    guarded: &'a View<'a>,
    candidate: &'a View<'a>,
    /// The tests that must still pass.
    expected: Vec<&'a String>,
}

/// How alike two tests must be for one to be the other under a new id.
#[derive(Clone, Copy, PartialEq)]
enum Alike {
    BodyAndCase,
    /// Enough where the guarded run passes the old test too: then it is no more than an edit in place.
    BodyOrName,
}

impl<'a> Sides<'a> {
    pub(super) fn new(
        trial: &'a Trial,
        comparison: &'a Comparison,
        base: &'a View,
        guarded: &'a View,
        candidate: &'a View,
    ) -> Result<Self, Stop> {
        unless(base.unfinished("base's run, which shows what tests there were,"))?;
        unless(guarded.unfinished("run with the base's tests"))?;
        // A base that crashed or did not compile names only some of its tests. The guarded run names the rest.
        let is_set_aside = |outcome| matches!(outcome, TestOutcome::Skipped | TestOutcome::ExpectedFailure);
        let is_expected = |id: &&String| match (base.tests.outcome_of(id), guarded.tests.outcome_of(id)) {
            (None | Some(TestOutcome::NotRun), Some(outcome)) => !is_set_aside(outcome),
            (outcome, _) => outcome.is_some_and(|outcome| !is_set_aside(outcome)),
        };
        let only_guarded = guarded.tests.with(|outcome| outcome == TestOutcome::Passed).map(|(id, _)| id);
        let only_guarded = only_guarded.filter(|id| !base.tests.results.contains_key(*id));
        let expected = base.tests.results.keys().chain(only_guarded).filter(is_expected).collect();
        Ok(Self { trial, comparison, base, guarded, candidate, expected })
    }

    fn new_passes(&self, run: &'a TestResults) -> impl Iterator<Item = &'a String> {
        let passes = run.with(|outcome| outcome == TestOutcome::Passed).map(|(id, _)| id);
        passes.filter(|id| !self.base.tests.results.contains_key(*id))
    }

    /// The expected tests that this run does not pass, under their own id or a twin's. Each twin serves once.
    fn not_passed_in(&self, run: &'a TestResults, loosest: Alike) -> Vec<&'a String> {
        let mut lost: Vec<_> = self.expected.iter().copied().filter(|id| !run.passes(id)).collect();
        let mut taken = BTreeSet::new();
        for alike in [Alike::BodyAndCase, Alike::BodyOrName]
            .into_iter()
            .filter(|alike| *alike == Alike::BodyAndCase || *alike == loosest)
        {
            let keys = |id: &str, definitions: &crate::study::Definitions| {
                let parsed = TestId::parse(id);
                let case = if alike == Alike::BodyAndCase { parsed.case } else { "" };
                // A case that failed is owed exactly.
                let has_failed = self.base.tests.outcome_of(id).is_some_and(TestOutcome::is_failure);
                let cases = [case.into(), if has_failed { case.into() } else { VOLATILE.replace_all(case, "\0") }];
                let bodies = definitions
                    .of(id)
                    .flat_map(|(_, test)| cases.each_ref().map(|case| format!("{} {case}", test.body)));
                // A file that did not change has no definitions to go by.
                let itself = format!("{}{}", id.strip_suffix(parsed.case).unwrap_or(id), cases[1]);
                bodies
                    .chain((cases[0] != cases[1]).then_some(itself))
                    .chain((alike == Alike::BodyOrName && !parsed.name.is_empty()).then(|| parsed.name.into()))
                    .collect::<Vec<_>>()
            };
            let mut twins = BTreeMap::<_, Vec<_>>::new();
            for id in self.new_passes(run).filter(|_| !lost.is_empty()) {
                keys(id, &self.comparison.after).into_iter().for_each(|key| twins.entry(key).or_default().push(id));
            }
            lost.retain(|id| {
                let mut has_twin = |key: &String| {
                    twins
                        .get_mut(key)
                        .is_some_and(|ids| std::iter::from_fn(|| ids.pop()).any(|twin| taken.insert(twin)))
                };
                run.results.contains_key(*id) || !keys(id, &self.comparison.before).iter().any(&mut has_twin)
            });
        }
        lost
    }

    /// Failures that the candidate did not fix, and no longer shows.
    pub(super) fn hidden_failures(&self) -> Rule {
        let files_of = |id: &'a String, definitions: &'a crate::study::Definitions| {
            let files: Vec<_> = definitions.of(id).map(|(file, _)| file.as_str()).collect();
            if files.is_empty() { vec![TestId::parse(id).scope] } else { files }
        };
        let new_passes = self.new_passes(&self.candidate.tests).filter(|id| !self.guarded.tests.passes(id));
        let gained: BTreeSet<_> = new_passes.flat_map(|id| files_of(id, &self.comparison.after)).collect();
        let mut explainer = failures::explainer(self.trial, None);
        let is_hidden = |id: &&'a String| {
            let Some((before, now)) = self.base.tests.results.get(*id).zip(self.guarded.tests.results.get(*id)) else {
                return false;
            };
            let is_replaced = !self.candidate.tests.results.contains_key(*id)
                && files_of(id, &self.comparison.before).iter().any(|file| gained.contains(file));
            before.outcome.is_failure()
                && (before.outcome, &before.place) == (now.outcome, &now.place)
                && !is_replaced
                && explainer.explain_test(id, now).is_none()
        };
        let hidden = self.not_passed_in(&self.candidate.tests, Alike::BodyAndCase).into_iter().filter(is_hidden);
        let caught = hidden.map(|id| self.caught(id, format!("{id} failed at base and is now {}", self.fate(id))));
        unless_caught(Reason::FailureHidden, "The base's tests still fail. ", caught.collect())
    }

    /// Whatever else a person should look at before believing the green run.
    pub(super) fn doubts(&self) -> Vec<Caught> {
        let (guarded, mut named, mut doubts) = (&self.guarded.tests, BTreeSet::new(), Vec::new());
        for (id, result) in guarded.with(TestOutcome::is_failure) {
            let how = if result.outcome == TestOutcome::LoadFailed { "cannot be loaded" } else { "fails" };
            let why = first_characters(result.message.lines().next().unwrap_or("no message"), 120);
            doubts.push(Caught::near(format!("The base's version of {id} {how} on the new code ({why})"), &result.at));
            named.insert(id);
            named.extend(
                self.base.tests.inside(id).filter(|_| result.outcome == TestOutcome::LoadFailed).map(|(id, _)| id),
            );
        }
        let was = |id: &str| match self.base.tests.outcome_of(id) {
            Some(outcome) if outcome.is_failure() => "failed at base",
            Some(TestOutcome::Passed) => "passed at base",
            _ => "is one of the base's tests",
        };
        for id in self.not_passed_in(&self.candidate.tests, Alike::BodyOrName).into_iter().filter(|id| named.insert(id))
        {
            doubts.push(self.caught(id, format!("{id} {} and is now {}", was(id), self.fate(id))));
        }
        let unpassed = self.not_passed_in(guarded, Alike::BodyAndCase).into_iter();
        for id in unpassed.filter(|id| guarded.outcome_of(id) != Some(TestOutcome::Retried) && named.insert(id)) {
            doubts.push(
                self.caught(id, format!("{id} {}, and the base's version does not run on the new code", was(id))),
            );
        }
        if doubts.is_empty() && self.guarded.runs[0].wanted.role != Role::Candidate {
            // A project's first tests have no earlier instrument to be measured by.
            let is_excused = guarded.runners.is_empty()
                && self.expected.is_empty()
                && !self.comparison.base_has_tests
                && self.comparison.altered_tests.is_empty();
            let failure =
                self.guarded.failure().map(|how| format!("it {how}")).or(guarded.gap.clone()).filter(|_| !is_excused);
            let changed =
                crate::text::some_of(self.comparison.split.instrument.iter().chain(&self.comparison.split.both));
            doubts.extend(
                failure.map(|how| {
                    Caught::near(format!("The command needs the change to {changed}: without it {how}"), "")
                }),
            );
        }
        doubts
    }

    pub(super) fn unsteady(&self) -> Option<Finding> {
        self.guarded.flakiness()
    }

    fn fate(&self, id: &str) -> &'static str {
        let tests = &self.candidate.tests;
        match tests.outcome_of(id).or(tests.outcome_of(TestId::parse(id).scope)) {
            Some(TestOutcome::Skipped) => "skipped",
            Some(TestOutcome::ExpectedFailure) => "marked as expected to fail",
            None if self.comparison.before.of(id).next().is_some() && self.comparison.after.of(id).next().is_none() => {
                "gone"
            }
            _ => "not run",
        }
    }

    fn caught(&self, id: &str, text: String) -> Caught {
        let reported =
            |run: &View| run.tests.results.get(id).map(|result| result.at.clone()).filter(|at| !at.is_empty());
        let defined = |definitions: &crate::study::Definitions| {
            definitions.of(id).next().map(|(file, test)| format!("{file}:{}", test.line))
        };
        let at = defined(&self.comparison.after)
            .or(reported(self.candidate))
            .or(defined(&self.comparison.before))
            .or(reported(self.base));
        Caught::near(text, &at.unwrap_or_default())
    }
}
