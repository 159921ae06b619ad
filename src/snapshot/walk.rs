//! Finds what a commit of the working tree would hold.
//!
//! Every open is relative to an open folder and refuses symlinks, so a tree that changes during the
//! walk cannot lead it outside.

use std::{
    collections::BTreeSet,
    fmt::Display,
    fs::File,
    io::Read,
    ops::Bound,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::MetadataExt,
    },
};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, openat, readlinkat, statat};

use super::{
    Kind, Notes, RelPath,
    git::Listing,
    ignore::{IGNORE_FILE, IgnoreRules},
};
use crate::claim::{Finding, Reason};

/// The most bytes of names in each list of the notes.
const MAX_NOTED_BYTES: usize = 200 << 10;
const MAX_IGNORE_FILE_BYTES: u64 = 4 << 20;
/// Tools leave these behind, often with a `.gitignore` of their own. Ignoring one is not hiding a change.
const TOOL_FOLDERS: [&str; 11] = [
    ".hypothesis",
    ".mypy_cache",
    ".nox",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "__pycache__",
    "htmlcov",
    "node_modules",
    "venv",
];

pub enum Content {
    File { file: File, length: u64, kind: Kind },
    Symlink(Vec<u8>),
}

#[derive(Clone, Default)]
pub struct Rules {
    pub candidate: IgnoreRules,
    pub base: IgnoreRules,
}

pub struct Walk<'a> {
    /// Paths that the base, HEAD or the index has. No rule excludes them.
    pub tracked: &'a BTreeSet<RelPath>,
    pub base: Option<&'a Listing>,
    /// The verifier's own inputs and outputs.
    pub own_files: &'a [RelPath],
    pub found: &'a mut dyn FnMut(&RelPath, Content) -> Result<(), Finding>,
    pub left_out: Names,
    pub newly_ignored: Names,
}

impl Walk<'_> {
    pub fn run(mut self, root: &OwnedFd, rules: &Rules) -> Result<Notes, Finding> {
        self.folder(root, &RelPath::default(), rules)?;
        Ok(Notes {
            left_out: self.left_out.names,
            more_newly_ignored: self.newly_ignored.is_full(),
            newly_ignored: self.newly_ignored.names,
            ..Notes::default()
        })
    }

    fn folder(&mut self, handle: &OwnedFd, folder: &RelPath, outer: &Rules) -> Result<(), Finding> {
        let entries = list(handle).map_err(unreadable(folder))?;
        let rules = self.rules_inside(handle, folder, outer, &entries)?;
        for (name, file_type) in entries.iter().filter(|(name, _)| name != b".git") {
            let path = folder.join(name).map_err(|problem| Reason::TooLarge.because(format!("The path {problem}.")))?;
            let is_folder = *file_type == FileType::Directory;
            let is_tracked = if is_folder { self.tracks_inside(&path) } else { self.tracked.contains(&path) };
            if !is_tracked && self.own_files.contains(&path) {
                continue;
            }
            let is_kept = is_tracked || !rules.candidate.ignores(&path, is_folder);
            let was_ignored = || rules.base.ignores(&path, is_folder) || (is_folder && is_tool_folder(name));
            let is_hidden_change = !is_kept && self.base.is_some() && !was_ignored() && !self.newly_ignored.is_full();
            match file_type {
                FileType::Directory if is_kept || is_hidden_change => {
                    let inner = open(handle, name, OFlags::DIRECTORY).map_err(unreadable(&path))?;
                    self.folder(&inner, &path, &rules)?;
                }
                FileType::RegularFile if is_kept => (self.found)(&path, open_file(handle, name, &path)?)?,
                FileType::Symlink if is_kept => {
                    let target = readlinkat(handle, name.as_slice(), Vec::new()).map_err(unreadable(&path))?;
                    (self.found)(&path, Content::Symlink(target.into_bytes()))?;
                }
                FileType::Directory | FileType::RegularFile | FileType::Symlink => {
                    self.left_out.push(&path);
                    if is_hidden_change {
                        self.newly_ignored.push(&path);
                    }
                }
                // Sockets, FIFOs and devices, which git leaves out too.
                _ => {}
            }
        }
        Ok(())
    }

    fn rules_inside(
        &self,
        handle: &OwnedFd,
        folder: &RelPath,
        outer: &Rules,
        entries: &Entries,
    ) -> Result<Rules, Finding> {
        let type_of = |wanted: &[u8]| entries.iter().find(|(name, _)| name == wanted).map(|(_, file_type)| *file_type);
        let base_file =
            self.base.and_then(|base| base.files.get([&folder.as_prefix(), IGNORE_FILE].concat().as_slice()));
        let base_text = base_file.filter(|file| file.kind != Kind::Symlink).map(|file| file.content()).transpose()?;
        let has_own = type_of(IGNORE_FILE) == Some(FileType::RegularFile);
        let own_text = has_own.then(|| read_ignore_file(handle, folder)).transpose()?;

        // A repository's rules do not reach into its submodules.
        let is_submodule = self.base.is_some_and(|base| base.submodules.contains(folder));
        let outer = if is_submodule { &Rules::default() } else { outer };
        Ok(Rules {
            candidate: outer.candidate.inside(folder, own_text.as_deref()),
            base: match folder.names().last() {
                Some(name) if is_tool_folder(name) => IgnoreRules::everything(),
                _ => outer.base.inside(folder, base_text.as_deref()),
            },
        })
    }

    fn tracks_inside(&self, folder: &RelPath) -> bool {
        let prefix = folder.as_prefix();
        let mut from_prefix = self.tracked.range::<[u8], _>((Bound::Included(prefix.as_slice()), Bound::Unbounded));
        self.tracked.contains(folder) || from_prefix.next().is_some_and(|path| path.as_bytes().starts_with(&prefix))
    }
}

#[derive(Default)]
pub struct Names {
    names: Vec<String>,
    bytes: usize,
}

impl Names {
    fn is_full(&self) -> bool {
        self.bytes > MAX_NOTED_BYTES
    }

    fn push(&mut self, path: &RelPath) {
        if !self.is_full() {
            self.bytes += path.as_bytes().len();
            self.names.push(path.to_string());
        }
    }
}

/// Opens a regular file anywhere below `root`. None if there is none, or the way to it has a symlink.
pub fn open_below(root: &OwnedFd, path: &RelPath) -> Result<Option<Content>, Finding> {
    let mut handle = root.try_clone().map_err(unreadable(path))?;
    let mut names = path.names().peekable();
    while let Some(name) = names.next() {
        let file_type = match statat(&handle, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::NOENT) => break,
            stat => FileType::from_raw_mode(stat.map_err(unreadable(path))?.st_mode),
        };
        match (file_type, names.peek()) {
            (FileType::Directory, Some(_)) => {
                handle = open(&handle, name, OFlags::DIRECTORY).map_err(unreadable(path))?
            }
            (FileType::RegularFile, None) => return open_file(&handle, name, path).map(Some),
            _ => break,
        }
    }
    Ok(None)
}

pub fn read_text(content: Content, path: &RelPath) -> Result<Vec<u8>, Finding> {
    let mut text = Vec::new();
    if let Content::File { file, length, .. } = content {
        if length > MAX_IGNORE_FILE_BYTES {
            return Err(Reason::TooLarge.because(format!("{path} is larger than {} MiB.", MAX_IGNORE_FILE_BYTES >> 20)));
        }
        file.take(length).read_to_end(&mut text).map_err(unreadable(path))?;
    }
    Ok(text)
}

fn read_ignore_file(handle: &OwnedFd, folder: &RelPath) -> Result<Vec<u8>, Finding> {
    let path = folder.join(IGNORE_FILE).map_err(unreadable(folder))?;
    read_text(open_file(handle, IGNORE_FILE, &path)?, &path)
}

fn is_tool_folder(name: &[u8]) -> bool {
    TOOL_FOLDERS.iter().any(|known| known.as_bytes() == name)
}

type Entries = Vec<(Vec<u8>, FileType)>;

fn list(handle: &OwnedFd) -> rustix::io::Result<Entries> {
    let mut entries = Vec::new();
    for entry in Dir::read_from(handle)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        let file_type = match entry.file_type() {
            FileType::Unknown => FileType::from_raw_mode(statat(handle, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode),
            known => known,
        };
        if name != b"." && name != b".." {
            entries.push((name.to_vec(), file_type));
        }
    }
    entries.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}

fn open(folder: impl AsFd, name: &[u8], flags: OFlags) -> rustix::io::Result<OwnedFd> {
    openat(folder, name, flags | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn open_file(folder: &OwnedFd, name: &[u8], path: &RelPath) -> Result<Content, Finding> {
    // Without NONBLOCK, a file swapped for a FIFO would hang the open.
    let file = File::from(open(folder, name, OFlags::NONBLOCK).map_err(unreadable(path))?);
    let metadata = file.metadata().map_err(unreadable(path))?;
    if !metadata.is_file() {
        return Err(changed_meanwhile(path));
    }
    Ok(Content::File { file, length: metadata.len(), kind: Kind::of_file_mode(metadata.mode()) })
}

pub fn unreadable<E: Display>(path: &RelPath) -> impl Fn(E) -> Finding + '_ {
    move |error| {
        Reason::BadInput
            .because(format!("Cannot read {path} in the workspace: {error}. Make it readable, or ignore it."))
    }
}

pub fn changed_meanwhile(path: &RelPath) -> Finding {
    Reason::BadInput
        .because(format!("{path} changed while it was being read. Stop whatever writes to it, and try again."))
}
