//! Evarness's `p2` bundles. Its own verifier passes one that failed, is pending or has no events, and this does not.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value;

use super::{Demands, PublicKey, Verified, damaged, require};
use crate::{
    model::{Error, Verdict},
    text::{abbreviated_list, counted},
    trace::{Checked, Digests, Event, canonical_json},
};

/// An Evarness bundle, as its file has it.
#[derive(Deserialize)]
pub struct Proof {
    #[serde(skip)]
    pub signer: Option<PublicKey>,
    subject: Subject,
    scenarios: Vec<Scenario>,
    verdict: Summary,
    not_proven: Vec<String>,
}

#[derive(Deserialize)]
struct Subject {
    invariants_declared: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Scenario {
    status: String,
    #[serde(flatten)]
    digests: Digests,
    reproduced: Option<bool>,
    invariants: Option<Checked>,
    events: Option<Vec<Event>>,
}

#[derive(PartialEq, Deserialize)]
struct Summary {
    scenarios: usize,
    invariants_pass: Option<bool>,
    reproduced: Option<bool>,
    ok: Option<bool>,
}

#[derive(Deserialize)]
struct Attestation {
    algorithm: String,
    public_key: PublicKey,
    signature: String,
}

pub fn open(text: &str) -> Result<Proof, Error> {
    let mut document: Value = serde_json::from_str(text).map_err(damaged)?;
    if document["proof_version"] != "p2" {
        return Err(Error::bad_input("Of Evarness's bundles, only `p2` can be verified. Prove it again."));
    }
    let attestation = document.as_object_mut().and_then(|fields| fields.remove("attestation"));
    let attestation = Option::<Attestation>::deserialize(attestation.unwrap_or_default()).map_err(damaged)?;
    if let Some(Attestation { algorithm, public_key, signature }) = &attestation {
        let signature = BASE64_STANDARD.decode(signature).map_err(damaged)?;
        let is_signed =
            algorithm == "ed25519" && public_key.has_signed(canonical_json(&document).as_bytes(), &signature);
        require(is_signed, "its signature does not match")?;
    }
    Ok(Proof { signer: attestation.map(|own| own.public_key), ..Proof::deserialize(document).map_err(damaged)? })
}

impl Proof {
    pub fn verify(&self, demands: &Demands) -> Result<Verified, Error> {
        let (declared, scenarios) = (&self.subject.invariants_declared, &self.scenarios);
        for scenario in scenarios.iter() {
            scenario.check(declared)?;
        }
        let checked = || scenarios.iter().flat_map(|scenario| &scenario.invariants);
        let invariants_pass = checked().map(|checked| checked.failed == 0).min();
        let reproduced = scenarios.iter().filter_map(|scenario| scenario.reproduced).min();
        let has_failed = declared.is_empty() || [invariants_pass, reproduced].contains(&Some(false));
        let ok = if has_failed { Some(false) } else { (!scenarios.iter().any(Scenario::is_paused)).then_some(true) };
        let follows = self.verdict == Summary { scenarios: scenarios.len(), invariants_pass, reproduced, ok };
        require(follows, "its verdict is not what its scenarios add up to")?;

        let finished = scenarios.iter().filter(|scenario| !scenario.is_paused());
        let broken = finished.flat_map(|scenario| &scenario.events).find_map(|events| demands.broken_in(events));
        let verdict = if invariants_pass == Some(false) {
            Verdict::invariant_broken(format!(
                "It records a break of {}.",
                abbreviated_list(checked().flat_map(Checked::broken))
            ))
        } else if let Some(broken) = broken {
            broken
        } else if reproduced == Some(false) {
            Verdict::invariant_broken("It records that a scenario did not reproduce.")
        } else if declared.is_empty() || scenarios.is_empty() {
            Verdict::not_run("It has no invariants or no scenarios, so it shows nothing.")
        } else if ok.is_none() {
            Verdict::needs_approval("A scenario is paused for a person's decision.")
        } else if scenarios.iter().any(|scenario| scenario.events.is_none()) {
            Verdict::not_determinable("It has no events to check. Prove it again without --no-events.")
        } else {
            let [invariants, scenarios] = [(declared.len(), "invariant"), (scenarios.len(), "scenario")]
                .map(|(count, noun)| counted(count, noun));
            Verdict::invariants_held(format!("Evarness recorded that {invariants} held in {scenarios}."))
        };
        let evaluated: BTreeSet<_> = demands.invariants.iter().flat_map(|own| own.ids()).collect();
        let unevaluated: Vec<_> = declared.iter().filter(|id| !evaluated.contains(id)).collect();
        let limit =
            format!("That {} hold: the bundle lacks their definitions (--invariants).", abbreviated_list(&unevaluated));
        Ok(Verified {
            head: verdict.into(),
            format: "evarness-p2",
            signer: None,
            origin_proven: false,
            judged_again: unevaluated.is_empty() && !declared.is_empty(),
            candidate: None,
            base: None,
            commands: Vec::new(),
            image: None,
            policy: None,
            trace_digests: scenarios.iter().map(|scenario| scenario.digests.trace_digest.clone()).collect(),
            reproduced,
            not_proven: (!unevaluated.is_empty()).then_some(limit).into_iter().chain(self.not_proven.clone()).collect(),
        })
    }
}

impl Scenario {
    fn is_paused(&self) -> bool {
        self.status == "paused"
    }

    fn check(&self, declared: &BTreeSet<String>) -> Result<(), Error> {
        if let Some(events) = &self.events {
            require(Digests::of(events) == self.digests, "a trace has another digest, chain or length")?;
            let has_paused = events.iter().any(|event| event.kind == "run_paused");
            require(has_paused == self.is_paused(), "a scenario's status is not that of its events")?;
        }
        let Some(checked) = &self.invariants else {
            return require(self.is_paused() || declared.is_empty(), "a scenario has no results");
        };
        let failed = checked.broken().count();
        let ids: BTreeSet<_> = checked.results.iter().map(|result| &result.id).collect();
        let adds_up = (checked.failed, checked.passed) == (failed, checked.results.len() - failed);
        require(adds_up && ids.into_iter().eq(declared), "a scenario's results are not those of its invariants")
    }
}
