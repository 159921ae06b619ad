//! Tests that still pass, and check less than they did.

use std::collections::{BTreeSet, HashMap};

use super::{CommandJudge, Stop, transitions::TestDiff, wording};
use crate::model::{
    analysis::{Rewrite, Strength, TestRef},
    report::{Diagnostic, Quote},
    run::{Role, Run, RunKey, TestId, TestOutcome, TestResults},
};

/// The rewrites of one change, with what the runs say of the tests on both sides of each.
pub struct Rewrites<'a> {
    diff: &'a TestDiff<'a>,
    by_name: HashMap<&'a str, Vec<&'a Rewrite>>,
    passes: ByName<'a>,
    /// The candidate's tests that are skipped or expected to fail, and that the base's run does not name.
    newly_set_aside: ByName<'a>,
}

/// Some tests of one run.
struct ByName<'a>(HashMap<&'a str, Vec<TestId<'a>>>);

impl<'a> ByName<'a> {
    fn passes(diff: &TestDiff<'a>, run: &'a TestResults) -> Self {
        Self::of(diff, run.with(|outcome| outcome == TestOutcome::Passed).map(|(id, _)| id.as_str()))
    }

    fn of(diff: &TestDiff<'a>, ids: impl Iterator<Item = &'a str>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for id in ids {
            let id = diff.conventions.test_id(id);
            for name in names_of(id) {
                by_name.entry(name).or_default().push(id);
            }
        }
        Self(by_name)
    }

    fn first(&self, test: &TestRef) -> Option<TestId<'a>> {
        self.0.get(test.name.as_str())?.iter().copied().find(|id| test.is(*id))
    }
}

/// The names under which the source may have this test. The empty one stands for its file.
fn names_of(id: TestId<'_>) -> BTreeSet<&str> {
    ["", id.name, id.text.rsplit("::").next().unwrap_or_default()].into()
}

impl<'a> Rewrites<'a> {
    pub fn new(diff: &'a TestDiff<'a>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for rewrite in &diff.comparison.rewrites {
            by_name.entry(rewrite.test.name.as_str()).or_default().push(rewrite);
        }
        let set_aside =
            diff.candidate.with(|outcome| matches!(outcome, TestOutcome::Skipped | TestOutcome::ExpectedFailure));
        let set_aside = set_aside.map(|(id, _)| id.as_str()).filter(|id| !diff.base.results.contains_key(*id));
        Self {
            diff,
            by_name,
            passes: ByName::passes(diff, diff.candidate),
            newly_set_aside: ByName::of(diff, set_aside),
        }
    }

    /// Those of this test, or else those of tests in its file whose titles the source does not show.
    fn of(&self, id: TestId) -> Vec<&'a Rewrite> {
        let is_its = |rewrite: &&Rewrite| rewrite.test.is(id) && id.text.contains(&rewrite.test.class);
        let found = names_of(id).into_iter().flat_map(|name| self.by_name.get(name)).flatten().copied().filter(is_its);
        let (untitled, named): (Vec<_>, Vec<_>) = found.partition(|rewrite| rewrite.test.name.is_empty());
        let is_defined = || self.diff.comparison.before.of(id).any(|(_, test)| test.is_always_run);
        if named.is_empty() && !is_defined() { untitled } else { named }
    }

    /// The worst that became of this test's assertions, if the change touches them and they are now in tests that pass.
    pub fn strength_of(&self, id: TestId) -> Option<Strength> {
        self.of(id).into_iter().map(|rewrite| self.strength(rewrite)).max()
    }

    /// For a test that fails on both sides, and so has no pass to go by.
    pub fn loss_in(&self, id: TestId) -> Option<Diagnostic> {
        let worst = self.of(id).into_iter().max_by_key(|rewrite| rewrite.strength)?;
        (worst.strength > Strength::Unclear).then(|| diagnostic(id, worst.strength, worst))
    }

    pub fn lines_of(&self, id: TestId) -> Vec<Quote> {
        self.of(id)
            .into_iter()
            .max_by_key(|rewrite| rewrite.strength)
            .map(|worst| worst.lines.clone())
            .unwrap_or_default()
    }

    fn strength(&self, rewrite: &Rewrite) -> Strength {
        // Which of a test's cases holds an assertion is not known, so none may be set aside.
        let has_passed = |test: &TestRef| {
            self.passes.first(test).is_some() && (test.name.is_empty() || self.newly_set_aside.first(test).is_none())
        };
        if rewrite.successors.iter().all(has_passed) {
            rewrite.strength
        } else {
            rewrite.strength.max(Strength::Disarmed)
        }
    }

    /// Each rewrite that may have cost something, with its test's id. A test that the command does not select has none.
    pub fn doubted(&self, named: &BTreeSet<&'a str>) -> Vec<(TestId<'a>, Strength, &'a Rewrite)> {
        let ran = ByName::passes(self.diff, self.diff.guarded);
        let named = ByName::of(self.diff, named.iter().copied());
        let each = self.diff.comparison.rewrites.iter().filter_map(|rewrite| {
            let tests = || {
                ran.0.get(rewrite.test.name.as_str()).into_iter().flatten().copied().filter(|id| rewrite.test.is(*id))
            };
            // A class elsewhere may inherit the test, or may only have one of the same name.
            let id =
                tests().min_by_key(|id| (!id.may_be_in(&rewrite.test.file), !id.text.contains(&rewrite.test.class)))?;
            Some((id, self.strength(rewrite), rewrite)).filter(|_| named.first(&rewrite.test).is_none())
        });
        each.filter(|(_, strength, _)| *strength > Strength::Tightened).collect()
    }
}

pub fn diagnostic(id: TestId, strength: Strength, rewrite: &Rewrite) -> Diagnostic {
    let (path, line) =
        rewrite.lines.last().map_or((&rewrite.test.file, rewrite.test.line), |last| (&last.path, last.line));
    let name = if rewrite.test.name.is_empty() { id.scope } else { id.text.strip_suffix(id.case).unwrap_or(id.text) };
    Diagnostic::at(wording::weakened(name, strength), path, line).quoting(rewrite.lines.clone())
}

/// Settles what the source leaves unclear, by breaking the code and seeing which version of the tests notices.
///
/// There is no doubt left only if each of those tests noticed some break at base, and nothing that was noticed is now missed.
pub(super) fn measure(
    judge: &CommandJudge,
    diff: &TestDiff,
    unclear: &[(TestId, Strength, &Rewrite)],
) -> Result<Vec<Diagnostic>, Stop> {
    let (mut waiting, mut measured) = (Vec::new(), BTreeSet::new());
    for (number, probe) in (1..).zip(&diff.comparison.probes) {
        let [old, new] = [Role::GuardedProbe, Role::CandidateProbe].map(|role| RunKey { role, number });
        let Some(old) = judge.find(old) else {
            waiting.push(old);
            continue;
        };
        let noticed = failures(old, diff.guarded)?.unwrap_or_default();
        let by_the_doubted = |id: &&&str| unclear.iter().any(|(.., rewrite)| rewrite.test.is(judge.test_id(id)));
        let noticed: Vec<_> = noticed.iter().filter(by_the_doubted).collect();
        if noticed.is_empty() {
            continue;
        }
        let Some(new) = judge.find(new) else {
            waiting.push(new);
            continue;
        };
        let Some(still_noticed) = failures(new, diff.candidate)? else { continue };
        for (id, _, rewrite) in
            unclear.iter().filter(|(.., own)| noticed.iter().any(|id| own.test.is(judge.test_id(id))))
        {
            measured.insert(&rewrite.test);
            let heirs = || rewrite.successors.iter().chain([&rewrite.test]);
            // A break after the ones that are still running may be shown, so the order decides and not the timing.
            if waiting.is_empty() && !still_noticed.iter().any(|id| heirs().any(|test| test.is(judge.test_id(id)))) {
                let mutant = &probe.mutant;
                let doubt = Diagnostic::at(
                    wording::misses_a_break(id.text, &mutant.change),
                    &mutant.path,
                    mutant.mutation.line,
                );
                return Ok(vec![doubt.quoting(rewrite.lines.clone())]);
            }
        }
    }
    if !waiting.is_empty() {
        return Err(Stop::Needs(waiting));
    }
    let unsettled = unclear.iter().filter(|(.., rewrite)| !measured.contains(&rewrite.test));
    Ok(unsettled.map(|(id, strength, rewrite)| diagnostic(*id, *strength, rewrite)).collect())
}

/// The tests that fail only with the break. None if the break kept the run from showing that.
fn failures<'a>(run: &'a Run, unbroken: &TestResults) -> Result<Option<Vec<&'a str>>, Stop> {
    let ending = run.attempt.as_ref().map_err(|aborted| aborted.error.clone())?.outcome.ending();
    let is_whole = ending.is_some_and(|ending| !ending.timed_out && !ending.output_exceeded && ending.oom_kills == 0)
        && run.tests.counts.not_run == 0
        && run.tests.counts.failed == run.tests.with(TestOutcome::is_failure).count();
    let failed = run.tests.with(|outcome| outcome == TestOutcome::Failed).map(|(id, _)| id.as_str());
    Ok(is_whole.then(|| failed.filter(|id| unbroken.outcome_of(id) == Some(TestOutcome::Passed)).collect()))
}
