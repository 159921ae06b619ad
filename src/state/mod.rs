//! The state folder: pins, uid leases, the store and saved evidence.

mod folders;

use std::{
    env, fs,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{self, Path, PathBuf},
    time::Duration,
};

use etcetera::BaseStrategy;

pub use folders::{FolderLock, remove_unless_locked};

use crate::model::Error;

/// The path of a state folder that exists.
#[derive(Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// Finds the folder and creates it, readable by its owner alone.
    pub fn open() -> Result<Self, Error> {
        let configured = env::var_os("REPROVE_STATE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = configured
            .or_else(|| Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("reprove")))
            .ok_or_else(|| Error::instrument_fault("There is no home folder. Set REPROVE_STATE_DIR."))?;
        create_private_dir(&path).and_then(|()| path::absolute(&path)).map(Self).map_err(unwritable(&path))
    }

    #[cfg(test)]
    pub fn temporary() -> (tempfile::TempDir, Self) {
        let folder = tempfile::tempdir().unwrap();
        let state = Self(folder.path().into());
        (folder, state)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces a file in one step, so that a crash or another process never sees half of it.
    pub fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf, Error> {
        let path = self.0.join(name);
        let write = || {
            let folder = path.parent().unwrap_or(&self.0);
            create_private_dir(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(content)?;
            file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(unwritable(&path))?;
        Ok(path)
    }
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Removes what in the folder was last changed longer ago than this, and returns how many entries that was.
pub fn remove_older(folder: &Path, age: Duration) -> usize {
    let remove = |path: &PathBuf| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).is_ok();
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| is_older(path, age)).filter(remove).count()
}

/// Whether it was last changed at least this long ago.
pub fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.symlink_metadata().and_then(|about| about.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|own| own >= age))
}

pub fn disk_is_full() -> Error {
    Error::store_full(
        "The disk of reprove's state folder is full, or has less than `min_free_mib` left. Run `reprove gc`, or \
         have some space freed, and ask again.",
    )
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error + '_ {
    move |error| {
        if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            return disk_is_full();
        }
        let remedy = match error.kind() {
            io::ErrorKind::AlreadyExists | io::ErrorKind::NotADirectory | io::ErrorKind::IsADirectory => {
                "Move aside what stands in its place, or set"
            }
            io::ErrorKind::PermissionDenied => "Give it back to the user that reprove runs as, or set",
            _ => "Set",
        };
        Error::instrument_fault(format!(
            "Cannot write {}: {error}. {remedy} REPROVE_STATE_DIR to a folder that you can write.",
            path.display()
        ))
    }
}
