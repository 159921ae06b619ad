//! What git knows of a workspace.

use std::{collections::BTreeSet, os::unix::ffi::OsStrExt, path::Path};

use gix::ObjectId;

use super::{
    RelPath, Workspace,
    conversion::{ATTRIBUTES_FILE, Conversions},
    disk::{Root, unreadable},
    git::{Listing, Repository},
    ignore::IGNORE_FILE,
    memory::TreeObjects,
    walk::Rules,
};
use crate::claim::{Base, Finding, Reason};

#[derive(Default)]
pub struct History {
    pub base: Option<(Base, Listing)>,
    pub candidate: Option<(ObjectId, Listing)>,
    pub conversions: Conversions,
    pub converts_line_endings: bool,
    /// In order.
    pub tracked: Vec<RelPath>,
    pub submodules: BTreeSet<RelPath>,
    pub subfolder: RelPath,
    pub rules: Rules,
}

impl History {
    pub fn of(workspace: &Workspace, trees: TreeObjects) -> Result<Self, Finding> {
        let without_git = || match workspace.base.as_ref().or(workspace.candidate.as_ref()) {
            None => Ok(Self::default()),
            Some(_) => Err(Reason::BadInput.because(format!(
                "--base and --candidate need git, and no repository tracks {}. Leave them out, or commit the base.",
                workspace.root.display()
            ))),
        };
        let Some(repository) = Repository::around(&workspace.root, trees)? else { return without_git() };
        let subfolder = path_below(&workspace.root, &repository.root).unwrap_or_default();
        let mut history = Self { converts_line_endings: repository.converts_line_endings(), ..Self::default() };

        let named =
            workspace.candidate.as_deref().map(|revision| repository.base(Some(revision), None)).transpose()?.flatten();
        history.candidate = named
            .as_ref()
            .map(|(_, commit)| repository.list(*commit, &subfolder).map(|listing| (*commit, listing)))
            .transpose()?;
        let head = named.map_or_else(|| repository.head(), |(_, commit)| Ok(Some(commit)))?;
        let base = repository.base(workspace.base.as_deref(), head)?;
        let base_commit = base.as_ref().map(|(_, commit)| *commit);
        if let Some((base, commit)) = base {
            let listing = repository.list(commit, &subfolder)?;
            history.conversions = Conversions::read(
                &repository,
                history.converts_line_endings,
                attributes_above(&repository, commit, &subfolder)?,
                &subfolder,
                &listing,
            )?;
            history.base = Some((base, listing));
        }
        let other_head =
            head.filter(|head| Some(*head) != base_commit).map(|head| repository.list(head, &subfolder)).transpose()?;
        for listing in other_head.iter().chain(history.base.iter().map(|(_, listing)| listing)) {
            history.tracked.extend(listing.files.keys().chain(&listing.submodules).cloned());
        }
        for (path, is_submodule) in repository.indexed()? {
            if let Some(path) = path.below(&subfolder) {
                history.submodules.extend(is_submodule.then(|| path.clone()));
                history.tracked.push(path);
            }
        }
        history.tracked.sort();
        history.tracked.dedup();

        history.rules = rules_above(&repository, base_commit, &subfolder)?;
        if history.tracked.is_empty() && history.rules.candidate.ignores(&RelPath::default(), true) {
            // An ignored folder is no part of the repository around it.
            return without_git();
        }
        Ok(Self { subfolder, ..history })
    }
}

/// The ignore rules that reach a workspace from the folders above it.
fn rules_above(repository: &Repository, base: Option<ObjectId>, subfolder: &RelPath) -> Result<Rules, Finding> {
    let mut root = Root::of_workspace(&repository.root)?;
    let (mut rules, mut folder) = (Rules::default(), RelPath::default());
    for name in subfolder.names() {
        let file = folder.join(IGNORE_FILE).map_err(unreadable(subfolder))?;
        let own = root.file(&file)?.map(|opened| opened.text(&file)).transpose()?;
        let at_base = base.map(|commit| repository.read(commit, &file)).transpose()?.flatten();
        rules.candidate = rules.candidate.inside(&folder, own.as_deref());
        rules.base = rules.base.inside(&folder, at_base.as_deref());
        folder = folder.join(name).map_err(unreadable(subfolder))?;
    }
    Ok(Rules { candidate: rules.candidate.seen_from(subfolder), base: rules.base.seen_from(subfolder) })
}

fn attributes_above(
    repository: &Repository,
    base: ObjectId,
    subfolder: &RelPath,
) -> Result<Vec<(RelPath, Vec<u8>)>, Finding> {
    let folders = [&b""[..]].into_iter().filter(|_| !subfolder.is_root()).chain(subfolder.folders());
    let read = |folder| {
        let folder = RelPath::stored(folder).map_err(unreadable(subfolder))?;
        let file = folder.join(ATTRIBUTES_FILE).map_err(unreadable(subfolder))?;
        Ok((folder, repository.read(base, &file)?.unwrap_or_default()))
    };
    folders.map(read).collect()
}

pub fn path_below(path: &Path, folder: &Path) -> Option<RelPath> {
    RelPath::stored(path.strip_prefix(folder).ok()?.as_os_str().as_bytes()).ok()
}
