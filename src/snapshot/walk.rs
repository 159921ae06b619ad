//! Finds what a commit of the working tree would hold, on several threads.

use std::{
    collections::{BTreeSet, HashMap},
    os::fd::OwnedFd,
    thread,
};

use rayon::prelude::*;
use rustix::{
    fs::{AtFlags, Dir, FileType, OFlags, readlinkat, statat},
    io::Errno,
};

use super::{
    disk::{Opened, open, unreadable},
    ignore::{IGNORE_FILE, IgnoreRules},
    progress,
};
use crate::model::{
    Error, Reason,
    tree::{Notes, RelPath},
};

/// The most bytes of names in each list of the notes.
const MAX_NOTED_BYTES: usize = 200 << 10;
/// Each holds a descriptor for every folder that it is inside.
const MAX_THREADS: usize = 8;
/// The walk recurses, and a thread that waits takes up other work on the same stack.
const STACK_BYTES: usize = 64 << 20;
const READ_ATTEMPTS: usize = 10;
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

/// What the walk found at one path.
pub enum Found<'a> {
    File { folder: &'a OwnedFd, name: &'a [u8] },
    Symlink(Vec<u8>),
}

/// The ignore rules of the candidate and of the base.
#[derive(Clone, Default)]
pub struct Rules {
    pub candidate: IgnoreRules,
    pub base: IgnoreRules,
}

/// What the walk needs of the base.
pub struct AtBase<'a> {
    /// By folder.
    pub ignore_files: HashMap<&'a [u8], Vec<u8>>,
    pub submodules: &'a BTreeSet<RelPath>,
}

/// What is called for each file that is found.
pub type Examine<'a, T> = &'a (dyn Fn(&RelPath, Found) -> Result<T, Error> + Sync);

/// One walk of a working tree.
pub struct Walk<'a, T> {
    /// In order, the paths that the base, HEAD or the index has. No rule excludes them.
    pub tracked: &'a [RelPath],
    pub base: Option<AtBase<'a>>,
    /// The verifier's own inputs and outputs.
    pub own_files: &'a [RelPath],
    pub examine: Examine<'a, T>,
}

struct Gathered<T> {
    files: Vec<(RelPath, T)>,
    left_out: Names,
    newly_ignored: Names,
}

impl<T> Gathered<T> {
    fn new() -> Self {
        Self { files: Vec::new(), left_out: Names::default(), newly_ignored: Names::default() }
    }

    fn and(mut self, later: Self) -> Self {
        self.files.extend(later.files);
        for path in &later.left_out.names {
            self.left_out.push(path);
        }
        for path in &later.newly_ignored.names {
            self.newly_ignored.push(path);
        }
        self
    }
}

/// A folder that is being walked.
struct Inside<'a> {
    handle: &'a OwnedFd,
    path: &'a RelPath,
    rules: Rules,
}

impl<T: Send> Walk<'_, T> {
    /// The order of the files does not depend on the threads.
    pub fn run(&self, root: &OwnedFd, rules: &Rules) -> Result<(Vec<(RelPath, T)>, Notes), Error> {
        let count = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let threads = rayon::ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES).build();
        let threads = threads.map_err(|error| Error::instrument_fault(format!("Cannot start threads: {error}.")))?;
        let Gathered { files, left_out, newly_ignored } =
            threads.install(|| self.folder(root, &RelPath::default(), rules, true))?;
        let notes = Notes {
            left_out: left_out.texts(),
            more_newly_ignored: newly_ignored.is_full(),
            newly_ignored: newly_ignored.texts(),
            ..Notes::default()
        };
        Ok((files, notes))
    }

    fn folder(&self, handle: &OwnedFd, path: &RelPath, outer: &Rules, is_kept: bool) -> Result<Gathered<T>, Error> {
        progress::note();
        let entries = list(handle).map_err(unreadable(path))?;
        let inside = Inside { handle, path, rules: self.rules_inside(handle, path, outer, &entries)? };
        let add = |gathered, (name, file_type): &(Vec<u8>, _)| self.entry(&inside, name, *file_type, gathered);
        if is_kept {
            entries.par_iter().try_fold(Gathered::new, add).try_reduce(Gathered::new, |one, later| Ok(one.and(later)))
        } else {
            // Only names are wanted here, and the walk ends once it has enough of them.
            entries.iter().try_fold(Gathered::new(), add)
        }
    }

    fn entry(
        &self,
        inside: &Inside,
        name: &[u8],
        file_type: FileType,
        mut gathered: Gathered<T>,
    ) -> Result<Gathered<T>, Error> {
        let Inside { handle, rules, .. } = inside;
        let path = inside.path.join(name).map_err(|problem| Error::too_large(format!("The path {problem}.")))?;
        let is_folder = file_type == FileType::Directory;
        let is_tracked = || self.tracked.binary_search(&path).is_ok() || (is_folder && self.tracks_inside(&path));
        if (self.own_files.contains(&path) || belongs_to_the_agents_tool(&path)) && !is_tracked() {
            return Ok(gathered);
        }
        let is_kept = !rules.candidate.ignores(&path, is_folder) || is_tracked();
        let was_ignored = || rules.base.ignores(&path, is_folder) || (is_folder && is_tool_folder(name));
        let is_hidden_change = !is_kept && self.base.is_some() && !was_ignored() && !gathered.newly_ignored.is_full();
        match file_type {
            FileType::Directory if is_kept || is_hidden_change => {
                return match open(handle, name, OFlags::DIRECTORY) {
                    Err(Errno::NOENT) => Ok(gathered),
                    inner => {
                        Ok(gathered.and(self.folder(&inner.map_err(unreadable(&path))?, &path, rules, is_kept)?))
                    }
                };
            }
            FileType::RegularFile | FileType::Symlink if is_kept => {
                if let Some(examined) = self.examine_if_there(handle, name, &path, file_type)? {
                    gathered.files.push((path, examined));
                }
            }
            FileType::Directory | FileType::RegularFile | FileType::Symlink => {
                gathered.left_out.push(&path);
                if is_hidden_change {
                    gathered.newly_ignored.push(&path);
                }
            }
            // Sockets, FIFOs and devices, which git leaves out too.
            _ => {}
        }
        Ok(gathered)
    }

    /// Editors and watchers write and remove files at any time. One that is gone is no part of the work.
    fn examine_if_there(
        &self,
        folder: &OwnedFd,
        name: &[u8],
        path: &RelPath,
        file_type: FileType,
    ) -> Result<Option<T>, Error> {
        let examine = || match file_type {
            FileType::Symlink => {
                let target = readlinkat(folder, name, Vec::new()).map_err(unreadable(path))?;
                (self.examine)(path, Found::Symlink(target.into_bytes()))
            }
            _ => (self.examine)(path, Found::File { folder, name }),
        };
        for _ in 1..READ_ATTEMPTS {
            match examine() {
                Err(_) if matches!(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW), Err(Errno::NOENT)) => {
                    return Ok(None);
                }
                Err(error) if error.code() == Reason::BadInput => {}
                examined => return examined.map(Some),
            }
        }
        examine().map(Some)
    }

    fn rules_inside(
        &self,
        handle: &OwnedFd,
        folder: &RelPath,
        outer: &Rules,
        entries: &Entries,
    ) -> Result<Rules, Error> {
        let base_text = self.base.as_ref().and_then(|base| base.ignore_files.get(folder.as_bytes()));
        let has_own =
            entries.iter().any(|(name, file_type)| name == IGNORE_FILE && *file_type == FileType::RegularFile);
        let own_text = has_own.then(|| read_ignore_file(handle, folder)).transpose()?;

        // A repository's rules do not reach into its submodules.
        let is_submodule = self.base.as_ref().is_some_and(|base| base.submodules.contains(folder));
        let outer = if is_submodule { &Rules::default() } else { outer };
        Ok(Rules {
            candidate: outer.candidate.inside(folder, own_text.as_deref()),
            base: match folder.names().last() {
                Some(name) if is_tool_folder(name) => IgnoreRules::everything(),
                _ => outer.base.inside(folder, base_text.map(Vec::as_slice)),
            },
        })
    }

    fn tracks_inside(&self, folder: &RelPath) -> bool {
        let prefix = folder.as_prefix();
        let first = self.tracked.partition_point(|path| path.as_bytes() < prefix.as_slice());
        self.tracked.get(first).is_some_and(|path| path.as_bytes().starts_with(&prefix))
    }
}

#[derive(Default)]
struct Names {
    names: Vec<RelPath>,
    bytes: usize,
}

impl Names {
    fn is_full(&self) -> bool {
        self.bytes > MAX_NOTED_BYTES
    }

    fn push(&mut self, path: &RelPath) {
        if !self.is_full() {
            self.bytes += path.as_bytes().len();
            self.names.push(path.clone());
        }
    }

    fn texts(&self) -> Vec<String> {
        self.names.iter().map(ToString::to_string).collect()
    }
}

fn read_ignore_file(handle: &OwnedFd, folder: &RelPath) -> Result<Vec<u8>, Error> {
    let path = folder.join(IGNORE_FILE).map_err(unreadable(folder))?;
    Opened::at(handle, IGNORE_FILE, &path)?.text(&path)
}

/// Claude Code writes these itself: the permissions that its user grants, and the working trees of other sessions.
fn belongs_to_the_agents_tool(path: &RelPath) -> bool {
    let folder = path.folder_if_named(b"settings.local.json").or_else(|| path.folder_if_named(b"worktrees"));
    folder.is_some_and(|folder| folder.rsplit(|byte| *byte == b'/').next() == Some(b".claude"))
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
            FileType::Unknown => match statat(handle, name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => continue,
                stat => FileType::from_raw_mode(stat?.st_mode),
            },
            known => known,
        };
        if !matches!(name, b"." | b".." | b".git") {
            entries.push((name.to_vec(), file_type));
        }
    }
    entries.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}
