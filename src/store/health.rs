//! Whether the store could take a request and keep its verdict, and what stops it if not.

use std::{fs, io, os::unix::fs::MetadataExt, path::Path};

use tokio::task::block_in_place;

use super::{
    Store,
    blobs::{RESULTS, UPLOADS},
    database,
};
use crate::{model::Error, state::unwritable};

const RESTART: &str =
    "Restart the daemon, which makes it again, and stop whatever removes files from its state folder.";

impl Store {
    /// Tries each kind of write that a request needs, and reads the whole database.
    pub async fn check(&self) -> Result<(), Error> {
        block_in_place(|| {
            for name in [UPLOADS, RESULTS] {
                let folder = self.folder.join(name);
                tempfile::tempfile_in(&folder).map_err(unusable(&folder))?;
            }
            self.open_audit_log()?;
            let path = self.folder.join(database::FILE);
            // An open database still answers after its file has been removed, and then keeps nothing.
            if inode(&path).map_err(unusable(&path))? != self.database_inode {
                return Err(Error::instrument_fault(format!(
                    "{} was replaced while it was open. Restart the daemon.",
                    path.display()
                )));
            }
            database::check(&self.folder)
        })?;
        self.with(|database| {
            // Dropping the transaction undoes this.
            let step = database.transaction()?;
            step.execute("INSERT OR REPLACE INTO usage VALUES (-1, 0)", []).map(drop)
        })
        .await
    }
}

pub(super) fn inode(path: &Path) -> io::Result<u64> {
    fs::metadata(path).map(|about| about.ino())
}

/// For what the store makes when it is opened.
pub(super) fn unusable(path: &Path) -> impl Fn(io::Error) -> Error + '_ {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => Error::instrument_fault(format!("{} is gone. {RESTART}", path.display())),
        _ => unwritable(path)(error),
    }
}
