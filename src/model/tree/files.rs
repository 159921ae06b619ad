//! A set of files, as git would hold them, and the difference between two.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::{Arc, OnceLock},
};

use bstr::ByteSlice;
use sha2::{Digest, Sha256};

use super::{Blob, RelPath};
use crate::model::Error;

pub const MAX_TREE_BYTES: u64 = 2 << 30;
const MAX_TREE_FILES: u64 = 200_000;
const MAX_TREE_NAME_BYTES: u64 = 24 << 20;
/// The kernel's limit on links in one look-up.
const MAX_LINKS_FOLLOWED: usize = 40;

/// The kinds of file that git tells apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Executable,
    Symlink,
}

impl Kind {
    /// git records only the owner's execute bit.
    pub fn of_file_mode(mode: u32) -> Self {
        if mode & 0o100 == 0 { Self::File } else { Self::Executable }
    }
}

/// What a tree has at one path.
#[derive(Debug, Clone)]
pub enum Entry {
    File { blob: Blob, executable: bool },
    Symlink(Box<[u8]>),
}

impl Entry {
    pub fn length(&self) -> u64 {
        match self {
            Self::File { blob, .. } => blob.length,
            Self::Symlink(target) => target.len() as u64,
        }
    }

    pub fn git_mode(&self) -> &'static str {
        self.identity().0
    }

    fn identity(&self) -> (&'static str, &[u8]) {
        match self {
            Self::File { blob, executable: false } => ("100644", &blob.digest),
            Self::File { blob, executable: true } => ("100755", &blob.digest),
            Self::Symlink(target) => ("120000", target),
        }
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { blob, executable }, Self::File { blob: other, executable: also }) => {
                (blob.digest, executable) == (other.digest, also)
            }
            _ => self.identity() == other.identity(),
        }
    }
}

/// A copy shares its files with the original until one of the two is changed.
#[derive(Debug, Clone, Default)]
pub struct Tree(Arc<Shared>);

#[derive(Debug, Clone, Default)]
struct Shared {
    files: BTreeMap<RelPath, Entry>,
    digest: OnceLock<String>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.changes_to(other).next().is_none()
    }
}

impl FromIterator<(RelPath, Entry)> for Tree {
    fn from_iter<T: IntoIterator<Item = (RelPath, Entry)>>(files: T) -> Self {
        Self(Arc::new(Shared { files: files.into_iter().collect(), digest: OnceLock::new() }))
    }
}

impl Tree {
    fn files_mut(&mut self) -> &mut BTreeMap<RelPath, Entry> {
        let shared = Arc::make_mut(&mut self.0);
        shared.digest.take();
        &mut shared.files
    }

    pub fn insert(&mut self, path: RelPath, entry: Entry) -> Option<Entry> {
        self.files_mut().insert(path, entry)
    }

    /// Sets or removes a file. Whatever is in its way goes too: a file where it needs a folder, or a folder of its name.
    pub fn put(&mut self, path: &RelPath, entry: Option<Entry>) {
        let Some(entry) = entry else { return drop(self.files_mut().remove(path)) };
        let inside: Vec<_> = self.inside(path).map(|(path, _)| path.clone()).collect();
        for other in path.folders().chain(inside.iter().map(RelPath::as_bytes)) {
            self.files_mut().remove(other);
        }
        self.insert(path.clone(), entry);
    }

    pub fn overlaid_with(&self, top: &Self) -> Self {
        let mut tree = self.clone();
        for (path, entry) in top.iter() {
            tree.put(path, Some(entry.clone()));
        }
        tree
    }

    pub fn inside(&self, folder: &RelPath) -> impl Iterator<Item = (&RelPath, &Entry)> {
        let prefix = folder.as_prefix();
        let from_prefix = self.0.files.range::<[u8], _>((Bound::Included(prefix.as_slice()), Bound::Unbounded));
        from_prefix.take_while(move |(path, _)| path.as_bytes().starts_with(&prefix))
    }

    pub fn get(&self, path: &[u8]) -> Option<&Entry> {
        self.0.files.get(path)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&RelPath, &Entry)> {
        self.0.files.iter()
    }

    pub fn bytes(&self) -> u64 {
        self.iter().map(|(_, entry)| entry.length()).sum()
    }

    pub fn has_folder(&self, folder: &RelPath) -> bool {
        folder.is_root() || self.inside(folder).next().is_some()
    }

    /// Follows the tree's own symlinks, without touching any file system.
    pub fn resolve(&self, path: &RelPath) -> Result<RelPath, String> {
        let leaves = || format!("{:?} leaves the workspace through a symlink", path.to_string());
        let mut pending: Vec<&[u8]> = path.as_bytes().rsplit_str("/").collect();
        let mut reached: Vec<&[u8]> = Vec::new();
        let mut followed = 0;
        while let Some(name) = pending.pop() {
            match name {
                b"" | b"." => continue,
                b".." => drop(reached.pop().ok_or_else(leaves)?),
                _ => reached.push(name),
            }
            if let Some(Entry::Symlink(target)) = self.get(&bstr::join("/", &reached)) {
                followed += 1;
                if target.starts_with(b"/") {
                    return Err(leaves());
                } else if followed > MAX_LINKS_FOLLOWED {
                    return Err(format!("{:?} is a loop of symlinks", path.to_string()));
                }
                reached.pop();
                pending.extend(target.rsplit_str("/"));
            }
        }
        RelPath::stored(&bstr::join("/", reached))
    }

    /// Every path that was added, removed or changed in content, mode or type. A rename is both its ends.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a RelPath> {
        self.changes_to(other).map(|(path, _)| path).collect()
    }

    /// In order, each path that differs, with what this tree and the other have there.
    pub fn changes_to<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a RelPath, [Option<&'a Entry>; 2])> {
        let [mut old, mut new] = [self, other].map(|tree| tree.0.files.iter().peekable());
        let side_by_side = std::iter::from_fn(move || {
            let order = old.peek().zip(new.peek()).map_or(Ordering::Equal, |(old, new)| old.0.order(new.0));
            let (old, new) = (old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge()));
            Some((old.or(new)?.0, [old, new].map(|side| side.map(|(_, entry)| entry))))
        });
        side_by_side.filter(|(_, [old, new])| old != new)
    }

    pub fn digest(&self) -> String {
        let compute = || {
            let mut hasher = Sha256::new_with_prefix("reprove tree 1\0");
            for (path, entry) in self.iter() {
                let (mode, content) = entry.identity();
                for part in [mode.as_bytes(), b" ", path.as_bytes(), b"\0", content, b"\0"] {
                    hasher.update(part);
                }
            }
            format!("sha256:{}", hex::encode(hasher.finalize()))
        };
        self.0.digest.get_or_init(compute).clone()
    }
}

/// Counts a tree against its limits. The client counts too, so that it refuses before it uploads.
#[derive(Default)]
pub struct Allowance {
    files: u64,
    bytes: u64,
    name_bytes: u64,
}

impl Allowance {
    pub fn spend(&mut self, path: &RelPath, kind: Kind, bytes: u64) -> Result<(), Error> {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        // Link targets are held in memory, as names are.
        self.name_bytes += path.as_bytes().len() as u64 + if kind == Kind::Symlink { bytes } else { 0 };
        let limit = if self.files > MAX_TREE_FILES {
            format!("{MAX_TREE_FILES} files")
        } else if self.bytes > MAX_TREE_BYTES {
            format!("{} GiB", MAX_TREE_BYTES >> 30)
        } else if self.name_bytes > MAX_TREE_NAME_BYTES {
            format!("{} MiB of file names", MAX_TREE_NAME_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Error::too_large(format!(
            "The tree passes the limit of {limit} at {path}. List build products and data in .gitignore, \
             or verify a subfolder."
        )))
    }
}

#[cfg(test)]
impl Tree {
    /// `("a", "text")` is a file, `("a", "+x text")` an executable and `("a", "-> b")` a symlink.
    pub fn of(files: &[(&str, &str)]) -> Self {
        let entry = |content: &str| match content.strip_prefix("-> ") {
            Some(target) => Entry::Symlink(target.as_bytes().into()),
            None => {
                let text = content.trim_start_matches("+x ");
                let blob = super::blob::BlobHasher::of(text.as_bytes());
                Entry::File { blob, executable: text != content }
            }
        };
        files.iter().map(|(path, content)| (RelPath::typed(path).unwrap(), entry(content))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_change_is_a_difference() {
        let base =
            Tree::of(&[("same", "s"), ("edit", "1"), ("mode", "m"), ("old", "r"), ("link", "-> a"), ("type", "a")]);
        let candidate = Tree::of(&[
            ("same", "s"),
            ("edit", "2"),
            ("mode", "+x m"),
            ("new", "r"),
            ("link", "-> b"),
            ("type", "-> a"),
        ]);
        let changed: Vec<_> = base.differences(&candidate).iter().map(ToString::to_string).collect();
        assert_eq!(changed, ["edit", "link", "mode", "new", "old", "type"]);
        assert_ne!(base.digest(), candidate.digest());
        let mut copy = base.clone();
        base.changes_to(&candidate).for_each(|(path, [_, new])| copy.put(path, new.cloned()));
        assert!(copy.digest() == candidate.digest() && base.digest() != copy.digest());
    }

    #[test]
    fn symlinks_resolve_only_inside_the_tree() {
        let tree =
            Tree::of(&[("a/b", "-> ../c"), ("c/d", ""), ("up", "-> a/b/../.."), ("abs", "-> /etc"), ("o", "-> o")]);
        let resolve = |path| tree.resolve(&RelPath::typed(path).unwrap()).map(|path| path.to_string());
        assert_eq!(resolve("a/b/d").unwrap(), "c/d");
        assert!(resolve("up/x").unwrap_err().contains("leaves the workspace"));
        assert!(resolve("abs/passwd").unwrap_err().contains("leaves the workspace"));
        assert!(resolve("o").unwrap_err().contains("loop"));
    }

    #[test]
    fn the_file_limit_is_exact() {
        let (mut allowance, path) = (Allowance::default(), RelPath::typed("a").unwrap());
        (0..MAX_TREE_FILES).for_each(|_| allowance.spend(&path, Kind::File, 1).unwrap());
        assert!(allowance.spend(&path, Kind::File, 1).unwrap_err().reason.contains("200000 files"));
    }
}
