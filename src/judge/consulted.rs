//! Which paths the judge can look at. With only these, it gives the verdicts that it gives with the whole trees.

use std::collections::BTreeSet;

use super::causes::{missing_packages, provides};
use crate::{
    claim::{Claim, RunRecord},
    snapshot::{Entry, Excerpt, RelPath, Tree},
};

pub struct Consulted {
    named: BTreeSet<RelPath>,
    /// Python packages that some run could not import.
    packages: BTreeSet<String>,
}

impl Consulted {
    /// `messages` has whatever the runs said of their failures.
    pub fn by<'a>(record: &RunRecord, claims: &[Claim], messages: impl Iterator<Item = &'a str>) -> Self {
        let folders = record.commands.iter().filter_map(|recorded| RelPath::typed(&recorded.working_dir).ok());
        let files = claims.iter().flat_map(|claim| &claim.assertion).flat_map(|assertion| assertion.paths());
        Self { named: folders.chain(files).collect(), packages: messages.flat_map(missing_packages).collect() }
    }

    pub fn in_tree(&self, tree: &Tree) -> Excerpt {
        let named = self.named.iter().filter(|path| !path.is_root());
        let real: BTreeSet<_> = named.clone().filter_map(|path| tree.resolve(path).ok()).collect();
        let has_named = named.count() > 0;
        let is_consulted = |(path, entry): &(&RelPath, &Entry)| {
            (has_named && (matches!(entry, Entry::Symlink(_)) || real.contains(*path)))
                || self.packages.iter().any(|package| provides(path.as_bytes(), package))
        };
        // One file shows that a folder is there.
        tree.iter().filter(is_consulted).chain(real.iter().filter_map(|folder| tree.inside(folder).next())).collect()
    }
}
