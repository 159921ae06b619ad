//! A folder of held-out tests, read as a workspace is: symlinks are not followed.

use std::{collections::BTreeSet, fs::File, io::Read, path::Path};

use super::{
    Entry, Kind, RelPath, Spool, Tree,
    tree::Allowance,
    walk::{self, Content, Names, Rules, Walk},
};
use crate::claim::{Finding, Reason};

pub fn walk(folder: &Path, mut found: impl FnMut(&RelPath, Content) -> Result<(), Finding>) -> Result<(), Finding> {
    let unusable = |problem: String| {
        let folder = folder.display();
        Reason::BadInput.because(format!("Cannot use {folder} as held-out tests: {problem}. Name a folder of tests."))
    };
    let root = File::open(folder.join(".")).map_err(|error| unusable(error.to_string()))?;
    let mut is_empty = true;
    let mut unless_cached = |path: &RelPath, content| {
        if path.names().any(|name| name == b"__pycache__") {
            return Ok(());
        }
        is_empty = false;
        found(path, content)
    };
    let (left_out, newly_ignored) = (Names::default(), Names::default());
    Walk { tracked: &BTreeSet::new(), base: None, own_files: &[], found: &mut unless_cached, left_out, newly_ignored }
        .run(&root.into(), &Rules::default())?;
    if is_empty { Err(unusable("it has no files".into())) } else { Ok(()) }
}

/// For a folder that the operator has registered.
pub fn read_held_out(folder: &Path, spool: &Spool) -> Result<Tree, Finding> {
    let (mut tree, mut allowance) = (Tree::default(), Allowance::default());
    walk(folder, |path, content| {
        let entry = match content {
            Content::Symlink(target) => Entry::Symlink(target.into()),
            Content::File { file, length, kind } => {
                allowance.spend(path, kind, length)?;
                let mut bytes = Vec::new();
                let blob = file.take(length).read_to_end(&mut bytes).and_then(|_| spool.add(&bytes));
                Entry::File { blob: blob.map_err(walk::unreadable(path))?, executable: kind == Kind::Executable }
            }
        };
        tree.insert(path.clone(), entry);
        Ok(())
    })?;
    Ok(tree)
}
