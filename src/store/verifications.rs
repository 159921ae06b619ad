//! Accepted requests, from the queue to the verdict.

use std::fs;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::{
    Blob, ResultWriter, Store, approvals,
    blobs::UPLOADS,
    database::{Json, json},
};
use crate::{
    bundle::Record,
    model::{
        Error, Reason, Status, Verdict,
        policy::Caller,
        report::{Mode, Report},
    },
    secrets::mask_text,
    state::unwritable,
    text::first_characters,
};

/// What a finished request costs besides its result, so that a limit on bytes is one on rows too.
const ROW_BYTES: u64 = 4096;

/// How far a request has come.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Finished,
}

/// One accepted request, in brief.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Ticket")]
pub struct VerificationRow {
    pub id: String,
    pub state: State,
    pub mode: Mode,
    pub caller_uid: u32,
    pub run_id: String,
    /// The first that the request records.
    pub command: Option<String>,
    pub policy: Option<String>,
    #[schemars(with = "String")]
    pub accepted_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// More than 1 after a crash.
    pub starts: u32,
    pub verdict: Status,
    pub reason_code: Reason,
    pub reason: String,
    #[serde(skip)]
    pub(super) report_at: Option<u64>,
    #[serde(skip)]
    pub(super) record_at: Option<u64>,
    #[serde(skip)]
    owner: Option<i64>,
    #[serde(skip)]
    pub fingerprint: String,
}

impl VerificationRow {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        let time = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap_or_default();
        let (id, verdict): (String, Option<Verdict>) = (row.get("id")?, json(row, "finding")?);
        let (state, word) = match verdict {
            Some(_) => (State::Finished, ""),
            None if row.get("is_running")? => (State::Running, "running"),
            None => (State::Queued, "queued"),
        };
        let pending = || Verdict::pending(format!("It is {word}. Run `reprove show {id} --wait` for its verdict."));
        let verdict = verdict.unwrap_or_else(pending);
        Ok(Self {
            id,
            state,
            mode: json(row, "mode")?,
            caller_uid: row.get("uid")?,
            run_id: row.get("run_id")?,
            command: row.get("command")?,
            policy: row.get("policy")?,
            accepted_at: time(row.get("accepted_at")?),
            finished_at: row.get::<_, Option<_>>("finished_at")?.map(time),
            starts: row.get("starts")?,
            verdict: verdict.status(),
            reason_code: verdict.code(),
            reason: verdict.reason,
            report_at: row.get("report_at")?,
            record_at: row.get("record_at")?,
            owner: row.get("owner")?,
            fingerprint: row.get("fingerprint")?,
        })
    }

    /// For a request that has no report of its own: it is not finished, or it ended before it was judged.
    pub fn stand_in_report(&self) -> Report {
        let mut report = Report::from(Error::new(self.reason_code, &self.reason));
        (report.run_id, report.verification_id) = (self.run_id.clone(), Some(self.id.clone()));
        (report.mode, report.caller_uid) = (Some(self.mode), Some(self.caller_uid));
        report.evaluated_at = self.finished_at.unwrap_or(report.evaluated_at);
        report
    }
}

/// What is recorded of a request as it is accepted.
#[derive(Default)]
pub struct Admission {
    pub idempotency_key: Option<String>,
    /// Of the request, its files and its policy.
    pub fingerprint: String,
    pub run_id: String,
    pub command: Option<String>,
    pub policy: Option<String>,
}

/// What is needed to run an accepted request.
#[derive(Debug, Clone)]
pub struct Unfinished {
    pub id: String,
    pub caller: Caller,
    pub mode: Mode,
    pub policy: Option<String>,
    pub upload: String,
}

impl Store {
    /// An id that cannot be guessed, for a request that is about to be accepted.
    pub fn new_id(&self) -> Result<String, Error> {
        super::random().map(|id| format!("{id:016x}")).map_err(unwritable(&self.folder))
    }

    /// Returns once the request is on disk. None if the caller has used its key before.
    pub async fn accept(
        &self,
        id: &str,
        caller: &Caller,
        admission: &Admission,
        mut upload: Blob,
    ) -> Result<Option<Unfinished>, Error> {
        // An embedded request ends with its process, so nothing would read it after a crash.
        if self.mode == Mode::Daemon {
            block_in_place(|| self.sync(&upload.file, UPLOADS)).map_err(unwritable(&self.folder))?;
        }
        let name = upload.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Admission { idempotency_key: key, fingerprint, run_id, command, policy } = admission;
        let insert = "INSERT INTO verifications
            (id, uid, groups, mode, idempotency_key, fingerprint, run_id, command, policy, accepted_at, owner, upload)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (uid, mode, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING";
        let (groups, mode, owner) = (Json(&caller.groups), Json(self.mode), self.owners.own);
        let added = self.with(|database| {
            let row =
                params![id, caller.uid, groups, mode, key, fingerprint, run_id, command, policy, now(), owner, name];
            database.prepare_cached(insert)?.execute(row)
        });
        if added.await? == 0 {
            return Ok(None);
        }
        upload.blob_cache.iter_mut().chain([&mut upload.path]).for_each(|path| path.disable_cleanup(true));
        Ok(Some(Unfinished {
            id: id.into(),
            caller: caller.clone(),
            mode: self.mode,
            policy: policy.clone(),
            upload: name,
        }))
    }

    /// Another caller's request is answered for as one that never existed.
    pub async fn row(&self, caller: &Caller, id: &str) -> Result<VerificationRow, Error> {
        self.find("SELECT * FROM verifications WHERE uid = ? AND id = ?", (caller.uid, id))
            .await?
            .ok_or_else(|| Error::not_found("You have no verification with that id. Run `reprove list` to see yours."))
    }

    /// An embedded verdict never answers a request to the daemon.
    pub async fn row_with_key(&self, caller: &Caller, key: &str) -> Result<Option<VerificationRow>, Error> {
        let query = "SELECT * FROM verifications WHERE uid = ? AND mode = ? AND idempotency_key = ?";
        self.find(query, (caller.uid, Json(self.mode), key)).await
    }

    /// Lets the request's idempotency key start another run.
    pub async fn release_key(&self, id: &str) -> Result<(), Error> {
        let update = "UPDATE verifications SET idempotency_key = NULL WHERE id = ?";
        self.with(|database| database.execute(update, [id]).map(drop)).await
    }

    async fn find(&self, query: &str, values: impl rusqlite::Params) -> Result<Option<VerificationRow>, Error> {
        self.with(|database| database.prepare_cached(query)?.query_row(values, VerificationRow::read).optional()).await
    }

    /// The newest first.
    pub async fn list(&self, caller: &Caller, before: Option<&str>, limit: u16) -> Result<Vec<VerificationRow>, Error> {
        if let Some(id) = before {
            self.row(caller, id).await?;
        }
        let query = "SELECT * FROM verifications WHERE uid = ?1
            AND number < iif(?2 IS NULL, 1 << 62, (SELECT number FROM verifications WHERE id = ?2))
            ORDER BY number DESC LIMIT ?3";
        let page = (caller.uid, before, limit);
        self.with(|database| database.prepare_cached(query)?.query_map(page, VerificationRow::read)?.collect()).await
    }

    pub fn is_ours(&self, row: &VerificationRow) -> bool {
        row.owner == Some(self.owners.own)
    }

    /// Returns how often it has been started, this time included.
    pub async fn start(&self, id: &str) -> Result<u32, Error> {
        let update = "UPDATE verifications SET is_running = 1, starts = starts + 1 WHERE id = ? RETURNING starts";
        self.with(|database| {
            // Outside a transaction, a commit that fails after RETURNING has given its row goes unnoticed.
            let step = database.transaction()?;
            let starts = step.prepare_cached(update)?.query_row([id], |row| row.get(0))?;
            step.commit().map(|()| starts)
        })
        .await
    }

    /// An orderly stop is not held against the request.
    pub async fn put_back(&self, id: &str) -> Result<(), Error> {
        let update = "UPDATE verifications SET is_running = 0, starts = starts - is_running WHERE id = ?";
        self.with(|database| database.execute(update, [id]).map(drop)).await
    }

    /// Returns once the verdict is on disk.
    pub async fn finish(
        &self,
        work: &Unfinished,
        result: ResultWriter,
        report: &Report,
        record: &Record,
    ) -> Result<(), Error> {
        let (starts, length) = block_in_place(|| self.keep_result(&work.id, result, report, record))?;
        let verdict = report.head.to_verdict().reworded(mask_text(&report.head.reason));
        self.with(|database| {
            let step = database.transaction()?;
            let bytes = length + approvals::record_petitions(&step, work, report)?;
            close(&step, &work.id, &verdict, Some(starts), bytes)?;
            step.commit()
        })
        .await?;
        self.remove_upload(&work.upload);
        Ok(())
    }

    /// Ends a request with a stated reason and no report.
    pub async fn end(&self, work: &Unfinished, error: &Error) -> Result<(), Error> {
        // First, since the disk may be full.
        self.remove_upload(&work.upload);
        let _ = fs::remove_file(self.result_path(&work.id));
        let verdict = Verdict::from(error.reworded(mask_text(&error.reason)));
        self.with(|database| close(database, &work.id, &verdict, None, 0)).await
    }

    /// Takes over the requests of processes that have died, the oldest first. Only a daemon takes a daemon's.
    pub async fn adopt_abandoned(&self) -> Result<Vec<Unfinished>, Error> {
        let query =
            "SELECT * FROM verifications INDEXED BY verifications_unfinished WHERE owner IS NOT NULL ORDER BY number";
        let read = |row: &Row| {
            let caller = Caller { uid: row.get("uid")?, groups: json(row, "groups")? };
            let (id, mode, policy, upload) =
                (row.get("id")?, json(row, "mode")?, row.get("policy")?, row.get("upload")?);
            Ok((row.get("owner")?, Unfinished { id, caller, mode, policy, upload }))
        };
        self.with(|database| {
            let mut unfinished: Vec<(i64, _)> =
                database.prepare_cached(query)?.query_map([], read)?.collect::<Result<_, _>>()?;
            unfinished.retain(|(owner, work)| {
                (self.mode == Mode::Daemon || work.mode == Mode::Embedded) && self.owners.is_dead(*owner)
            });
            let (step, mut adopted) = (database.transaction()?, Vec::new());
            for (owner, work) in unfinished {
                let take = "UPDATE verifications SET owner = ?, is_running = 0 WHERE id = ? AND owner = ?";
                if step.execute(take, params![self.owners.own, work.id, owner])? == 1 {
                    adopted.push(work);
                }
            }
            step.commit().map(|()| adopted)
        })
        .await
    }

    pub async fn others_are_working(&self) -> Result<bool, Error> {
        let query = "SELECT EXISTS (SELECT 1 FROM verifications WHERE owner IS NOT NULL AND owner != ?)";
        self.with(|database| database.prepare_cached(query)?.query_row([self.owners.own], |row| row.get(0))).await
    }

    /// Everyone who has a request that has not started yet.
    pub async fn callers_in_queue(&self) -> Result<Vec<u32>, Error> {
        let query = "SELECT DISTINCT uid FROM verifications INDEXED BY verifications_unfinished
            WHERE owner IS NOT NULL AND NOT is_running";
        self.with(|database| database.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect()).await
    }

    pub async fn stored_bytes(&self, uid: u32) -> Result<u64, Error> {
        let query = "SELECT coalesce(sum(bytes), 0) FROM usage WHERE uid = ?";
        self.with(|database| database.prepare_cached(query)?.query_row([uid], |row| row.get(0))).await
    }
}

fn close(
    database: &rusqlite::Connection,
    id: &str,
    verdict: &Verdict,
    starts: Option<(u64, u64)>,
    bytes: u64,
) -> rusqlite::Result<()> {
    // Any other ending may be another when asked again, as after an approval or an outage.
    let keeps_key = matches!(verdict.status(), Status::Supported | Status::Unsupported);
    let verdict = Json(verdict.reworded(first_characters(&verdict.reason, 500)));
    let update = "UPDATE verifications SET owner = NULL, upload = NULL, is_running = 0, finished_at = ?, finding = ?,
        report_at = ?, record_at = ?, bytes = ?, idempotency_key = iif(?, idempotency_key, NULL) WHERE id = ?";
    let (report_at, record_at) = starts.unzip();
    let values = params![now(), verdict, report_at, record_at, bytes + ROW_BYTES, keeps_key, id];
    database.prepare_cached(update)?.execute(values).map(drop)
}

pub(super) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}
