//! The other working trees of a workspace's repository.

use std::path::{Path, PathBuf};

use super::{Commit, git::Repository};
use crate::model::{Error, contract};

/// A workspace as another working tree of its repository has it.
pub struct Worktree {
    pub workspace: PathBuf,
}

impl Worktree {
    /// The one that `folder` is in. None if that is the workspace's own, or belongs to another repository.
    pub fn around(folder: &Path, workspace: &Path) -> Result<Option<Self>, Error> {
        let open = |folder| Repository::around(folder, Default::default());
        let (Some(own), Some(mut other)) = (open(workspace)?, open(folder)?) else { return Ok(None) };
        let shared = |repository: &Repository| repository.common_folder().canonicalize().ok();
        // The folder may be in a submodule of that working tree.
        while shared(&other) != shared(&own) {
            let outer = other.root.parent().and_then(|above| Repository::around(above, Default::default()).ok()?);
            let Some(outer) = outer else { return Ok(None) };
            other = outer;
        }
        let subfolder = workspace.strip_prefix(&own.root).unwrap_or(Path::new(""));
        let workspace = other.root.iter().chain(subfolder).collect();
        Ok((other.root != own.root).then_some(Self { workspace }))
    }

    /// The base for its work, given that of the original workspace. It may have branched off earlier, which must not
    /// be a way to a looser contract.
    pub fn base(&self, original: &str) -> Result<String, Error> {
        let (original, head) = (Commit::find(&self.workspace, original)?, Commit::find(&self.workspace, "HEAD")?);
        let Some(fork) = original.fork_point(&head) else { return Ok(original.id) };
        let has_the_same_contract =
            Commit::find(&self.workspace, &fork)?.read(contract::FILE)? == original.read(contract::FILE)?;
        Ok(if has_the_same_contract { fork } else { original.id })
    }
}
