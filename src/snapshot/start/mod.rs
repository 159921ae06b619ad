//! Where the work started, when nobody says. Committing must not move the start, or work would be its own base.

mod unverified;

use gix::ObjectId;

use super::{git::Repository, supported::SupportedChanges};
use crate::model::{Error, contract, tree::RelPath};

/// What a remote's default branch may be called, in the order in which they are tried.
const DEFAULT_BRANCHES: [&str; 5] = ["HEAD", "main", "master", "develop", "trunk"];
const MAX_COMMITS: usize = 1000;

/// What a base is wanted for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To judge the claims that have this digest.
    Claims(&'a str),
    /// To judge claims that are not known yet.
    AnyClaims,
    /// To judge a change again, against the base that it had.
    Repeat(ObjectId),
    /// Only to read the project. Nothing is judged, so a repository with no remote is taken at its word.
    Reading,
}

/// The commit that some work started from.
pub struct Start {
    pub commit: ObjectId,
    /// If the commit is the start because it was supported, the base that it had then.
    pub supported_against: Option<ObjectId>,
}

impl From<ObjectId> for Start {
    fn from(commit: ObjectId) -> Self {
        Self { commit, supported_against: None }
    }
}

/// The work whose start is looked for.
pub struct Work<'a> {
    pub repository: &'a Repository,
    pub subfolder: &'a RelPath,
    pub head: ObjectId,
    /// Otherwise `head` is all of it.
    pub includes_working_tree: bool,
}

impl Work<'_> {
    pub fn start(&self, purpose: Purpose) -> Result<Start, Error> {
        let claims = match purpose {
            Purpose::Claims(claims) => Some(claims),
            Purpose::AnyClaims => None,
            Purpose::Repeat(base) => return Ok(base.into()),
            Purpose::Reading => {
                let known = self.published()?.or_else(|| self.fork_from(["refs/heads/main", "refs/heads/master"]));
                return Ok(known.unwrap_or(self.head).into());
            }
        };
        let (unsettled, settled) = self.unsettled_commits(claims)?;
        if let Some(commit) = self.contracts_first_commit(&unsettled, settled.as_ref())? {
            if settled.is_none() {
                self.require_tests_as_written(unsettled.split_inclusive(|each| *each == commit).next().unwrap_or(&[]))?;
            }
            return Ok(commit.into());
        }
        let local_upstream = || self.fork_from(self.upstream().filter(|name| name.starts_with("refs/heads/")));
        match settled.or_else(|| local_upstream().map(Start::from)) {
            Some(start) => Ok(start),
            None => self.root_commit(&unsettled).map(Start::from),
        }
    }

    /// The newest commit of ours that is on a branch which the work is to join.
    fn published(&self) -> Result<Option<ObjectId>, Error> {
        let branches = self.repository.remote_branches()?;
        let mut remotes: Vec<_> = branches.iter().filter_map(|name| name.split('/').nth(2)).collect();
        remotes.dedup();
        let default_of = |remote| {
            let names = DEFAULT_BRANCHES.map(|name| format!("refs/remotes/{remote}/{name}"));
            names.into_iter().find(|name| self.repository.tip(name).is_some())
        };
        // An upstream with the branch's own name is where the work was pushed, unless nothing else is known.
        let own_name = self.repository.branch().map(|branch| format!("/{branch}"));
        let upstream = self.upstream().filter(|name| branches.contains(name));
        let (pushed, mut targets): (Vec<_>, Vec<_>) =
            upstream.into_iter().partition(|name| own_name.as_ref().is_some_and(|own| name.ends_with(own)));
        targets.extend(remotes.into_iter().filter_map(default_of));
        let Some(targets) = [&targets, &pushed, &branches].into_iter().find(|names| !names.is_empty()) else {
            return Ok(None);
        };
        match self.fork_from(targets) {
            None if self.repository.is_shallow()? => Err(too_shallow()),
            fork => Ok(fork),
        }
    }

    /// The full name of the ref that the checked-out branch tracks.
    fn upstream(&self) -> Option<String> {
        let branch = self.repository.branch().filter(|_| self.repository.head() == Ok(Some(self.head)))?;
        let merge = self.repository.setting(&format!("branch.{branch}.merge"))?;
        match self.repository.setting(&format!("branch.{branch}.remote"))?.as_str() {
            "." => Some(merge),
            remote => Some(format!("refs/remotes/{remote}/{}", merge.strip_prefix("refs/heads/")?)),
        }
    }

    /// The newest commit of ours that one of these refs has.
    fn fork_from(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<ObjectId> {
        let tips = names.into_iter().filter_map(|name| self.repository.tip(name.as_ref()));
        let forks = tips.filter_map(|tip| self.repository.fork_point(self.head, tip));
        forks.reduce(|newest, fork| if self.descends(fork, newest) { fork } else { newest })
    }

    fn descends(&self, commit: ObjectId, ancestor: ObjectId) -> bool {
        self.repository.fork_point(commit, ancestor) == Some(ancestor)
    }

    /// From `head` back along first parents, and then the published or supported commit at which they end.
    fn unsettled_commits(&self, claims: Option<&str>) -> Result<(Vec<ObjectId>, Option<Start>), Error> {
        let published = self.published()?;
        let supported = SupportedChanges::read(self.repository, self.subfolder);
        let (mut commits, mut next) = (Vec::new(), Some(self.head));
        while let Some(commit) = next.filter(|commit| Some(*commit) != published && commits.len() < MAX_COMMITS) {
            let parents = self.repository.parents(commit)?;
            let parent = parents.first().copied();
            if let Some(base) = supported.base_of(self.repository, self.subfolder, (commit, parent), claims)? {
                return Ok((commits, Some(Start { commit, supported_against: Some(base) })));
            }
            commits.push(commit);
            // A merge may have brought in what is published, and what came before it is then no start.
            let is_later = |parent| parents.len() == 1 || published.is_none_or(|own| self.descends(parent, own));
            next = parent.filter(|parent| self.repository.has(*parent) && is_later(*parent));
        }
        Ok((commits, published.map(Start::from)))
    }

    /// The commit that first adds the contract. It must not carry in with it what the judge would have refused.
    fn contracts_first_commit(&self, commits: &[ObjectId], settled: Option<&Start>) -> Result<Option<ObjectId>, Error> {
        let file = self.subfolder.join(contract::FILE.as_bytes()).unwrap_or_default();
        let has_contract = |commit| self.repository.read(commit, &file).map(|text| text.is_some());
        if commits.is_empty() || settled.map(|start| has_contract(start.commit)).transpose()? == Some(true) {
            return Ok(None);
        }
        for &commit in commits.iter().rev() {
            if !has_contract(commit)? {
                continue;
            }
            let is_a_start = match (settled, self.repository.parents(commit)?.first()) {
                (Some(settled), _) => self.only_sets_up(settled.commit, commit)?,
                (None, Some(&parent)) => {
                    self.repository.has(parent) && !has_contract(parent)? && !self.rewrites_tests(parent, commit)?
                }
                (None, None) => true,
            };
            return Ok(is_a_start.then_some(commit));
        }
        Ok(None)
    }

    /// The root, if it is in reach and hides no change.
    fn root_commit(&self, commits: &[ObjectId]) -> Result<ObjectId, Error> {
        let root = *commits.last().unwrap_or(&self.head);
        if !self.repository.parents(root)?.is_empty() {
            let too_long = || unknown(&format!("the history has over {MAX_COMMITS} commits"));
            return Err(if self.repository.is_shallow()? { too_shallow() } else { too_long() });
        }
        self.require_tests_as_written(commits)?;
        Ok(root)
    }
}

fn unknown(why: &str) -> Error {
    Error::no_base(format!(
        "Where the work started cannot be told: no remote has these commits, none was supported, and {why}. \
         Give --base the commit that it started from, which is HEAD if none of the work is committed."
    ))
}

fn too_shallow() -> Error {
    Error::no_base(
        "This shallow clone does not reach back to where the work started. Give --base that commit, or run \
         `git fetch --unshallow`.",
    )
}
