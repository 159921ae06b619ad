//! Whether a commit that nobody has verified can be the start without hiding a change from the judge.
//!
//! Each test here errs towards no, which at worst has the caller name the base.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    sync::LazyLock,
};

use bstr::ByteSlice;
use gix::{ObjectId, objs::tree::EntryKind};
use regex::bytes::Regex;

use super::{Work, unknown};
use crate::{
    model::{Error, tree::RelPath},
    secrets::ascii,
    snapshot::{commit_diff::Version, disk::Root},
};

/// What `reprove init` writes, and documents.
static SET_UP: LazyLock<Regex> = LazyLock::new(|| {
    ascii(r"^(reprove\.toml | \.gitignore | \.gitlab[^/]*(/.*)? | \.github/workflows/.* | \.claude/.* | [^/]*\.md)$")
});
static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    ascii(
        r"(?i) \.(ini|cfg|toml|mk)$ | \.config\. | (^|/)(\.(mocha|npm|babel|swc)rc[^/]* | package\.json | conftest\.py | \w*makefile)$",
    )
});
static TEST_NAME: LazyLock<Regex> = LazyLock::new(|| ascii("(?i) test | spec | snap"));
static TEST_CONTENT: LazyLock<Regex> = LazyLock::new(|| ascii(r"\x23\[[\w:]*test\b | >>>\x20 | TestCase"));

impl Work<'_> {
    pub(super) fn only_sets_up(&self, before: ObjectId, after: ObjectId) -> Result<bool, Error> {
        let changes = self.repository.changes(before, after, self.subfolder)?;
        Ok(changes.iter().all(|change| SET_UP.is_match(change.path.as_bytes()))
            && !self.rewrites_tests(before, after)?)
    }

    /// Whether tests that `before` has are changed or gone.
    pub(super) fn rewrites_tests(&self, before: ObjectId, after: ObjectId) -> Result<bool, Error> {
        for change in self.repository.changes(before, after, self.subfolder)? {
            if self.may_hold_tests(&change.path, change.before)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The last of `commits` lacks the tests that were written after it, so it could not show their loss. Once they
    /// are written, they and the settings that select them must stay as they are.
    pub(super) fn require_tests_as_written(&self, commits: &[ObjectId]) -> Result<(), Error> {
        let changed = |path: &RelPath| unknown(&format!("{path} has changed since tests were committed"));
        let mut written = BTreeSet::new();
        for pair in commits.windows(2).rev() {
            let has_tests = !written.is_empty();
            for change in self.repository.changes(pair[1], pair[0], self.subfolder)? {
                if written.contains(&change.path) || (has_tests && is_a_setting(&change.path)) {
                    return Err(changed(&change.path));
                }
                if self.may_hold_tests(&change.path, change.after)? {
                    written.insert(change.path);
                }
            }
        }
        if !self.includes_working_tree {
            return Ok(());
        }
        let mut disk = Root::of_workspace(&self.repository.root)?;
        for (from_root, path) in self.with_their_settings(written) {
            let own = disk.file(&from_root)?.map(|opened| opened.bytes(&path)).transpose()?;
            let committed = self.repository.read(self.head, &from_root)?;
            if !own.zip(committed).is_some_and(|(own, committed)| own.lines().eq(committed.lines())) {
                return Err(changed(&path));
            }
        }
        Ok(())
    }

    /// Adds the settings that the working tree has in the tests' folders and above. Each key is from the root.
    fn with_their_settings(&self, tests: BTreeSet<RelPath>) -> BTreeMap<RelPath, RelPath> {
        let from_root = |path: &RelPath| self.subfolder.join(path.as_bytes()).unwrap_or_default();
        let folders: BTreeSet<_> = tests.iter().flat_map(|test| test.folders().chain([&b""[..]])).collect();
        let mut settings = Vec::new();
        for folder in folders.into_iter().filter_map(|folder| RelPath::stored(folder).ok()) {
            let on_disk = self.repository.root.join(OsStr::from_bytes(from_root(&folder).as_bytes()));
            let entries = fs::read_dir(on_disk).into_iter().flatten().flatten();
            let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
            settings
                .extend(files.filter_map(|file| folder.join(file.file_name().as_bytes()).ok()).filter(is_a_setting));
        }
        tests.into_iter().chain(settings).map(|path| (from_root(&path), path)).collect()
    }

    fn may_hold_tests(&self, path: &RelPath, version: Option<Version>) -> Result<bool, Error> {
        match version {
            Some((EntryKind::Blob | EntryKind::BlobExecutable, id)) => {
                Ok(TEST_NAME.is_match(path.as_bytes()) || TEST_CONTENT.is_match(&self.repository.content(id)?))
            }
            _ => Ok(false),
        }
    }
}

fn is_a_setting(path: &RelPath) -> bool {
    SETTINGS.is_match(path.as_bytes()) && !SET_UP.is_match(path.as_bytes())
}
