//! Keeps the evidence in the state folder within the configured age and size.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::FOLDER;
use crate::{
    config::Retention,
    state::{StateDir, is_older, remove_unless_locked},
};

const TALLY: &str = "evidence-tally.json";
const DAY: Duration = Duration::from_secs(86_400);
const BLOCK_BYTES: u64 = 4096;
/// Measuring every folder is slow, so it waits until one part in this many of the limit has been added.
const PARTS: u64 = 16;

/// How old evidence may be, and how much of it there may be.
#[derive(Clone, Copy)]
pub struct Limits {
    pub max_age: Duration,
    pub max_bytes: u64,
}

impl From<Retention> for Limits {
    fn from(Retention { days, mib }: Retention) -> Self {
        Self { max_age: DAY * days.get().into(), max_bytes: u64::from(mib.get()) << 20 }
    }
}

/// What has been saved since the limits were last applied.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    since: Timestamp,
    bytes: u64,
}

impl Limits {
    /// Removes the oldest folders first, and none that a command is still writing. Returns how many it removed.
    pub fn apply(&self, state: &StateDir) -> usize {
        let entries = fs::read_dir(state.path().join(FOLDER)).into_iter().flatten().flatten();
        let mut folders: Vec<_> = entries
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path(), bytes_in(&entry.path()))))
            .collect();
        folders.sort();
        let mut total: u64 = folders.iter().map(|(_, _, bytes)| bytes).sum();
        let mut removed = 0;
        for (_, path, bytes) in folders {
            if (total > self.max_bytes || is_older(&path, self.max_age)) && remove_unless_locked(&path) {
                total -= bytes;
                removed += 1;
            }
        }
        removed
    }

    /// Counts a folder that has just been filled, and applies the limits if that is due.
    pub(super) fn apply_after(&self, state: &StateDir, filled: &Path) {
        if self.is_due(state, bytes_in(filled)).unwrap_or(true) {
            self.apply(state);
        }
    }

    fn is_due(&self, state: &StateDir, added: u64) -> io::Result<bool> {
        let path = state.path().join(TALLY);
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        file.lock()?;
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let mut tally: Tally = serde_json::from_slice(&text).unwrap_or_default();
        tally.bytes = tally.bytes.saturating_add(added);
        let now = Timestamp::now();
        let is_due = tally.bytes >= self.max_bytes / PARTS || now.duration_since(tally.since).unsigned_abs() >= DAY;
        if is_due {
            tally = Tally { since: now, bytes: 0 };
        }
        let text = serde_json::to_vec(&tally)?;
        file.write_all_at(&text, 0)?;
        file.set_len(text.len() as u64)?;
        Ok(is_due)
    }
}

/// In whole blocks, so that a limit on bytes is one on small files too.
fn bytes_in(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| file.metadata().ok());
    BLOCK_BYTES + files.map(|about| about.len().next_multiple_of(BLOCK_BYTES)).sum::<u64>()
}
