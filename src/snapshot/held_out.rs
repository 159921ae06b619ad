//! A folder of held-out tests, read as a workspace is: symlinks are not followed.

use std::path::Path;

use super::{
    RequestBlobs,
    disk::{Opened, Root, changed_meanwhile, unreadable},
    walk::{Found, Rules, Walk},
};
use crate::model::{
    Error,
    tree::{Allowance, Entry, Kind, RelPath, Tree},
};

/// What the folder has at one path.
pub enum Content {
    File(Opened),
    Symlink(Vec<u8>),
}

pub fn walk(folder: &Path, mut found: impl FnMut(&RelPath, Content) -> Result<(), Error>) -> Result<(), Error> {
    let unusable = |problem: String| {
        let folder = folder.display();
        Error::bad_input(format!("Cannot use {folder} as held-out tests: {problem}. Name a folder of tests."))
    };
    let mut root = Root::open(folder).map_err(|error| unusable(error.to_string()))?;
    let target = |_: &RelPath, found: Found| Ok(if let Found::Symlink(target) = found { Some(target) } else { None });
    let (mut files, _) =
        Walk { tracked: &[], base: None, own_files: &[], examine: &target }.run(&root.handle, &Rules::default())?;
    files.retain(|(path, _)| path.names().all(|name| name != b"__pycache__"));
    if files.is_empty() {
        return Err(unusable("it has no files".into()));
    }
    files.into_iter().try_for_each(|(path, target)| match target {
        Some(target) => found(&path, Content::Symlink(target)),
        None => found(&path, Content::File(root.file(&path)?.ok_or_else(|| changed_meanwhile(&path))?)),
    })
}

/// For a folder that the operator has registered.
pub fn read_held_out(folder: &Path, blobs: &RequestBlobs) -> Result<Tree, Error> {
    let (mut tree, mut allowance) = (Tree::default(), Allowance::default());
    walk(folder, |path, content| {
        let entry = match content {
            Content::Symlink(target) => Entry::Symlink(target.into()),
            Content::File(opened) => {
                allowance.spend(path, opened.kind(), opened.length())?;
                let executable = opened.kind() == Kind::Executable;
                Entry::File { blob: blobs.add(&opened.bytes(path)?).map_err(unreadable(path))?, executable }
            }
        };
        tree.insert(path.clone(), entry);
        Ok(())
    })?;
    Ok(tree)
}
