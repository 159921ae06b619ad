//! Gives each live sandbox a uid of its own, because containers that share one share kernel quotas.
//!
//! A lease is a file lock, so it holds between processes and ends when its holder dies.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    io,
    ops::Range,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
};

use crate::{
    model::Error,
    state::{create_private_dir, unwritable},
};

pub const INSTANCE_LABEL: &str = "reprove.instance";
pub const UID_LABEL: &str = "reprove.uid";

/// What tells whose a sandbox is, and which lease its owner holds while it lives.
pub fn labels(instance: &str, uid: &str) -> HashMap<String, String> {
    [(INSTANCE_LABEL, instance), (UID_LABEL, uid)].map(|(name, value)| (name.into(), value.into())).into()
}

/// The range of uids that sandboxes run as.
pub struct Uids {
    folder: PathBuf,
    range: Range<u32>,
}

/// A uid that no other sandbox gets until this is dropped.
pub struct Lease {
    pub uid: u32,
    _lock: File,
}

impl Uids {
    pub fn new(state: &Path, range: Range<u32>) -> Self {
        Self { folder: state.join("uids"), range }
    }

    pub fn range(&self) -> Range<u32> {
        self.range.clone()
    }

    /// Names this set of locks. A copy of the state folder has other locks, and so another name.
    pub fn instance(&self) -> Result<String, Error> {
        let read = || {
            create_private_dir(&self.folder)?;
            // A symlink is created with its content in one step, so racing processes agree.
            let link = self.folder.join("instance");
            match symlink(format!("{:016x}", fastrand::u64(..)), &link) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
                _ => Ok(format!("{}-{:x}", fs::read_link(link)?.display(), self.folder.metadata()?.ino())),
            }
        };
        read().map_err(unwritable(&self.folder))
    }

    pub fn lease(&self) -> Result<Lease, Error> {
        // Starting at random makes a clash with another state folder's sandboxes rare.
        let start = fastrand::u32(self.range());
        let mut uids = (start..self.range.end).chain(self.range.start..start);
        uids.find_map(|uid| self.try_lease(uid).transpose()).unwrap_or_else(|| {
            Err(Error::isolation_failed("Every sandbox uid is in use. Wait, or raise `sandbox_uid_count`."))
        })
    }

    pub fn try_lease(&self, uid: u32) -> Result<Option<Lease>, Error> {
        let path = self.folder.join(uid.to_string());
        let file = create_private_dir(&self.folder).and_then(|()| File::create(&path)).map_err(unwritable(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lease { uid, _lock: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(unwritable(&path)(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_uid_is_leased_twice_at_once() {
        let state = tempfile::tempdir().unwrap();
        let [one, other] = [(); 2].map(|()| Uids::new(state.path(), 5000..5002));
        let (first, second) = (one.lease().unwrap(), other.lease().unwrap());
        assert_eq!(first.uid + second.uid, 10_001);
        assert!(one.lease().is_err());
        assert_eq!(one.instance(), other.instance());
    }
}
