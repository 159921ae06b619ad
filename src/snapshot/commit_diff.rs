//! The files that differ between two commits. Folders that are the same are not read.

use std::collections::BTreeMap;

use gix::{ObjectId, objs::tree::EntryKind};

use super::git::{Repository, damaged};
use crate::model::{
    Error,
    tree::{Allowance, Kind, RelPath},
};

/// A file or a submodule, as a commit has it.
pub type Version = (EntryKind, ObjectId);

/// One path, as each of two commits has it.
pub struct Change {
    pub path: RelPath,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl Repository {
    /// Paths are from `subfolder`, and nothing outside it counts.
    pub fn changes(&self, before: ObjectId, after: ObjectId, subfolder: &RelPath) -> Result<Vec<Change>, Error> {
        let (mut changes, mut allowance) = (Vec::new(), Allowance::default());
        let mut folders = vec![(RelPath::default(), [self.folder(before, subfolder)?, self.folder(after, subfolder)?])];
        while let Some((folder, trees)) = folders.pop() {
            let mut names = BTreeMap::<_, [Option<Version>; 2]>::new();
            for (side, tree) in trees.into_iter().enumerate() {
                for entry in tree.map(|tree| self.entries(tree)).transpose()?.unwrap_or_default() {
                    names.entry(entry.filename).or_default()[side] = Some((entry.mode.kind(), entry.oid));
                }
            }
            for (name, versions) in names.into_iter().filter(|(_, [before, after])| before != after) {
                let path = folder.join(&name).map_err(damaged)?;
                allowance.spend(&path, Kind::File, 0)?;
                let is_tree = |version: &Version| version.0 == EntryKind::Tree;
                let trees = versions.map(|version| version.filter(is_tree).map(|(_, id)| id));
                let [before, after] = versions.map(|version| version.filter(|version| !is_tree(version)));
                if trees != [None, None] {
                    folders.push((path.clone(), trees));
                }
                if before != after {
                    changes.push(Change { path, before, after });
                }
            }
        }
        Ok(changes)
    }
}
