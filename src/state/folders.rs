//! Folders that a command is still writing to, which clean-up must leave alone.
//!
//! The command locks its folder. The kernel ends the lock with the process, however that ends.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use super::{StateDir, create_private_dir, unwritable};
use crate::model::Error;

const SCRATCH: &str = "scratch";

/// While this lives, `remove_unless_locked` leaves its folder alone.
pub struct FolderLock {
    _folder: File,
}

impl FolderLock {
    /// Creates the folder, if need be.
    pub fn take(path: &Path) -> io::Result<Self> {
        loop {
            create_private_dir(path)?;
            // A clean-up can remove the folder at any moment before it is locked.
            let folder = match File::open(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            folder.lock_shared()?;
            let locked = folder.metadata()?.ino();
            if path.metadata().is_ok_and(|about| about.ino() == locked) {
                return Ok(Self { _folder: folder });
            }
        }
    }
}

/// Returns whether it was removed.
pub fn remove_unless_locked(path: &Path) -> bool {
    if !path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
        return fs::remove_file(path).is_ok();
    }
    let Ok(folder) = File::open(path) else { return false };
    folder.try_lock().is_ok() && remove_tree(path).is_ok()
}

fn remove_tree(path: &Path) -> io::Result<()> {
    fs::remove_dir_all(path).or_else(|_| make_writable(path).and_then(|()| fs::remove_dir_all(path)))
}

/// Go's module cache, for one, has read-only folders.
fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}

/// A folder for one command's temporary files. If the command is killed, a later one removes it.
pub struct Scratch {
    path: PathBuf,
    _lock: FolderLock,
}

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}

impl StateDir {
    pub fn scratch(&self) -> Result<Scratch, Error> {
        self.remove_abandoned_scratch(Duration::MAX);
        let path = self.path().join(SCRATCH).join(format!("{:016x}", fastrand::u64(..)));
        let lock = FolderLock::take(&path).map_err(unwritable(&path))?;
        Ok(Scratch { path, _lock: lock })
    }

    /// The first release downloaded into `.tmp*/packages` and took no lock, so only its age shows that such a folder
    /// is abandoned: a day, or `age` if that is less.
    pub fn remove_abandoned_scratch(&self, age: Duration) {
        let age = age.min(Duration::from_secs(86_400));
        for entry in fs::read_dir(self.path()).into_iter().flatten().flatten() {
            let (path, is_temporary) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b".tmp"));
            if is_temporary && path.join("packages").is_dir() && super::is_older(&path, age) {
                remove_unless_locked(&path);
            }
        }
        for entry in fs::read_dir(self.path().join(SCRATCH)).into_iter().flatten().flatten() {
            remove_unless_locked(&entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_scratch_that_no_command_holds_is_removed() {
        let (_folder, state) = StateDir::temporary();
        let live = state.scratch().unwrap();
        let [killed, earlier, unrelated] =
            ["scratch/killed/modules", ".tmpAbCdEf/packages", ".tmpGhIjKl/other"].map(|name| state.path().join(name));
        for folder in [&killed, &earlier, &unrelated] {
            fs::create_dir_all(folder.join("inside")).unwrap();
        }
        fs::set_permissions(&killed, fs::Permissions::from_mode(0o500)).unwrap();

        drop(state.scratch().unwrap());
        assert!(!killed.exists() && earlier.exists());
        state.remove_abandoned_scratch(Duration::ZERO);
        assert!(!earlier.exists() && unrelated.exists() && live.path().exists());
        drop(live);
        assert_eq!(fs::read_dir(state.path().join(SCRATCH)).unwrap().count(), 0);
    }
}
