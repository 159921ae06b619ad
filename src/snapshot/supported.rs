//! The changes that were supported in one workspace, so that a commit of one can be the next work's base.
//!
//! If the list is lost, the base is only an earlier commit, so a list that cannot be read or written is no error.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use gix::{ObjectId, objs::tree::EntryKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::git::Repository;
use crate::{
    model::{
        Error,
        tree::{Digest, Kind, RelPath},
    },
    state::{StateDir, create_private_dir, remove_older},
    text::sha256_hex,
};

const FOLDER: &str = "supported";
const MAX_CHANGES: usize = 100;
const KEPT_FOR: Duration = Duration::from_secs(365 * 86_400);

/// One change that was supported.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct SupportedChange {
    /// A digest of what was claimed. A narrow claim must not settle anything for a wider one.
    pub claims: String,
    pub base: String,
    /// The commit that was checked out. The change is that commit, or becomes its child.
    pub head: String,
    /// A digest of the files that differ from the base.
    pub files: String,
}

/// A change that has been sent, and has no verdict yet.
pub struct JudgedChange {
    pub(super) file: PathBuf,
    pub(super) change: SupportedChange,
    /// The digest of the candidate as it was read.
    pub(super) candidate: String,
}

impl JudgedChange {
    /// `judged` is the digest of the tree that got the verdict, which differs if a file changed while it was sent.
    pub fn remember_as_supported(self, judged: &str) {
        if judged == self.candidate
            && let Err(error) = add(&self.file, self.change)
        {
            tracing::warn!(%error, "cannot remember that the change was supported");
        }
    }
}

/// Linked working trees share one.
pub fn list_file(repository: &Repository, subfolder: &RelPath) -> Option<PathBuf> {
    let shared = repository.common_folder().canonicalize().ok()?;
    let name = sha256_hex([shared.as_os_str().as_bytes(), b"\0", subfolder.as_bytes()].concat());
    Some(StateDir::open().ok()?.path().join(FOLDER).join(name))
}

fn read(file: &Path) -> Vec<SupportedChange> {
    fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

fn add(file: &Path, change: SupportedChange) -> io::Result<()> {
    let (mut changes, folder) = (read(file), file.parent().unwrap_or(file));
    if changes.contains(&change) {
        return Ok(());
    } else if changes.is_empty() {
        create_private_dir(folder)?;
        remove_older(folder, KEPT_FOR);
    }
    changes.push(change);
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&draft, serde_json::to_vec(&changes[changes.len().saturating_sub(MAX_CHANGES)..])?)?;
    draft.persist(file)?;
    Ok(())
}

/// The oldest first.
pub struct SupportedChanges(Vec<SupportedChange>);

impl SupportedChanges {
    pub fn read(repository: &Repository, subfolder: &RelPath) -> Self {
        Self(list_file(repository, subfolder).map(|file| read(&file)).unwrap_or_default())
    }

    /// The base against which exactly this commit's files were supported. With no `claims`, any claims count.
    pub fn base_of(
        &self,
        repository: &Repository,
        subfolder: &RelPath,
        (commit, parent): (ObjectId, Option<ObjectId>),
        claims: Option<&str>,
    ) -> Result<Option<ObjectId>, Error> {
        let heads = [Some(commit), parent].map(|id| id.map(|id| id.to_string()));
        let mut digests = BTreeMap::new();
        for change in self.0.iter().rev() {
            if !heads.iter().flatten().any(|head| *head == change.head)
                || claims.is_some_and(|own| own != change.claims)
            {
                continue;
            }
            let Some(base) = change.base.parse().ok().filter(|base| repository.has(*base)) else { continue };
            let digest = match digests.remove(&base) {
                Some(digest) => digest,
                None => digest_between(repository, base, commit, subfolder)?,
            };
            if digest.as_ref() == Some(&change.files) {
                return Ok(Some(base));
            }
            digests.insert(base, digest);
        }
        Ok(None)
    }
}

/// Each changed path, with its new kind and content, or none if it is gone.
pub fn digest_of(files: &BTreeMap<RelPath, Option<(Kind, Digest)>>) -> String {
    let mut hasher = Sha256::new();
    for (path, file) in files {
        hasher.update(Sha256::digest(path.as_bytes()));
        let (kind, digest) = file.map_or((u8::MAX, Digest::default()), |(kind, digest)| (kind as u8, digest));
        hasher.update([kind]);
        hasher.update(digest);
    }
    hex::encode(hasher.finalize())
}

/// None if a submodule moved, since its files are in another repository.
fn digest_between(
    repository: &Repository,
    base: ObjectId,
    commit: ObjectId,
    subfolder: &RelPath,
) -> Result<Option<String>, Error> {
    let mut files = BTreeMap::new();
    for change in repository.changes(base, commit, subfolder)? {
        let file = match change.after {
            None => None,
            Some((EntryKind::Blob, id)) => Some((Kind::File, id)),
            Some((EntryKind::BlobExecutable, id)) => Some((Kind::Executable, id)),
            Some((EntryKind::Link, id)) => Some((Kind::Symlink, id)),
            Some((EntryKind::Commit | EntryKind::Tree, _)) => return Ok(None),
        };
        let hashed = file.map(|(kind, id)| repository.content(id).map(|bytes| (kind, Sha256::digest(bytes).into())));
        files.insert(change.path, hashed.transpose()?);
    }
    Ok(Some(digest_of(&files)))
}
