//! Removing old results, and what dead processes left.

use std::{collections::HashSet, fs, time::Duration};

use rusqlite::{Connection, Row};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Store,
    blob_caches::BLOB_CACHE,
    blobs::{RESULTS, UPLOADS},
    verifications::now,
};
use crate::{model::Error, state::is_older};

/// Other requests get the database between batches.
const BATCH: u32 = 500;

/// Applies to each caller's finished requests.
pub struct Rule {
    pub max_age: Duration,
    pub max_bytes: u64,
    /// Size alone does not remove a result that is younger than this, since its caller may not have it yet.
    pub min_age: Duration,
}

/// How many results were removed, and their size.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    pub verifications: u64,
    pub bytes: u64,
}

impl Store {
    /// Everyone who has a finished request, or had one.
    pub async fn callers(&self) -> Result<Vec<u32>, Error> {
        self.with(|database| database.prepare("SELECT uid FROM usage")?.query_map([], |row| row.get(0))?.collect())
            .await
    }

    pub async fn retain(&self, uid: u32, rule: &Rule, removed: &mut Removed) -> Result<(), Error> {
        loop {
            let excess = self.stored_bytes(uid).await?.saturating_sub(rule.max_bytes);
            if self.with(|database| self.remove_oldest(database, uid, rule, excess, removed)).await? < BATCH {
                return Ok(());
            }
        }
    }

    fn remove_oldest(
        &self,
        database: &mut Connection,
        uid: u32,
        rule: &Rule,
        mut excess: u64,
        removed: &mut Removed,
    ) -> rusqlite::Result<u32> {
        let query = "SELECT id, finished_at, bytes FROM verifications WHERE uid = ? AND finished_at <= ?
            ORDER BY finished_at LIMIT ?";
        let ago = |age: Duration| now() - age.as_millis() as i64;
        let (expired, settled) = (ago(rule.max_age), ago(rule.min_age));
        let newest = if excess > 0 { expired.max(settled) } else { expired };
        let read = |row: &Row| <(String, i64, u64)>::try_from(row);
        let oldest: Vec<_> =
            database.prepare_cached(query)?.query_map((uid, newest, BATCH), read)?.collect::<Result<_, _>>()?;
        let (step, mut count) = (database.transaction()?, 0);
        for (id, finished_at, bytes) in oldest {
            if finished_at > expired && excess == 0 {
                break;
            }
            // The file goes first, which makes room for the commit on a full disk.
            let _ = fs::remove_file(self.result_path(&id));
            step.execute("DELETE FROM verifications WHERE id = ?", [id])?;
            (excess, count) = (excess.saturating_sub(bytes), count + 1);
            (removed.verifications, removed.bytes) = (removed.verifications + 1, removed.bytes + bytes);
        }
        step.commit().map(|()| count)
    }

    /// Removes the old results that no row names, as after a damaged database has been moved aside.
    pub async fn remove_unlisted_results(&self, age: Duration) -> Result<(), Error> {
        for file in fs::read_dir(self.folder.join(RESULTS)).into_iter().flatten().flatten() {
            if !is_older(&file.path(), age) {
                continue;
            }
            let (query, id) = ("SELECT 1 FROM verifications WHERE id = ?", file.file_name());
            if !self.with(|database| database.prepare_cached(query)?.exists([id.to_string_lossy()])).await? {
                let _ = fs::remove_file(file.path());
            }
        }
        Ok(())
    }

    /// Removes the files that a dead process was writing.
    pub async fn sweep(&self) -> Result<(), Error> {
        let names = fs::read_dir(self.folder.join(UPLOADS)).into_iter().flatten().flatten();
        let is_left = |name: &String| {
            name.split('.').next().and_then(|owner| owner.parse().ok()).is_some_and(|owner| self.owners.is_dead(owner))
        };
        // Listed before the rows are read: a dead process can add no row.
        let left: Vec<_> = names.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_left).collect();
        let query = "SELECT upload FROM verifications WHERE owner IS NOT NULL";
        let needed: HashSet<String> =
            self.with(|database| database.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect()).await?;
        let uploads = left.iter().map(|name| name.strip_suffix(&format!(".{BLOB_CACHE}")).unwrap_or(name));
        uploads.filter(|name| !needed.contains(*name)).for_each(|name| self.remove_upload(name));
        Ok(())
    }
}
