//! What is stored beside a report, so that a bundle can be made once the files are gone.
//!
//! These types, and those inside them, are a stored format: a field may be added with a default, and none may go.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    audit::Audit,
    claim::{Claim, Finding, RecordedCommand, Request, RunRecord},
    contract::Contract,
    judge::{self, Case, Changes, Observations, Setting, Validation},
    policy::RecordedTerms,
    report::ClaimResult,
    sandbox::docker::PAYLOAD_DIGEST,
    snapshot::{Excerpt, Identity, Notes, Snapshot, Tree},
    study::Study,
    text::sha256_hex,
    trace::canonical_json,
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// Of the supervisor and the adapters that reprove adds to an image.
    pub runtime_sha256: Option<String>,
    /// As they were submitted. Null for an evaluation.
    pub claims: Value,
    pub base: Option<Identity>,
    pub candidate: Option<Identity>,
    /// The name of a registered suite, or the digest of one that the caller gave.
    pub held_out: Option<String>,
    pub is_an_evaluation: bool,
    /// None if nothing was judged, and for an evaluation, all of which is held out.
    pub grounds: Option<Grounds>,
}

/// What the judge was given, besides the runs, which the report has.
#[derive(Debug, Serialize, Deserialize)]
pub struct Grounds {
    /// The first judge did not record its version.
    #[serde(default = "first_judge")]
    pub judge_version: u32,
    pub run: RunRecord,
    /// The base's, if it was applied.
    #[serde(default)]
    pub contract: Option<Contract>,
    pub terms: RecordedTerms,
    pub setting: Setting,
    pub notes: Notes,
    pub changes: Option<Changes>,
    pub candidate_paths: Excerpt,
    pub base_paths: Option<Excerpt>,
    pub ignored_outputs: Excerpt,
    /// One for each claim.
    pub seen: Vec<Seen>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Seen {
    pub studies: Vec<(RecordedCommand, Result<Study, Finding>)>,
    pub validation: Option<Validation>,
    #[serde(default)]
    pub audit: Option<Result<Audit, Finding>>,
    /// All that is kept of held-out tests: whether they, and all that comes before them, passed.
    pub held_out_passed: Option<bool>,
}

fn first_judge() -> u32 {
    1
}

impl Record {
    /// The version of the judge that gave the verdict, unless that is this release's judge.
    pub fn other_judge(&self) -> Option<u32> {
        self.grounds.as_ref().map(|grounds| grounds.judge_version).filter(|version| *version != judge::VERSION)
    }

    pub fn of(request: &Request, snapshot: &Snapshot) -> Self {
        let given = snapshot.hidden.as_ref().map(Tree::digest);
        let given = match request.suite.is_null() {
            true => given,
            false => Some(format!("sha256:{}", sha256_hex(canonical_json(&json!([request.suite["cases"], given]))))),
        };
        Self {
            runtime_sha256: Some(PAYLOAD_DIGEST.clone()),
            claims: request.claims.clone(),
            held_out: request.options.held_out.clone().or(given),
            is_an_evaluation: request.claims.is_null(),
            ..Self::default()
        }
    }
}

impl Seen {
    pub fn of(seen: Observations, is_supported: bool) -> Self {
        let has_held_out = seen.studies.iter().any(|(_, study)| study.as_ref().is_ok_and(|own| own.held_out.is_some()));
        Self {
            studies: seen.studies,
            validation: seen.validation,
            audit: seen.audit,
            held_out_passed: has_held_out.then_some(is_supported),
        }
    }
}

impl Grounds {
    pub fn of(
        case: &Case,
        claims: &[Claim],
        results: &[ClaimResult],
        seen: Vec<Seen>,
        contract: Option<Contract>,
    ) -> Self {
        let runs = results.iter().flat_map(|result| &result.runs).filter(|run| run.role != judge::Role::Hidden);
        let messages = runs.flat_map(|run| {
            let tails = run.execution.iter().flat_map(|execution| [&execution.stdout.tail, &execution.stderr.tail]);
            tails.chain(run.tests.results.values().map(|result| &result.message)).map(String::as_str)
        });
        let consulted = judge::Consulted::by(case.record, claims, messages);
        let snapshot = case.snapshot;
        Self {
            judge_version: judge::VERSION,
            run: case.record.clone(),
            contract,
            terms: case.terms.into(),
            setting: case.setting.clone(),
            notes: snapshot.notes.clone(),
            changes: case.changes.cloned(),
            candidate_paths: consulted.in_tree(&snapshot.candidate),
            base_paths: snapshot.base.as_ref().map(|base| consulted.in_tree(base)),
            ignored_outputs: snapshot.ignored_outputs.iter().collect(),
            seen,
        }
    }
}
