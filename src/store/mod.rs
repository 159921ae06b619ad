//! What outlasts the process: accepted requests, their results, approvals and the audit log.
//!
//! Rows are in SQLite, and bulk is in files. A file is synced before the row that names it is committed. Several
//! processes may share one store.

mod approvals;
mod audit;
mod blobs;
mod database;
mod owners;
mod retention;
mod shelves;
#[cfg(test)]
mod tests;
mod tickets;

use std::{io, path::PathBuf};

use rusqlite::Connection;
use rustix::rand::{GetRandomFlags, getrandom};
use tokio::{sync::Mutex, task::block_in_place};

pub use approvals::Asked;
pub use blobs::{Blob, ResultWriter};
pub use retention::{Removed, Rule};
pub use tickets::{Admission, State, Ticket, Unfinished};

use crate::{
    claim::Finding,
    report::Mode,
    state::{StateDir, create_private_dir, unwritable},
};

pub struct Store {
    folder: PathBuf,
    mode: Mode,
    database: Mutex<Connection>,
    owners: owners::Owners,
}

impl Store {
    pub fn open(state: &StateDir, mode: Mode) -> Result<Self, Finding> {
        // Private even where the state folder is not.
        let folder = state.path().join("store");
        let made = [blobs::UPLOADS, blobs::RESULTS].iter().try_for_each(|name| create_private_dir(&folder.join(name)));
        let owners = made.and_then(|()| owners::Owners::join(&folder)).map_err(unwritable(&folder))?;
        Ok(Self { database: Mutex::new(database::open(&folder)?), folder, mode, owners })
    }

    /// Waits for its turn without a thread, so that many callers cannot make many threads.
    async fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Finding> {
        let mut database = self.database.lock().await;
        Ok(block_in_place(|| work(&mut database))?)
    }
}

fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}
