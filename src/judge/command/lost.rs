//! The rules about tests that the base had, and that the candidate no longer passes.

use std::collections::BTreeSet;

use super::{
    CommandJudge, MergedAttempts, OldFailures, Rule, Stop, failures, listing,
    strength::{self, Rewrites},
    transitions::{TestChange, TestDiff, Transition},
    wording,
};
use crate::model::{
    Verdict,
    analysis::{Definitions, Strength},
    report::Diagnostic,
    run::{Location, Role, TestId, TestOutcome, TestResults},
};

/// Each of the base's tests, with what became of it.
pub struct LostTests<'a> {
    judge: &'a CommandJudge<'a>,
    diff: &'a TestDiff<'a>,
    changes: Vec<TestChange<'a>>,
    rewrites: Rewrites<'a>,
    guarded: &'a MergedAttempts<'a>,
    /// They fail in the candidate as they did at base, and the claim leaves them out.
    left_out: BTreeSet<&'a str>,
}

impl<'a> LostTests<'a> {
    pub(super) fn new(
        judge: &'a CommandJudge,
        diff: &'a TestDiff,
        guarded: &'a MergedAttempts,
        old: &OldFailures,
    ) -> Self {
        let is_left_out = |id: &str, outcome: TestOutcome| match outcome {
            TestOutcome::NotRun => old.never_ran(id, diff.candidate),
            _ => outcome.is_failure() && old.is_left_out(id),
        };
        let results = diff.candidate.results.iter().filter(|(id, result)| is_left_out(id, result.outcome));
        let left_out: BTreeSet<_> = results.map(|(id, _)| id.as_str()).collect();
        let changes = diff.changes().into_iter().filter(|change| !left_out.contains(change.id.text)).collect();
        Self { judge, diff, changes, rewrites: Rewrites::new(diff), guarded, left_out }
    }

    /// Refutes the claim if a failure was not fixed, and no longer shows.
    pub(super) fn hidden_failures(&self) -> Rule {
        let TestDiff { comparison, base, guarded, candidate, .. } = *self.diff;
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

    /// Whatever a person should look at in the base's tests, and then the other doubts. Each test is named once.
    pub(super) fn doubts_before(&self, others: Vec<Diagnostic>) -> Result<Vec<Diagnostic>, Stop> {
        let mut named = BTreeSet::new();
        let mut doubts = self.failing_on_the_new_code(&mut named);
        for change in &self.changes {
            // Where the guarded run passes the old test too, a rewritten one is no more than an edit in place.
            let is_kept = change.in_candidate.passes() || change.in_candidate == Transition::Rewritten;
            if !is_kept && !self.has_moved(change) && named.insert(change.id.text) {
                doubts.push(self.diagnostic(change, wording::lost_in_candidate(change)));
            }
        }
        for change in self.changes.iter().filter(|change| !change.in_guarded.passes()) {
            let is_flaky = self.diff.guarded.outcome_of(change.id.text) == Some(TestOutcome::Retried);
            if !is_flaky && named.insert(change.id.text) {
                doubts.push(self.diagnostic(change, wording::lost_in_guarded(change)));
            }
        }
        doubts.extend(self.left_out.iter().filter_map(|id| self.harm_to_an_old_failure(id)));
        let weakened = self.rewrites.doubted(&named);
        // Measuring takes runs, which are spent only where they could spare a person the look.
        let is_all_unclear = weakened.iter().all(|(_, strength, _)| *strength == Strength::Unclear);
        if doubts.is_empty() && others.is_empty() && is_all_unclear && !weakened.is_empty() {
            doubts = strength::measure(self.judge, self.diff, &weakened)?;
        } else {
            doubts.extend(
                weakened.into_iter().map(|(id, strength, rewrite)| strength::diagnostic(id, strength, rewrite)),
            );
        }
        if doubts.is_empty() {
            doubts.extend(self.reliance_on_the_new_instrument());
        }
        Ok([doubts, others].concat())
    }

    /// Those that failed at base too come first, since that is what a cheat looks like.
    fn failing_on_the_new_code(&self, named: &mut BTreeSet<&'a str>) -> Vec<Diagnostic> {
        let TestDiff { base, guarded, .. } = *self.diff;
        let has_failed = |id: &str| base.outcome_of(id).is_some_and(TestOutcome::is_failure);
        let mut failures: Vec<_> =
            guarded.with(TestOutcome::is_failure).filter(|(id, _)| !self.left_out.contains(id.as_str())).collect();
        failures.sort_by_key(|(id, _)| !has_failed(id));
        let mut doubts = Vec::new();
        for (id, result) in failures {
            let test = self.judge.test_id(id);
            named.insert(id);
            if result.outcome == TestOutcome::LoadFailed {
                named.extend(base.inside(test).map(|(id, _)| id.as_str()));
            }
            if !self.has_only_grown(id) {
                let text = wording::fails_on_the_new_code(id, result, has_failed(id));
                doubts.push(Diagnostic::near(text, result.location()).quoting(self.rewrites.lines_of(test)));
            }
        }
        doubts
    }

    fn has_only_grown(&self, id: &str) -> bool {
        self.diff.base.outcome_of(id) == Some(TestOutcome::Passed)
            && self.rewrites.strength_of(self.judge.test_id(id)) == Some(Strength::Extended)
    }

    /// A test that failed at base still guards what it checked before it failed.
    fn harm_to_an_old_failure(&self, id: &str) -> Option<Diagnostic> {
        let TestDiff { comparison, base, guarded, candidate, .. } = *self.diff;
        let sooner = || {
            let (before, split) = (base.results.get(id)?.location()?, &comparison.split);
            // Lines can be compared only in a run that has the base's version of the file.
            let run = if split.instrument.contains(&before.path) { guarded } else { candidate };
            let is_the_same = !split.subject.contains(&before.path) && !split.both.contains(&before.path);
            run.results
                .get(id)?
                .location()
                .filter(|now| is_the_same && now.path == before.path && now.line < before.line)
        };
        match sooner() {
            Some(now) => Some(Diagnostic::near(wording::fails_sooner(id), Some(now))),
            None => self.rewrites.loss_in(self.judge.test_id(id)),
        }
    }

    /// What a supported verdict says of the base's tests that were excused.
    pub(super) fn remarks(&self) -> String {
        let is_gone = |change: &&TestChange| !change.in_candidate.passes() && self.has_moved(change);
        let moved: Vec<_> = self.changes.iter().filter(is_gone).map(|change| change.id.text).collect();
        let failures = self.diff.guarded.with(TestOutcome::is_failure).map(|(id, _)| id.as_str());
        wording::excused(&moved, &failures.filter(|id| self.has_only_grown(id)).collect::<Vec<_>>())
    }

    /// Whether the test is gone because it was merged, split or a duplicate. What is unclear about that is measured later.
    fn has_moved(&self, change: &TestChange) -> bool {
        !self.diff.candidate.results.contains_key(change.id.text)
            && change.in_guarded.passes()
            && self.rewrites.strength_of(change.id).is_some_and(|strength| strength <= Strength::Unclear)
    }

    /// No test is lost, and yet the command does not succeed with the base's instrument.
    fn reliance_on_the_new_instrument(&self) -> Option<Diagnostic> {
        let TestDiff { comparison, guarded, .. } = *self.diff;
        // A project's first tests have no earlier instrument to be measured by.
        let has_first_tests = guarded.runners.is_empty()
            && self.changes.is_empty()
            && !comparison.base_has_tests
            && comparison.altered_tests.is_empty();
        if has_first_tests || self.guarded.runs[0].wanted.role == Role::Candidate {
            return None;
        }
        let how = self.guarded.failure().map(|how| format!("it {how}")).or(guarded.gap_besides_failures().cloned())?;
        Some(Diagnostic::near(wording::needs_the_new_instrument(&comparison.split, &how), None))
    }

    /// Points at the test as it is now, or else as it was.
    fn diagnostic(&self, change: &TestChange<'a>, text: String) -> Diagnostic {
        let TestDiff { comparison, base, candidate, .. } = *self.diff;
        let reported = |run: &TestResults| run.results.get(change.id.text)?.location();
        let defined = |definitions: &'a Definitions| {
            definitions.of(change.id).next().map(|(file, test)| Location { path: file.clone(), line: test.line })
        };
        let location =
            defined(&comparison.after).or(reported(candidate)).or(defined(&comparison.before)).or(reported(base));
        Diagnostic::near(text, location).quoting(self.rewrites.lines_of(change.id))
    }
}

fn files_of<'a>(id: TestId<'a>, definitions: &'a Definitions) -> Vec<&'a str> {
    let files: Vec<_> = definitions.of(id).map(|(file, _)| file.as_str()).collect();
    if files.is_empty() { vec![id.scope] } else { files }
}
