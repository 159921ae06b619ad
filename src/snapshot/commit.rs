//! One commit of the repository around a folder, for whoever has to check that something is about it.

use std::path::Path;

use gix::ObjectId;

use super::{
    git::{GitFile, Repository},
    history::path_below,
};
use crate::model::{
    Error,
    tree::{BlobHasher, Entry, Kind, RelPath, Tree},
};

/// A commit, and the repository that has it.
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    object: ObjectId,
    repository: Repository,
    subfolder: RelPath,
}

impl Commit {
    pub fn find(folder: &Path, revision: &str) -> Result<Self, Error> {
        let untracked = || {
            Error::bad_input(format!(
                "This needs git, and {} is in no repository. Name a clone with --workspace.",
                folder.display()
            ))
        };
        let repository = Repository::around(folder, Default::default())?.ok_or_else(untracked)?;
        let (base, object) = repository.resolve(revision)?;
        let subfolder = path_below(folder, &repository.root).unwrap_or_default();
        let parents = repository.parents(object)?.iter().map(ToString::to_string).collect();
        Ok(Self { id: base.commit, parents, object, repository, subfolder })
    }

    /// The newest commit that this one and another of its repository both descend from.
    pub fn fork_point(&self, other: &Self) -> Option<String> {
        self.repository.fork_point(self.object, other.object).map(|id| id.to_string())
    }

    /// By its name in the folder.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        self.repository.read(self.object, &self.subfolder.join(name.as_bytes()).unwrap_or_default())
    }

    /// The folder's files as git stores them. They are hashed, and cannot be read.
    pub fn tree(&self) -> Result<Tree, Error> {
        let listing = self.repository.list(self.object, &self.subfolder)?;
        if let Some(submodule) = listing.unreadable_submodules.first() {
            return Err(Error::bad_input(format!(
                "The submodule {submodule} lacks the files of {:.12}. Run `git submodule update --init --recursive`.",
                self.id
            )));
        }
        let entry = |(path, file): (&RelPath, &GitFile)| {
            let entry = match (file.kind, listing.content(file)?) {
                (Kind::Symlink, target) => Entry::Symlink(target.into()),
                (kind, content) => Entry::File { blob: BlobHasher::of(&content), executable: kind == Kind::Executable },
            };
            Ok((path.clone(), entry))
        };
        listing.files.iter().map(entry).collect()
    }
}
