//! Failures that were there before the change, kept apart from those that it brings.

use super::{CommandJudge, MergedAttempts};
use crate::{
    model::{
        report::Failures,
        run::{TestOutcome, TestResults},
    },
    text::{abbreviated_list, counted},
};

/// Which of the candidate's failures are old, and which of those the claim leaves out.
pub struct OldFailures<'a> {
    judge: &'a CommandJudge<'a>,
    /// None if no base shows how the tests did before.
    base: Option<&'a TestResults>,
}

impl<'a> OldFailures<'a> {
    pub fn new(judge: &'a CommandJudge, base: Option<&'a MergedAttempts>, candidate: &'a MergedAttempts) -> Self {
        // A base that was asked for, and is the same tree, has the same results.
        let is_its_own_base = judge.context.changes.is_some_and(|changes| !changes.may_hide_the_work());
        let base = base.or(is_its_own_base.then_some(candidate)).map(|base| &*base.tests);
        Self { judge, base }
    }

    pub fn has_a_base(&self) -> bool {
        self.base.is_some()
    }

    pub fn failed_at_base(&self, id: &str) -> bool {
        self.base.and_then(|base| base.outcome_of(id)).is_some_and(TestOutcome::is_failure)
    }

    /// A known failure that passes at base has been mended, so it counts if it fails again.
    fn is_known(&self, id: &str) -> bool {
        self.judge.context.effective.known_failures.contains_key(id) && (self.base.is_none() || self.failed_at_base(id))
    }

    pub fn is_left_out(&self, id: &str) -> bool {
        self.is_known(id) || (self.judge.context.effective.no_regressions && self.failed_at_base(id))
    }

    /// A test that a crash keeps from running, as it did at base.
    pub fn never_ran(&self, id: &str, candidate: &TestResults) -> bool {
        candidate.counts.failed > 0 && self.base.and_then(|base| base.outcome_of(id)) == Some(TestOutcome::NotRun)
    }

    /// None if nothing fails, and nothing is listed as known.
    pub fn summary(&self, candidate: &TestResults) -> Option<Failures> {
        let mut failures = Failures::default();
        for (id, _) in candidate.with(TestOutcome::is_failure) {
            let list = match (self.is_known(id), self.failed_at_base(id)) {
                (true, _) => &mut failures.known,
                (false, true) => &mut failures.old,
                (false, false) => &mut failures.new,
            };
            list.push(id.clone());
        }
        let known = self.judge.context.effective.known_failures.keys();
        failures.known_but_passing = known.filter(|id| candidate.passes(self.judge.test_id(id))).cloned().collect();
        Some(failures).filter(|failures| *failures != Failures::default())
    }
}

/// What a supported verdict says of the failures that it leaves out.
pub fn sentences(failures: &Failures) -> String {
    let mut text = String::new();
    if !failures.old.is_empty() {
        text += &format!(
            " {} failed at base too: {}.",
            counted(failures.old.len(), "failing test"),
            abbreviated_list(&failures.old)
        );
    }
    if !failures.known.is_empty() {
        text += &format!(
            " The contract lists {}: {}.",
            counted(failures.known.len(), "known failure"),
            abbreviated_list(&failures.known)
        );
    }
    if !failures.known_but_passing.is_empty() {
        text += &format!(
            " Listed as known to fail, and now passing: {}. `reprove contract baseline` updates the list.",
            abbreviated_list(&failures.known_but_passing)
        );
    }
    text
}
