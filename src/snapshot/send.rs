//! Writes a workspace and its base as one archive, with the caller's own rights.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{Read, Write},
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use gix::ObjectId;

use super::{
    Entry, Kind, Notes, RelPath, Spool, Tree,
    archive::Archive,
    conversion::Conversions,
    git::{Listing, Repository},
    held_out,
    ignore::IGNORE_FILE,
    member,
    tree::Allowance,
    walk::{self, Content, Names, Rules, Walk},
};
use crate::claim::{Base, Finding, Options, Reason, Request};

/// What to snapshot.
#[derive(Clone, Default)]
pub struct Workspace {
    /// With no symlink in it.
    pub root: PathBuf,
    pub base: Option<String>,
    /// Sent even if git ignores them.
    pub outputs: Vec<RelPath>,
    /// The verifier's own inputs and outputs, which are no part of the work unless git tracks them.
    pub own_files: Vec<PathBuf>,
    /// A folder of held-out tests.
    pub hidden: Option<PathBuf>,
    /// A folder of downloads.
    pub packages: Option<PathBuf>,
    /// A commit to take in place of the working tree.
    pub candidate: Option<String>,
}

/// What is claimed of it.
#[derive(Default)]
pub struct Submission {
    pub run: serde_json::Value,
    pub claims: serde_json::Value,
    pub suite: serde_json::Value,
    pub options: Options,
}

/// What git knows of the workspace.
#[derive(Default)]
struct History {
    base: Option<(Base, Listing)>,
    candidate: Option<(ObjectId, Listing)>,
    conversions: Conversions,
    tracked: BTreeSet<RelPath>,
    submodules: BTreeSet<RelPath>,
    subfolder: RelPath,
    rules: Rules,
}

impl Workspace {
    pub fn write_archive(&self, submission: Submission, output: impl Write) -> Result<(), Finding> {
        let mut archive = Archive::new(output);
        self.fill(&mut archive, submission)?;
        archive.finish()
    }

    pub fn base_commit(&self) -> Result<Option<String>, Finding> {
        Ok(self.history()?.base.map(|(base, _)| base.commit))
    }

    /// The candidate's files by name, with the content of only the wanted ones.
    pub fn outline(&self, is_wanted: fn(&str) -> bool) -> Result<(Tree, Spool), Finding> {
        let history = self.history()?;
        let unheld = |error| Reason::InstrumentFault.because(format!("Cannot hold the manifests: {error}."));
        let (mut tree, spool) = (Tree::default(), Spool::create_in(&std::env::temp_dir()).map_err(unheld)?);
        let mut add = |path: &RelPath, kind, bytes: Vec<u8>| {
            let entry = match kind {
                Kind::Symlink => Entry::Symlink(bytes.into()),
                _ => Entry::File { blob: spool.add(&bytes).map_err(unheld)?, executable: false },
            };
            tree.insert(path.clone(), entry);
            Ok(())
        };
        let is_read = |path: &RelPath| is_wanted(&path.to_string());
        match &history.candidate {
            Some((_, listing)) => listing.files.iter().try_for_each(|(path, file)| {
                add(
                    path,
                    file.kind,
                    if is_read(path) || file.kind == Kind::Symlink { file.content()? } else { Vec::new() },
                )
            })?,
            None => drop(self.walk(&history, &mut |path, content| match content {
                Content::Symlink(target) => add(path, Kind::Symlink, target),
                Content::File { file, kind, .. } => {
                    let mut bytes = Vec::new();
                    file.take(if is_read(path) { 64 << 20 } else { 0 })
                        .read_to_end(&mut bytes)
                        .map_err(walk::unreadable(path))?;
                    add(path, kind, bytes)
                }
            })?),
        }
        Ok((tree, spool))
    }

    fn walk(
        &self,
        history: &History,
        found: &mut dyn FnMut(&RelPath, Content) -> Result<(), Finding>,
    ) -> Result<Notes, Finding> {
        let own_files: Vec<_> = self.own_files.iter().filter_map(|path| path_below(path, &self.root)).collect();
        let (base, left_out, newly_ignored) =
            (history.base.as_ref().map(|(_, listing)| listing), Names::default(), Names::default());
        Walk { tracked: &history.tracked, base, own_files: &own_files, found, left_out, newly_ignored }
            .run(&open_folder(&self.root)?, &history.rules)
    }

    fn fill(&self, archive: &mut Archive<impl Write>, submission: Submission) -> Result<(), Finding> {
        let Submission { run, claims, suite, options } = submission;
        let history = self.history()?;
        let (base, listing) = history.base.as_ref().map(|(base, listing)| (base.clone(), listing)).unzip();
        archive.json(member::REQUEST, &Request { version: Request::VERSION, run, claims, suite, base, options })?;

        let (mut notes, unchanged) = match &history.candidate {
            None => self.add_working_tree(archive, &history)?,
            Some((commit, own)) => {
                archive.commit(member::CANDIDATE, own, &BTreeSet::new(), &history.conversions)?;
                let at_base =
                    |path| listing.and_then(|listing| listing.files.get(path)).map(|file| (file.kind, file.id));
                let unchanged = own
                    .files
                    .iter()
                    .filter(|(path, file)| file.kind != Kind::Symlink && at_base(*path) == Some((file.kind, file.id)));
                let missing_submodules = own.unreadable_submodules.iter().map(ToString::to_string).collect();
                let notes =
                    Notes { candidate_commit: Some(commit.to_string()), missing_submodules, ..Notes::default() };
                (notes, unchanged.map(|(path, _)| path.clone()).collect())
            }
        };
        for (section, folder) in [(member::HIDDEN, &self.hidden), (member::PACKAGES, &self.packages)] {
            let mut allowance = Allowance::default();
            let mut add =
                |path: &RelPath, content| archive.content(section, path, content, &mut allowance, None).map(drop);
            folder.iter().try_for_each(|folder| held_out::walk(folder, &mut add))?;
        }
        if let Some(listing) = listing {
            archive.commit(member::BASE, listing, &unchanged, &history.conversions)?;
            let unreadable = listing.unreadable_submodules.iter().filter(|path| history.tracked.contains(*path));
            notes.missing_submodules.extend(unreadable.map(ToString::to_string));
        }
        notes.missing_submodules.sort();
        notes.missing_submodules.dedup();
        notes.subfolder = (!history.subfolder.is_root()).then(|| history.subfolder.to_string());
        archive.json(member::NOTES, &notes)
    }

    /// Also returns the files that are as the base has them.
    fn add_working_tree(
        &self,
        archive: &mut Archive<impl Write>,
        history: &History,
    ) -> Result<(Notes, BTreeSet<RelPath>), Finding> {
        let root = open_folder(&self.root)?;
        let mut allowance = Allowance::default();
        let (mut sent, mut unchanged) = (BTreeSet::new(), BTreeSet::new());
        let mut notes = self.walk(history, &mut |path, content| {
            let stored = history.base.as_ref().and_then(|(_, listing)| listing.files.get(path));
            if archive.content(
                member::CANDIDATE,
                path,
                content,
                &mut allowance,
                stored.zip(Some(&history.conversions)),
            )? {
                unchanged.insert(path.clone());
            }
            sent.insert(path.clone());
            Ok(())
        })?;
        for path in self.outputs.iter().filter(|path| !sent.contains(*path)).collect::<BTreeSet<_>>() {
            if let Some(content) = walk::open_below(&root, path)? {
                archive.content(member::IGNORED, path, content, &mut allowance, None)?;
            }
        }
        let is_empty = |folder: &&RelPath| !sent.iter().any(|path| path.below(folder).is_some());
        notes.missing_submodules = history.submodules.iter().filter(is_empty).map(ToString::to_string).collect();
        Ok((notes, unchanged))
    }

    fn history(&self) -> Result<History, Finding> {
        let without_git = || match self.base.as_ref().or(self.candidate.as_ref()) {
            None => Ok(History::default()),
            Some(_) => Err(Reason::BadInput.because(format!(
                "--base and --candidate need git, and no repository tracks {}. Leave them out, or commit the base.",
                self.root.display()
            ))),
        };
        let Some(repository) = Repository::around(&self.root)? else { return without_git() };
        let subfolder = path_below(&self.root, &repository.root).unwrap_or_default();
        let mut history = History::default();

        let named =
            self.candidate.as_deref().map(|revision| repository.base(Some(revision), None)).transpose()?.flatten();
        history.candidate = named
            .as_ref()
            .map(|(_, commit)| repository.list(*commit, &subfolder).map(|listing| (*commit, listing)))
            .transpose()?;
        let head = named.map_or_else(|| repository.head(), |(_, commit)| Ok(Some(commit)))?;
        let base = repository.base(self.base.as_deref(), head)?;
        let base_commit = base.as_ref().map(|(_, commit)| *commit);
        if let Some((base, commit)) = base {
            let listing = repository.list(commit, &subfolder)?;
            history.conversions = Conversions::read(
                &repository,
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
                history.tracked.insert(path);
            }
        }

        history.rules = rules_above(&repository, base_commit, &subfolder)?;
        if history.tracked.is_empty() && history.rules.candidate.ignores(&RelPath::default(), true) {
            // An ignored folder is no part of the repository around it.
            return without_git();
        }
        Ok(History { subfolder, ..history })
    }
}

/// The ignore rules that reach a workspace from the folders above it.
fn rules_above(repository: &Repository, base: Option<ObjectId>, subfolder: &RelPath) -> Result<Rules, Finding> {
    let root = open_folder(&repository.root)?;
    let (mut rules, mut folder) = (Rules::default(), RelPath::default());
    for name in subfolder.names() {
        let file = folder.join(IGNORE_FILE).map_err(walk::unreadable(subfolder))?;
        let own = walk::open_below(&root, &file)?.map(|content| walk::read_text(content, &file)).transpose()?;
        let at_base = base.map(|commit| repository.read(commit, &file)).transpose()?.flatten();
        rules.candidate = rules.candidate.inside(&folder, own.as_deref());
        rules.base = rules.base.inside(&folder, at_base.as_deref());
        folder = folder.join(name).map_err(walk::unreadable(subfolder))?;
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
        let folder = RelPath::stored(folder).map_err(walk::unreadable(subfolder))?;
        let file = folder.join(b".gitattributes").map_err(walk::unreadable(subfolder))?;
        Ok((folder, repository.read(base, &file)?.unwrap_or_default()))
    };
    folders.map(read).collect()
}

fn path_below(path: &Path, folder: &Path) -> Option<RelPath> {
    RelPath::stored(path.strip_prefix(folder).ok()?.as_os_str().as_bytes()).ok()
}

fn open_folder(path: &Path) -> Result<OwnedFd, Finding> {
    File::open(path).map(OwnedFd::from).map_err(walk::unreadable(&RelPath::default()))
}
