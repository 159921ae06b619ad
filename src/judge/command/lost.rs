//! The rules about tests that the base had, and that the candidate no longer passes.

use std::collections::BTreeSet;

use super::{
    CommandJudge, MergedAttempts, Rule, Stop, failures, listing, stop_if,
    transitions::{TestChange, TestDiff, Transition},
    wording,
};
use crate::model::{
    Verdict,
    analysis::{Comparison, Definitions},
    report::Diagnostic,
    run::{Location, Role, TestId, TestOutcome, TestResults},
};

/// Each of the base's tests, with what became of it.
pub struct LostTests<'a> {
    judge: &'a CommandJudge<'a>,
    diff: TestDiff<'a>,
    changes: Vec<TestChange<'a>>,
    guarded: &'a MergedAttempts<'a>,
}

impl<'a> LostTests<'a> {
    pub(super) fn new(
        judge: &'a CommandJudge,
        comparison: &'a Comparison,
        base: &'a MergedAttempts,
        guarded: &'a MergedAttempts,
        candidate: &'a MergedAttempts,
    ) -> Result<Self, Stop> {
        stop_if(base.unfinished("base's run, which shows what tests there were,"))?;
        stop_if(guarded.unfinished("run with the base's tests"))?;
        let diff = TestDiff {
            conventions: judge.context.conventions,
            comparison,
            base: &base.tests,
            guarded: &guarded.tests,
            candidate: &candidate.tests,
        };
        Ok(Self { judge, changes: diff.changes(), diff, guarded })
    }

    /// Refutes the claim if a failure was not fixed, and no longer shows.
    pub(super) fn hidden_failures(&self) -> Rule {
        let TestDiff { comparison, base, guarded, candidate, .. } = self.diff;
        let new_passes = self.diff.new_passes(candidate).filter(|id| !guarded.passes(*id));
        let files_with_new_tests: BTreeSet<_> = new_passes.flat_map(|id| files_of(id, &comparison.after)).collect();
        let mut explainer = failures::explainer(self.judge, None);
        let mut hidden = Vec::new();
        for change in self.changes.iter().filter(|change| !change.in_candidate.passes()) {
            let id = change.id.text;
            let (Some(before), Some(now)) = (base.results.get(id), guarded.results.get(id)) else { continue };
            let fails_alike =
                before.outcome.is_failure() && (before.outcome, &before.place) == (now.outcome, &now.place);
            let is_replaced = !candidate.results.contains_key(id)
                && files_of(change.id, &comparison.before).iter().any(|file| files_with_new_tests.contains(file));
            if fails_alike && !is_replaced && explainer.explain_test(id, now).is_none() {
                hidden.push(self.diagnostic(change, wording::lost_in_candidate(change)));
            }
        }
        if hidden.is_empty() {
            return Ok(());
        }
        Err(listing(Verdict::failure_hidden("The base's tests still fail. "), hidden).into())
    }

    /// Whatever else a person should look at before believing the green run. Each test is named once.
    pub(super) fn doubts(&self) -> Vec<Diagnostic> {
        let (mut named, mut doubts) = (BTreeSet::new(), Vec::new());
        for (id, result) in self.diff.guarded.with(TestOutcome::is_failure) {
            doubts.push(Diagnostic::near(wording::fails_on_the_new_code(id, result), result.location()));
            named.insert(id.as_str());
            if result.outcome == TestOutcome::LoadFailed {
                named.extend(self.diff.base.inside(self.judge.test_id(id)).map(|(id, _)| id.as_str()));
            }
        }
        for change in &self.changes {
            // Where the guarded run passes the old test too, a rewritten one is no more than an edit in place.
            let is_kept = change.in_candidate.passes() || change.in_candidate == Transition::Rewritten;
            if !is_kept && named.insert(change.id.text) {
                doubts.push(self.diagnostic(change, wording::lost_in_candidate(change)));
            }
        }
        for change in self.changes.iter().filter(|change| !change.in_guarded.passes()) {
            let is_flaky = self.diff.guarded.outcome_of(change.id.text) == Some(TestOutcome::Retried);
            if !is_flaky && named.insert(change.id.text) {
                doubts.push(self.diagnostic(change, wording::lost_in_guarded(change)));
            }
        }
        if doubts.is_empty() {
            doubts.extend(self.reliance_on_the_new_instrument());
        }
        doubts
    }

    /// No test is lost, and yet the command does not succeed with the base's instrument.
    fn reliance_on_the_new_instrument(&self) -> Option<Diagnostic> {
        let TestDiff { comparison, guarded, .. } = self.diff;
        // A project's first tests have no earlier instrument to be measured by.
        let has_first_tests = guarded.runners.is_empty()
            && self.changes.is_empty()
            && !comparison.base_has_tests
            && comparison.altered_tests.is_empty();
        if has_first_tests || self.guarded.runs[0].wanted.role == Role::Candidate {
            return None;
        }
        let how = self.guarded.failure().map(|how| format!("it {how}")).or(guarded.gap.clone())?;
        Some(Diagnostic::near(wording::needs_the_new_instrument(&comparison.split, &how), None))
    }

    /// Points at the test as it is now, or else as it was.
    fn diagnostic(&self, change: &TestChange<'a>, text: String) -> Diagnostic {
        let TestDiff { comparison, base, candidate, .. } = self.diff;
        let reported = |run: &TestResults| run.results.get(change.id.text)?.location();
        let defined = |definitions: &'a Definitions| {
            definitions.of(change.id).next().map(|(file, test)| Location { path: file.clone(), line: test.line })
        };
        let location =
            defined(&comparison.after).or(reported(candidate)).or(defined(&comparison.before)).or(reported(base));
        Diagnostic::near(text, location)
    }
}

fn files_of<'a>(id: TestId<'a>, definitions: &'a Definitions) -> Vec<&'a str> {
    let files: Vec<_> = definitions.of(id).map(|(file, _)| file.as_str()).collect();
    if files.is_empty() { vec![id.scope] } else { files }
}
