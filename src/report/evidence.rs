//! The caller's own copy of a verification: its inputs, logs and report.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::Log;
use crate::{
    claim::{Finding, Reason},
    state::{StateDir, create_private_dir, unwritable},
};

const FOLDER: &str = "evidence";
pub const RUN: &str = "run.json";
pub const CLAIMS: &str = "claims.json";
pub const SUITE: &str = "suite.json";
pub const PLAN: &str = "plan.json";
pub const REPORT: &str = "verify-report.json";

pub struct Evidence {
    pub folder: PathBuf,
}

/// Sorts by time, and is unique.
pub fn stamp() -> String {
    format!("{}-{:08x}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), fastrand::u32(..))
}

impl Evidence {
    pub fn in_state(stamp: &str) -> Result<Self, Finding> {
        let folder = StateDir::open()?.path().join(FOLDER).join(stamp);
        create_private_dir(&folder).map_err(unwritable(&folder))?;
        Ok(Self { folder })
    }

    /// Returns how many folders that was.
    pub fn remove_older(age: std::time::Duration) -> Result<usize, Finding> {
        Ok(crate::state::remove_older(&StateDir::open()?.path().join(FOLDER), age))
    }

    /// Never overwrites: the folder must be new.
    pub fn at(folder: &Path) -> Result<Self, Finding> {
        folder.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::create_dir(folder)).map_err(|error| {
            Reason::BadInput
                .because(format!("Cannot create {}: {error}. Give --output-dir a new folder.", folder.display()))
        })?;
        Ok(Self { folder: folder.into() })
    }

    pub fn save(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), Finding> {
        let path = self.folder.join(name);
        fs::write(&path, content).map_err(unwritable(&path))
    }

    pub fn save_log(&self, log: &Log) -> Result<(), Finding> {
        // The name comes over the socket, and must not lead anywhere.
        let is_plain = log.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        match log.content() {
            Ok(content) if is_plain => self.save(&log.name, content),
            _ => Err(unwritable(&self.folder)(io::Error::other("the daemon sent a malformed log"))),
        }
    }
}
