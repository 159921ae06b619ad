//! Splits one run over several sandboxes, and joins the parts only if they are exactly the whole.

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio_util::sync::CancellationToken;

use super::{runs::Attempt, scheduler::Slot};
use crate::model::run::{Executed, ExitInfo, Outcome, Sharding, TestOutcome, TestResults};

pub const CANNOT_BE_SPLIT: &str = "only pytest without xdist, and unittest, can be split";
pub const DID_NOT_PASS: &str = "a shard did not pass";
const ASK_EVERY: Duration = Duration::from_millis(50);

/// Each part has a slot: the run's own, or one that nobody else wants. The first part that is no share of a passing
/// run is the error, and `stop` then ends the others.
pub async fn run_all<F: Future<Output = Attempt>>(
    count: usize,
    slot: &Slot,
    stop: &CancellationToken,
    run: impl Fn(usize) -> F,
) -> Result<Vec<Attempt>, Box<Attempt>> {
    let (mut running, mut spare_slots, mut ended) = (FuturesUnordered::new(), Vec::new(), Vec::new());
    let mut waiting = (0..count).peekable();
    while ended.len() < count {
        if waiting.peek().is_some() && running.len() > spare_slots.len() {
            spare_slots.extend(slot.another());
        }
        if let Some(index) = waiting.next_if(|_| running.len() <= spare_slots.len()) {
            let part = run(index);
            running.push(async move { (index, part.await) });
        } else if let Ok(Some((index, part))) = tokio::time::timeout(ASK_EVERY, running.next()).await {
            let exits_zero = ending_of(&part).is_some_and(|ending| ending.exit_code == Some(0) && ending.is_plain());
            if !exits_zero || part.tests.shares.is_empty() {
                stop.cancel();
                running.count().await;
                return Err(part.into());
            }
            ended.push((index, part));
            spare_slots.pop();
        }
    }
    ended.sort_by_key(|(index, _)| *index);
    Ok(ended.into_iter().map(|(_, attempt)| attempt).collect())
}

/// The parts as one run, or why the command has to be run whole.
pub fn join(parts: Vec<Attempt>, may_fail: impl Fn(&str) -> bool) -> Result<Attempt, &'static str> {
    let all: Vec<_> = parts.iter().map(|part| &part.tests).collect();
    if !all.iter().flat_map(|tests| tests.with(TestOutcome::is_failure)).all(|(id, _)| may_fail(id)) {
        return Err(DID_NOT_PASS);
    } else if !all.iter().all(|tests| tests.can_fail() && tests.gap_besides_failures().is_none()) {
        return Err("a shard did not show that it can fail, or did not report to its end");
    } else if !cover_each_test_once(&all) {
        return Err("the shards did not have each test exactly once");
    }
    let sizes = all.iter().map(|tests| size_of_shares(tests)).collect();
    let mut whole = parts.into_iter().reduce(add).ok_or("there was no shard")?;
    whole.tests.counts = Default::default();
    whole.tests.results.values().for_each(|result| whole.tests.counts.add(result.outcome));
    whole.tests.sharding = Some(Sharding::Split(sizes));
    Ok(whole)
}

fn size_of_shares(tests: &TestResults) -> usize {
    tests.shares.iter().fold(0, |sum: usize, share| sum.saturating_add(share.end.saturating_sub(share.start)))
}

fn ending_of(part: &Attempt) -> Option<&ExitInfo> {
    part.executed.as_ref().ok()?.outcome.ending()
}

/// In each of the command's sessions, every shard found the same tests, and their shares meet end to end.
fn cover_each_test_once(all: &[&TestResults]) -> bool {
    let sessions = all[0].shares.len();
    let meet = |session: usize| {
        let (first, mut shares) = (&all[0].shares[session], all.iter().map(|tests| &tests.shares[session]));
        let end = shares.try_fold(0, |next, share| {
            (share.start == next && share.start <= share.end && share.digest == first.digest).then_some(share.end)
        });
        end == Some(first.total)
    };
    // Each shard reports a file that is skipped whole or does not load, since each collects everything.
    let is_a_tests = |outcome| !matches!(outcome, TestOutcome::Skipped | TestOutcome::LoadFailed);
    let mut seen = std::collections::HashSet::new();
    sessions > 0
        && all.iter().all(|tests| tests.shares.len() == sessions && tests.counts.not_run == 0)
        && all.iter().all(|tests| tests.results.len() >= size_of_shares(tests))
        && (0..sessions).all(meet)
        && all.iter().flat_map(|tests| tests.with(is_a_tests)).all(|(id, _)| seen.insert(id))
}

fn add(mut whole: Attempt, part: Attempt) -> Attempt {
    if let (Ok(Executed { outcome: Outcome::Ended { ending, stdout, stderr, .. }, .. }), Ok(more)) =
        (&mut whole.executed, part.executed)
        && let Outcome::Ended { ending: its, stdout: its_stdout, stderr: its_stderr, .. } = more.outcome
    {
        ending.duration_ms = ending.duration_ms.max(its.duration_ms);
        ending.stdout_bytes += its.stdout_bytes;
        ending.stderr_bytes += its.stderr_bytes;
        stdout.extend(its_stdout);
        stderr.extend(its_stderr);
    }
    let (tests, more) = (&mut whole.tests, part.tests);
    tests.gap = tests.gap.take().or(more.gap);
    tests.shadowing.extend(more.shadowing);
    for (runner, planted) in more.planted {
        tests.planted.entry(runner).or_default().failed += planted.failed;
    }
    for (all, own) in [(&mut tests.runners, more.runners), (&mut tests.runners_with_passes, more.runners_with_passes)] {
        all.extend(own);
        all.sort();
        all.dedup();
    }
    for (id, result) in more.results {
        if tests.outcome_of(&id).is_none_or(|earlier| earlier < result.outcome) {
            tests.results.insert(id, result);
        }
    }
    whole.durations.extend(part.durations);
    whole
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::Share;

    fn shard(start: usize, end: usize, digest: &str, passes: &[&str]) -> TestResults {
        TestResults {
            shares: vec![Share { start, end, total: 3, digest: digest.into() }],
            results: passes.iter().map(|id| ((*id).into(), TestOutcome::Passed.into())).collect(),
            ..TestResults::default()
        }
    }

    #[test]
    fn shards_are_the_whole_only_with_no_gap_no_overlap_and_one_list_of_tests() {
        let first = shard(0, 1, "same", &["a"]);
        let covers = |second| cover_each_test_once(&[&first, &second]);
        assert!(covers(shard(1, 3, "same", &["b", "c"])));
        for other in [
            shard(2, 3, "same", &["c"]),
            shard(1, 2, "same", &["b"]),
            shard(0, 3, "same", &["b", "c"]),
            shard(1, 3, "other", &["b", "c"]),
            shard(1, 3, "same", &["a", "c"]),
            shard(1, 3, "same", &["b"]),
            TestResults::default(),
        ] {
            assert!(!covers(other));
        }
    }
}
