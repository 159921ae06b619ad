//! What the client has worked out about a workspace before, so that it reads only what has changed.
//!
//! All of it can be worked out again, so a file of it that cannot be read or written is only a miss.

use std::{
    fs,
    hash::Hash,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use foldhash::HashMap;
use rustix::fs::Stat;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{conversion::Conversion, disk::Opened, repository_root};
use crate::{
    model::tree::Digest,
    state::{StateDir, create_private_dir, remove_older},
    text::sha256_hex,
};

const FOLDER: &str = "hashes";
const VERSION: u32 = 1;
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
/// A file that changed this recently could change again within one tick of its file system's clock.
const SETTLED_AFTER: Duration = Duration::from_secs(2);
/// These set a file's change time by this kernel's clock, whatever its owner asks: ext2 to ext4, XFS, Btrfs, F2FS,
/// bcachefs, ZFS, tmpfs and overlayfs.
const TRUSTED_FILE_SYSTEMS: [u32; 8] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0xca45_1a4e, 0x2fc1_2fc1, 0x0102_1994, 0x794c_7630];

/// The digest and the length of some content.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Checksum {
    pub digest: Digest,
    pub length: u64,
}

/// One state of one file. An edit can keep the size and put the modification time back, but not the change time.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp([u64; 7]);

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between architectures")]
    pub fn of(stat: &Stat) -> Self {
        let Stat { st_dev, st_ino, st_size, st_mtime, st_mtime_nsec, st_ctime, st_ctime_nsec, .. } = *stat;
        let [size, mtime, ctime] = [st_size as u64, st_mtime as u64, st_ctime as u64];
        Self([st_dev as u64, st_ino as u64, size, mtime, st_mtime_nsec as u64, ctime, st_ctime_nsec as u64])
    }

    /// None unless any later write is sure to give another stamp. Ask before reading the file.
    pub fn if_lasting(opened: &Opened) -> Option<Self> {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(u64::try_from(opened.stat.st_ctime + 1).ok()?);
        let is_trusted =
            || rustix::fs::fstatfs(&opened.file).is_ok_and(|disk| TRUSTED_FILE_SYSTEMS.contains(&(disk.f_type as u32)));
        (changed.elapsed().is_ok_and(|age| age >= SETTLED_AFTER) && is_trusted()).then(|| Self::of(&opened.stat))
    }
}

/// A git object's id, as a key of the cache.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GitId(Digest);

impl From<gix::ObjectId> for GitId {
    fn from(id: gix::ObjectId) -> Self {
        let mut padded = [0; 32];
        padded[..id.as_bytes().len()].copy_from_slice(id.as_bytes());
        Self(padded)
    }
}

/// The digests that are known for one workspace.
#[derive(Default)]
pub struct HashCache {
    pub files: Memo<Stamp, Digest>,
    /// What checking out a blob has been seen to give.
    pub blobs: Memo<(GitId, Conversion), Checksum>,
    pub trees: TreeObjects,
}

/// Each has been checked against its id.
pub type TreeObjects = Arc<Memo<GitId, Vec<u8>>>;

impl HashCache {
    /// Empty and unsaved if the state folder is in the workspace's repository, where the work could have written it.
    pub fn of(workspace: &Path) -> Self {
        let located = || {
            let folder = StateDir::open().ok()?.path().canonicalize().ok()?.join(FOLDER);
            // A crash may lose a change time and keep the change, so nothing counts after a reboot.
            let boot = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
            let name = sha256_hex([&VERSION.to_be_bytes()[..], &boot, workspace.as_os_str().as_bytes()].concat());
            (!folder.starts_with(repository_root(workspace).unwrap_or(workspace))).then(|| folder.join(name))
        };
        let Some(path) = located() else { return Self::default() };
        let [files, blobs, trees] = ["files", "blobs", "trees"].map(|kind| path.with_extension(kind));
        Self { files: Memo::at(files), blobs: Memo::at(blobs), trees: Arc::new(Memo::at(trees)) }
    }

    /// Otherwise each is read when it is first asked.
    pub fn read_hashes(&self) {
        let _ = (self.files.known(), self.blobs.known());
    }

    pub fn save(&self) {
        let _ = (self.files.save(), self.blobs.save(), self.trees.save());
    }
}

pub fn forget_older(age: Duration) {
    if let Ok(state) = StateDir::open() {
        remove_older(&state.path().join(FOLDER), age);
    }
}

/// A map that is kept in a file from one command to the next.
pub struct Memo<K, V> {
    path: Option<PathBuf>,
    /// Each with whether it has been asked for.
    known: OnceLock<HashMap<K, (V, AtomicBool)>>,
    learnt: Mutex<Vec<(K, V)>>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { path: None, known: OnceLock::new(), learnt: Mutex::default() }
    }
}

impl<K: Eq + Hash + Serialize + DeserializeOwned, V: PartialEq + Serialize + DeserializeOwned> Memo<K, V> {
    fn at(path: PathBuf) -> Self {
        Self { path: Some(path), ..Self::default() }
    }

    fn known(&self) -> &HashMap<K, (V, AtomicBool)> {
        let read = || postcard::from_bytes::<Vec<(K, V)>>(&fs::read(self.path.as_ref()?).ok()?).ok();
        self.known.get_or_init(|| {
            read().unwrap_or_default().into_iter().map(|(key, value)| (key, (value, false.into()))).collect()
        })
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        let (value, is_used) = self.known().get(key)?;
        is_used.store(true, Ordering::Relaxed);
        Some(value)
    }

    pub fn put(&self, key: K, value: V) {
        if self.path.is_some() && self.get(&key) != Some(&value) {
            self.learnt.lock().expect("no panic under this lock").push((key, value));
        }
    }

    /// What was not asked for is dropped, so the file is never larger than the workspace needs.
    fn save(&self) -> io::Result<()> {
        let learnt = self.learnt.lock().expect("no panic under this lock");
        let path = self.path.as_ref().filter(|_| !learnt.is_empty());
        let Some((path, folder)) = path.zip(path.and_then(|path| path.parent())) else { return Ok(()) };
        let used = self.known().iter().filter(|(_, (_, is_used))| is_used.load(Ordering::Relaxed));
        let entries: Vec<_> =
            used.map(|(key, (value, _))| (key, value)).chain(learnt.iter().map(|(key, value)| (key, value))).collect();
        if self.known().is_empty() {
            create_private_dir(folder)?;
            remove_older(folder, KEPT_FOR);
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&postcard::to_stdvec(&entries).map_err(io::Error::other)?)?;
        Ok(file.persist(path).map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_keeps_what_was_used_or_learnt_and_a_damaged_one_is_empty() {
        let folder = tempfile::tempdir().unwrap();
        let load = || Memo::<u8, u8>::at(folder.path().join("memo"));
        let first = load();
        (1..=3).for_each(|key| first.put(key, 10 * key));
        first.save().unwrap();
        let second = load();
        assert_eq!(second.get(&1), Some(&10));
        second.put(2, 21);
        second.save().unwrap();
        assert_eq!([1, 2, 3].map(|key| load().get(&key).copied()), [Some(10), Some(21), None]);
        fs::write(folder.path().join("memo"), [200, 200, 200, 9, 1, 10]).unwrap();
        assert_eq!(load().get(&1), None);
    }
}
