//! Writes a workspace and its base as one archive, with the caller's own rights.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Write,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use gix::ObjectId;

use super::{
    RelPath,
    archive::Archive,
    git::{Listing, Repository},
    held_out,
    ignore::IGNORE_FILE,
    member,
    tree::Allowance,
    walk::{self, Names, Rules, Walk},
};
use crate::claim::{Base, Finding, Options, Reason, Request};

/// What to snapshot.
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
}

/// What is claimed of it.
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

    fn fill(&self, archive: &mut Archive<impl Write>, submission: Submission) -> Result<(), Finding> {
        let Submission { run, claims, suite, options } = submission;
        let history = self.history()?;
        let (base, listing) = history.base.unzip();
        archive.json(member::REQUEST, &Request { version: Request::VERSION, run, claims, suite, base, options })?;

        let root = open_folder(&self.root)?;
        let mut allowance = Allowance::default();
        let (mut sent, mut unchanged) = (BTreeSet::new(), BTreeSet::new());
        let mut found = |path: &RelPath, content| {
            let at_base = listing.as_ref().and_then(|listing| listing.files.get(path));
            if archive.content(
                member::CANDIDATE,
                path,
                content,
                &mut allowance,
                at_base.map(|file| (file.kind, file.id)),
            )? {
                unchanged.insert(path.clone());
            }
            sent.insert(path.clone());
            Ok(())
        };
        let own_files: Vec<_> = self.own_files.iter().filter_map(|path| path_below(path, &self.root)).collect();
        let walk = Walk {
            tracked: &history.tracked,
            base: listing.as_ref(),
            own_files: &own_files,
            found: &mut found,
            left_out: Names::default(),
            newly_ignored: Names::default(),
        };
        let mut notes = walk.run(&root, &history.rules)?;

        for path in self.outputs.iter().filter(|path| !sent.contains(*path)).collect::<BTreeSet<_>>() {
            if let Some(content) = walk::open_below(&root, path)? {
                archive.content(member::IGNORED, path, content, &mut allowance, None)?;
            }
        }
        if let Some(folder) = &self.hidden {
            let mut allowance = Allowance::default();
            held_out::walk(folder, |path, content| {
                archive.content(member::HIDDEN, path, content, &mut allowance, None).map(drop)
            })?;
        }
        let is_empty = |folder: &&RelPath| !sent.iter().any(|path| path.below(folder).is_some());
        let mut missing: BTreeSet<_> = history.submodules.iter().filter(is_empty).collect();
        if let Some(listing) = &listing {
            archive.base(listing, &unchanged)?;
            missing.extend(listing.unreadable_submodules.iter().filter(|path| history.tracked.contains(*path)));
        }
        notes.missing_submodules = missing.into_iter().map(ToString::to_string).collect();
        notes.subfolder = (!history.subfolder.is_root()).then(|| history.subfolder.to_string());
        archive.json(member::NOTES, &notes)
    }

    fn history(&self) -> Result<History, Finding> {
        let without_git = || match &self.base {
            None => Ok(History::default()),
            Some(_) => Err(Reason::BadInput.because(format!(
                "--base needs git, and no repository tracks {}. Leave --base out, or commit the base.",
                self.root.display()
            ))),
        };
        let Some(repository) = Repository::around(&self.root)? else { return without_git() };
        let subfolder = path_below(&self.root, &repository.root).unwrap_or_default();
        let mut history = History::default();

        let (base, head) = (repository.base(self.base.as_deref())?, repository.head()?);
        let base_commit = base.as_ref().map(|(_, commit)| *commit);
        if let Some((base, commit)) = base {
            history.base = Some((base, repository.list(commit, &subfolder)?));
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

fn path_below(path: &Path, folder: &Path) -> Option<RelPath> {
    RelPath::stored(path.strip_prefix(folder).ok()?.as_os_str().as_bytes()).ok()
}

fn open_folder(path: &Path) -> Result<OwnedFd, Finding> {
    File::open(path).map(OwnedFd::from).map_err(walk::unreadable(&RelPath::default()))
}
