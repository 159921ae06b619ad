//! Findings that wait for a person, and what people have approved.

use rusqlite::{Connection, Row, params};

use super::{
    Store, Unfinished,
    database::{Json, json},
};
use crate::{
    model::{
        Error,
        report::{Approval, ApprovalRequest, PendingApproval, Report},
    },
    secrets::mask_json,
};

/// Of a caller's approvals for other candidates, this many are searched for one that a change has invalidated.
const RECENT_APPROVALS: u32 = 20;
/// For each requester, so that none can bury another's.
const MAX_LISTED: u32 = 10;
const ASKED: &str = "SELECT petitions.*, run_id FROM petitions JOIN verifications ON id = verification";

impl PendingApproval {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            verification_id: row.get("verification")?,
            caller_uid: row.get("uid")?,
            run_id: row.get("run_id")?,
            policy: row.get("policy")?,
            base_commit: row.get("base_commit")?,
            candidate_commit: row.get("candidate_commit")?,
            petition: json(row, "petition")?,
            approval: json(row, "approval")?,
        })
    }
}

/// Returns how many bytes they take.
pub fn record_petitions(database: &Connection, work: &Unfinished, report: &Report) -> rusqlite::Result<u64> {
    let (policy, mut bytes) = (report.policy.as_ref().map(|policy| &policy.name), 0);
    let [base, candidate] =
        [&report.base_commit, &report.candidate_commit].map(|id| id.as_ref().map(|id| format!("{id:.64}")));
    for petition in report.petitions() {
        let text = mask_json(petition);
        let (uid, mode) = (work.caller.uid, Json(work.mode));
        let row =
            params![work.id, petition.digest, uid, mode, policy, petition.binding.candidate, base, candidate, text];
        bytes += database.execute("INSERT OR IGNORE INTO petitions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)?
            * text.len();
    }
    Ok(bytes as u64)
}

/// An embedded command approves its own work, so each mode sees only its own rows.
impl Store {
    pub async fn asked_in(&self, id: &str) -> Result<Vec<PendingApproval>, Error> {
        let query = format!("{ASKED} WHERE verification = ? AND petitions.mode = ?");
        self.with(|database| {
            database.prepare(&query)?.query_map((id, Json(self.mode)), PendingApproval::read)?.collect()
        })
        .await
    }

    /// The newest that nobody has approved.
    pub async fn waiting_under(&self, policy: &str) -> Result<Vec<PendingApproval>, Error> {
        let query = format!(
            "{ASKED} WHERE petitions.rowid IN (
                SELECT newest FROM (
                    SELECT max(rowid) AS newest, row_number() OVER (PARTITION BY uid ORDER BY max(rowid) DESC) AS place
                    FROM petitions WHERE policy = ? AND approval IS NULL AND mode = ? GROUP BY uid, digest
                ) WHERE place <= {MAX_LISTED}
            ) ORDER BY petitions.rowid DESC"
        );
        self.with(|database| {
            database.prepare(&query)?.query_map((policy, Json(self.mode)), PendingApproval::read)?.collect()
        })
        .await
    }

    /// Also settles the same petition in the requester's other verifications.
    pub async fn grant(&self, requester: u32, approvals: &[Approval]) -> Result<(), Error> {
        let update = "UPDATE petitions SET approval = ?
            WHERE uid = ? AND candidate = ? AND digest = ? AND mode = ? AND approval IS NULL";
        self.with(|database| {
            let step = database.transaction()?;
            for approval in approvals {
                let ApprovalRequest { binding, digest, .. } = &approval.petition;
                step.execute(update, params![Json(approval), requester, binding.candidate, digest, Json(self.mode)])?;
            }
            step.commit()
        })
        .await
    }

    /// Those for this candidate, then the most recent.
    pub async fn granted(&self, requester: u32, candidate: &str) -> Result<Vec<Approval>, Error> {
        let query = format!(
            "SELECT approval FROM petitions WHERE uid = ?1 AND mode = ?2 AND candidate = ?3 AND approval IS NOT NULL
             GROUP BY digest
             UNION ALL SELECT * FROM (SELECT approval FROM petitions WHERE uid = ?1 AND mode = ?2 AND approval IS NOT NULL
                ORDER BY rowid DESC LIMIT {RECENT_APPROVALS})"
        );
        let wanted = (requester, Json(self.mode), candidate);
        self.with(|database| database.prepare_cached(&query)?.query_map(wanted, |row| json(row, "approval"))?.collect())
            .await
    }
}
