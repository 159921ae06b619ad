//! Whether a bundle's parts agree with each other, and its verdict follows from its observations.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bundle, damaged, events, replay::replay, require};
use crate::{
    judge::Changes,
    model::Error,
    text::{abbreviated_list, sha256_hex},
    trace::Digests,
};

impl Bundle {
    pub fn check(&self) -> Result<(), Error> {
        let Bundle { report, record, trace, .. } = self;
        require(report.adds_up(), "its verdict is not what its results add up to")?;
        require(!self.not_proven.is_empty(), "it does not say what is not proven")?;
        require(Digests::of(&trace.events) == trace.digests, "its trace has another digest, chain or length")?;
        let checked = events::BUILT_IN.check(&trace.events).map_err(damaged)?;
        require(checked.failed == 0, &format!("its trace breaks {}", abbreviated_list(checked.broken())))?;
        is_about_one_thing(self)?;
        has_its_logs(self)?;

        let is_sealed = record.is_an_evaluation && record.held_out.is_some();
        require(!report.head.ok || record.grounds.is_some() || is_sealed, "it has no observations to judge")?;
        let replayed = replay(report, record)?;
        if record.other_judge().is_some() {
            return require(events::ends_with_the_verdict(&trace.events, report), "its trace has another verdict");
        }
        if let Some((again, result)) =
            replayed.iter().zip(&report.results).find(|(again, result)| !again.agrees_with(result))
        {
            let given = again
                .judgement
                .as_ref()
                .map_or("no verdict".into(), |judgement| judgement.verdict().code().to_string());
            return Err(damaged(format!(
                "it says {} of {:?}, and its observations give {given}",
                result.reason_code, result.claim_id
            )));
        }
        let again = events::trace(report, record, &replayed);
        require(
            (&again.events, again.reproduced, trace.invariants.failed) == (&trace.events, trace.reproduced, 0),
            "its trace is not that of its observations",
        )
    }
}

fn is_about_one_thing(Bundle { report, record, .. }: &Bundle) -> Result<(), Error> {
    for (summary, identity) in [(&report.base, &record.base), (&report.candidate, &record.candidate)] {
        let is_the_same = |digest| summary.as_ref().is_some_and(|summary| summary.digest == digest);
        let agrees =
            identity.as_ref().map_or(summary.is_none() || !report.head.ok, |own| is_the_same(own.digest.clone()));
        require(agrees, "its report and its record are about different trees")?;
    }
    require(!report.head.ok || record.candidate.is_some(), "it is about no tree")?;
    let Some(grounds) = &record.grounds else { return Ok(()) };
    let policy = report.policy.as_ref().map(|policy| (&policy.name, &policy.sha256, policy.limits));
    let effective = &grounds.effective;
    require(policy == Some((&effective.policy, &effective.policy_sha256, effective.limits)), "it names two policies")?;
    let has_a_base = [grounds.base_paths.is_some(), grounds.changes.is_some()] == [record.base.is_some(); 2];
    let changes = grounds.changes.iter().flat_map(Changes::paths).count();
    require(has_a_base && changes == report.changed_files.len(), "it has two lists of changes")?;
    require(report.image.is_some() || report.runs().all(|run| run.execution.is_none()), "it names no image")
}

fn has_its_logs(bundle: &Bundle) -> Result<(), Error> {
    let mut expected: BTreeMap<_, _> = bundle.report.outputs().map(|output| (&output.log, &output.sha256)).collect();
    for log in &bundle.logs {
        let digest = sha256_hex(log.content().map_err(damaged)?);
        require(expected.remove(&log.name) == Some(&digest), "a log is not the one that its run wrote")?;
    }
    require(expected.into_keys().eq(bundle.logs_left_out.iter().collect::<BTreeSet<_>>()), "a log is missing")
}
