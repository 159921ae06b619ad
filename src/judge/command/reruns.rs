//! Before a change is blamed for a few failures, both trees are run again, to see whether those tests vary.

use std::collections::BTreeSet;

use super::{CommandJudge, MergedAttempts, Stop};
use crate::model::run::{Role, RunKey, TestOutcome, TestResults};

/// More failures than this are not chance.
const MAX_FAILURES: usize = 5;
/// A suite that is this quick gets two more attempts instead of one, and gets them for old failures too.
const QUICK_MS: u64 = 2000;

/// Those of the failing tests that pass in another attempt on the candidate, or that both pass and fail at base.
pub(super) fn varying<'a>(
    judge: &CommandJudge,
    failing: &[&'a str],
    candidate: &MergedAttempts,
    base: &MergedAttempts,
) -> Result<BTreeSet<&'a str>, Stop> {
    let is_quick = candidate.endings().all(|ending| ending.duration_ms < QUICK_MS);
    let is_old = |id: &&str| base.tests.outcome_of(id).is_some_and(TestOutcome::is_failure);
    let is_worth_it = judge.context.effective.repeat == 1
        && (1..=MAX_FAILURES).contains(&failing.len())
        && failing.iter().all(|id| candidate.tests.outcome_of(id) == Some(TestOutcome::Failed))
        && candidate.cut_off().is_none()
        && (is_quick || !failing.iter().all(is_old));
    let mut varying = BTreeSet::new();
    for number in (2..=2 + usize::from(is_quick)).filter(|_| is_worth_it) {
        let at_base = failing.iter().any(|id| base.tests.results.contains_key(*id)).then_some(Role::Base);
        let wanted: Vec<_> = [Role::Candidate].into_iter().chain(at_base).map(|role| RunKey { role, number }).collect();
        let missing: Vec<_> = wanted.iter().copied().filter(|key| judge.find(*key).is_none()).collect();
        if !missing.is_empty() {
            return Err(Stop::Needs(missing));
        }
        for run in wanted.iter().filter_map(|key| judge.find(*key)) {
            let first = if run.wanted.role == Role::Base { &base.tests } else { &candidate.tests };
            varying.extend(failing.iter().filter(|id| differs(id, first, &run.tests)));
        }
        if varying.len() == failing.len() {
            break;
        }
    }
    Ok(varying)
}

/// An attempt that did not get as far as the test says nothing about it.
fn differs(id: &str, one: &TestResults, other: &TestResults) -> bool {
    let outcomes = [one, other].map(|run| run.outcome_of(id));
    outcomes.contains(&Some(TestOutcome::Passed)) && outcomes.contains(&Some(TestOutcome::Failed))
}
