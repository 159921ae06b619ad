//! What a person is asked to accept, and whether they have.

use std::{cell::LazyCell, collections::BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Caught;
use crate::{claim::RecordedCommand, secrets::mask_text, text::sha256_hex};

const MAX_FINDINGS_SHOWN: usize = 1000;

/// Digests of the two trees, the policy and the image.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Binding {
    pub base: String,
    pub candidate: String,
    pub policy: String,
    /// Empty if the request has no command, and in an approval from before the image counted.
    #[serde(default)]
    pub image: String,
}

/// Findings that need a person.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Petition {
    pub binding: Binding,
    pub command: String,
    pub working_dir: String,
    /// The first 1,000.
    pub findings: Vec<Caught>,
    pub finding_count: usize,
    /// Covers the binding, the command and every finding. An approval holds only where this is the same.
    pub digest: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    #[serde(flatten)]
    pub petition: Petition,
    /// The verification that asked for it.
    pub verification_id: String,
    pub approver_uid: u32,
    pub approver_name: Option<String>,
    #[schemars(with = "String")]
    pub approved_at: Timestamp,
    pub note: String,
}

/// What has been approved for the caller, and what this request would be bound to.
#[derive(Default)]
pub struct Approvals {
    pub binding: Binding,
    pub granted: Vec<Approval>,
    /// They come from a bundle, where masking may have changed the text that their digests cover.
    pub are_masked: bool,
}

pub enum Standing<'a> {
    Approved(&'a Approval),
    /// Some of the same findings were approved, and something has changed since.
    Invalidated(&'a Approval),
    Unasked,
}

impl Approvals {
    pub(super) fn petition(&self, recorded: &RecordedCommand, findings: &[Caught]) -> Petition {
        let RecordedCommand { command, working_dir, .. } = recorded;
        Petition {
            digest: digest_of(&self.binding, command, working_dir, findings),
            binding: self.binding.clone(),
            command: command.clone(),
            working_dir: working_dir.clone(),
            finding_count: findings.len(),
            findings: findings.iter().take(MAX_FINDINGS_SHOWN).cloned().collect(),
        }
    }

    pub(super) fn standing(&self, petition: &Petition) -> Standing<'_> {
        // Approvals are stored masked.
        let masked = |finding: &Caught| (mask_text(gist(finding).0), finding.path.clone());
        let gists: LazyCell<BTreeSet<_>, _> = LazyCell::new(|| petition.findings.iter().map(masked).collect());
        let overlaps =
            |approval: &&Approval| approval.petition.findings.iter().any(|each| gists.contains(&masked(each)));
        let outline =
            |own: &Petition| (own.binding.clone(), own.command.clone(), own.working_dir.clone(), own.finding_count);
        let is_for_it = |Approval { petition: own, .. }: &&Approval| {
            own.digest == petition.digest || (self.are_masked && outline(own) == outline(petition))
        };
        match self.granted.iter().find(is_for_it) {
            Some(approval) => Standing::Approved(approval),
            None => self.granted.iter().find(overlaps).map_or(Standing::Unasked, Standing::Invalidated),
        }
    }
}

impl Approval {
    pub fn approver(&self) -> String {
        let uid = self.approver_uid;
        self.approver_name.as_ref().map_or_else(|| format!("uid {uid}"), |name| format!("{name} (uid {uid})"))
    }

    pub(super) fn what_differs_in(&self, petition: &Petition) -> &'static str {
        let (then, now) = (&self.petition, petition);
        let parts = [
            (then.binding.candidate != now.binding.candidate, "candidate"),
            (then.binding.base != now.binding.base, "base"),
            (then.binding.policy != now.binding.policy, "policy"),
            (then.binding.image != now.binding.image, "image"),
            (then.command != now.command || then.working_dir != now.working_dir, "command"),
        ];
        parts.into_iter().find(|(differs, _)| *differs).map_or("list of findings", |(_, part)| part)
    }
}

fn digest_of(binding: &Binding, command: &str, working_dir: &str, findings: &[Caught]) -> String {
    let mut gists: Vec<_> = findings.iter().map(gist).collect();
    gists.sort();
    sha256_hex(serde_json::json!([binding, command, working_dir, gists]).to_string())
}

/// An error message in brackets may hold a time or an address, which is another in each run.
fn gist(finding: &Caught) -> (&str, Option<&str>) {
    (finding.text.split(" (").next().unwrap_or_default(), finding.path.as_deref())
}
