//! What outlasts the process: accepted requests, their results, approvals and the audit log.
//!
//! Rows are in SQLite, and bulk is in files. A file is synced before the row that names it is committed. Several
//! processes may share one store.

mod approvals;
mod audit;
mod blob_caches;
mod blobs;
mod database;
mod health;
mod owners;
mod retention;
#[cfg(test)]
mod tests;
mod verifications;

use std::{io, path::PathBuf};

use rusqlite::Connection;
use rustix::rand::{GetRandomFlags, getrandom};
use tokio::{sync::Mutex, task::block_in_place};

pub use blobs::{Blob, ResultWriter};
pub use retention::{Removed, Rule};
pub use verifications::{Admission, State, Unfinished, VerificationRow};

use crate::{
    model::{Error, report::Mode},
    state::{StateDir, create_private_dir, unwritable},
};

/// One process's handle on the database and its files.
pub struct Store {
    folder: PathBuf,
    mode: Mode,
    database: Mutex<Connection>,
    database_inode: u64,
    owners: owners::Owners,
}

impl Store {
    pub fn open(state: &StateDir, mode: Mode) -> Result<Self, Error> {
        // Private even where the state folder is not.
        let folder = state.path().join("store");
        for name in [blobs::UPLOADS, blobs::RESULTS] {
            let path = folder.join(name);
            create_private_dir(&path).map_err(unwritable(&path))?;
        }
        let owners = owners::Owners::join(&folder).map_err(unwritable(&folder.join(owners::FILE)))?;
        let database = Mutex::new(database::open(&folder)?);
        let database_inode = health::inode(&folder.join(database::FILE)).map_err(unwritable(&folder))?;
        Ok(Self { folder, mode, database, database_inode, owners })
    }

    /// Waits for its turn without a thread, so that many callers cannot make many threads.
    async fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let mut database = self.database.lock().await;
        Ok(block_in_place(|| work(&mut database))?)
    }
}

fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}
