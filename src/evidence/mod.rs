//! The caller's own copy of a verification: its inputs, logs and report.

mod retention;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

pub use retention::Limits;

use crate::{
    model::{Error, report::Log},
    state::{FolderLock, StateDir, unwritable},
};

const FOLDER: &str = "evidence";
pub const RUN: &str = "run.json";
pub const CLAIMS: &str = "claims.json";
pub const SUITE: &str = "suite.json";
pub const PLAN: &str = "plan.json";
pub const REPORT: &str = "verify-report.json";

/// The folder in which one command saves its evidence.
pub struct Evidence {
    pub folder: PathBuf,
    /// None for a folder that the user named, to which no retention applies.
    in_state: Option<(StateDir, FolderLock)>,
}

/// Sorts by time, and is unique.
pub fn stamp() -> String {
    format!("{}-{:08x}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), fastrand::u32(..))
}

impl Evidence {
    pub fn in_state(stamp: &str) -> Result<Self, Error> {
        let state = StateDir::open()?;
        let folder = state.path().join(FOLDER).join(stamp);
        let lock = FolderLock::take(&folder).map_err(unwritable(&folder))?;
        Ok(Self { folder, in_state: Some((state, lock)) })
    }

    /// Makes room for this folder by removing older ones.
    pub fn apply_retention(&self, limits: &Limits) {
        if let Some((state, _)) = &self.in_state {
            limits.apply_after(state, &self.folder);
        }
    }

    /// Never overwrites: the folder must be new.
    pub fn at(folder: &Path) -> Result<Self, Error> {
        folder.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::create_dir(folder)).map_err(|error| {
            Error::bad_input(format!("Cannot create {}: {error}. Give --output-dir a new folder.", folder.display()))
        })?;
        Ok(Self { folder: folder.into(), in_state: None })
    }

    pub fn save(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.folder.join(name);
        fs::write(&path, content).map_err(unwritable(&path))
    }

    pub fn save_log(&self, log: &Log) -> Result<(), Error> {
        // The name comes over the socket, and must not lead anywhere.
        let is_plain = log.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        match log.content() {
            Ok(content) if is_plain => self.save(&log.name, content),
            _ => Err(unwritable(&self.folder)(io::Error::other("the daemon sent a malformed log"))),
        }
    }
}
