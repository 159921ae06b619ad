//! The packages that a tree declares, read from its manifests and lock files without running anything.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha384, Sha512};

use super::{
    Ecosystem,
    remote::Remote,
    toolchain::{self, Asked, Tools},
};
use crate::{
    input,
    model::{
        contract::{self, Contract},
        tree::{Entry, RelPath, Tree},
    },
    snapshot::RequestBlobs,
    text::{abbreviated_list, decode, sha256_hex},
};

const MAX_MANIFEST_BYTES: u64 = 32 << 20;
const DEBIAN_LIST: &str = "apt.txt";
/// Before the name of a package that is needed only to install the project itself.
pub const BUILD: &str = "build:";
pub const DEBIAN: &str = "debian:";

/// The packages that one project asks for. Its digest names the image that has them.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Needs {
    /// By name.
    pub ecosystem: &'static str,
    /// The project's folder in the workspace.
    pub root: String,
    /// For each name, what is asked of it. The project's own version and settings are not here.
    pub declared: BTreeMap<String, BTreeSet<String>>,
    /// For each name, the versions that a lock file allows.
    pub locked: BTreeMap<String, BTreeSet<Locked>>,
    /// For each name, what a constraints file allows where that is not one version, or any other setting that shapes it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constrained: BTreeMap<String, BTreeSet<String>>,
    /// The toolchain and the servers that the stock image lacks.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: Tools,
    /// Each of those in words, with what asks for it.
    #[serde(skip)]
    pub tools_in_words: BTreeMap<String, String>,
    /// The package manager and its version, unless it is the one that comes with the toolchain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<(String, String)>,
    /// Packages that come from a repository or a URL.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub remote: BTreeMap<String, Remote>,
    /// Packages from elsewhere that nothing pins, or that are outside the workspace.
    pub unfetchable: BTreeSet<String>,
    /// Python's extras that are installed with the project.
    pub extras: BTreeSet<String>,
    /// The project's other packages, by their folders from its root.
    pub members: BTreeSet<String>,
    /// Installing can depend on more than is declared, so only projects of one name share an image.
    pub project: String,
    /// No lock file pins the packages, so they are resolved when they are downloaded.
    #[serde(skip)]
    pub is_unlocked: bool,
    /// Requirements and constraints files by their paths in the workspace, since they can have any name.
    #[serde(skip)]
    pub included_files: BTreeSet<String>,
}

/// One version that a lock file allows.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Locked {
    pub version: String,
    /// When this version applies, in the ecosystem's own terms.
    pub condition: String,
    /// SHA-256 in hex, or as the lock file spells other kinds.
    pub hashes: BTreeSet<String>,
}

/// A project's files, by their paths from its root.
#[derive(Clone)]
pub struct Project<'a> {
    pub tree: &'a Tree,
    pub blobs: &'a RequestBlobs,
    pub root: RelPath,
}

impl<'a> Project<'a> {
    fn around(directory: &RelPath, ecosystem: &dyn Ecosystem, tree: &'a Tree, blobs: &'a RequestBlobs) -> Self {
        Self { tree, blobs, root: root_of(ecosystem, tree, directory).unwrap_or_default() }
    }

    /// The path in the workspace that a name leads to.
    pub fn locate(&self, name: &str) -> Result<RelPath, String> {
        self.tree.resolve(&RelPath::typed(&format!("{}/{name}", self.root))?)
    }

    /// The project's own folder, and then each one above it.
    pub fn and_above(&self) -> Vec<Self> {
        let above = self.root.folders().filter_map(|folder| RelPath::stored(folder).ok());
        let mut roots: Vec<_> = [RelPath::default()].into_iter().chain(above).chain([self.root.clone()]).collect();
        roots.dedup();
        roots.into_iter().rev().map(|root| Self { root, ..*self }).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.locate(name).is_ok_and(|path| self.tree.get(path.as_bytes()).is_some())
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str) -> Result<String, String> {
        let path = self.locate(name)?;
        decode(&self.bytes(name)?).map(Into::into).map_err(|problem| format!("in {path}, {problem}"))
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>, String> {
        let (named, path) = (RelPath::typed(&format!("{}/{name}", self.root))?, self.locate(name)?);
        match self.tree.get(path.as_bytes()) {
            Some(Entry::File { blob, .. }) if blob.length > MAX_MANIFEST_BYTES => Err(format!("{path} is over 32 MiB")),
            Some(Entry::File { blob, .. }) => self.blobs.read(blob).map_err(|error| error.to_string()),
            _ if self.tree.get(named.as_bytes()).is_some() => Err(format!(
                "{named} is a link to {path}, which is not in the tree. Commit that file, or remove the link"
            )),
            _ => Ok(Vec::new()),
        }
    }

    pub fn toml(&self, name: &str) -> Result<Value, String> {
        input::from_toml(&self.text(name)?).map_err(|problem| format!("in {name}, {problem}"))
    }

    pub fn json(&self, name: &str) -> Result<Value, String> {
        match self.text(name)?.trim() {
            "" => Ok(Value::Null),
            text => input::from_json(text).map_err(|problem| format!("in {name}, {problem}")),
        }
    }

    /// Those that end so, in any letter case.
    pub fn paths(&self, ending: &str) -> impl Iterator<Item = String> {
        let has_ending =
            |path: &[u8]| path[path.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes());
        let paths = self.tree.inside(&self.root).map(|(path, _)| path).filter(move |path| has_ending(path.as_bytes()));
        paths.filter_map(|path| Some(path.below(&self.root)?.to_string()))
    }
}

impl Needs {
    /// `directory` is where the command runs.
    pub fn of(
        ecosystem: &dyn Ecosystem,
        tree: &Tree,
        blobs: &RequestBlobs,
        directory: &RelPath,
    ) -> Result<Self, String> {
        let project = Project::around(directory, ecosystem, tree, blobs);
        let mut needs = Self { ecosystem: ecosystem.name(), root: project.root.to_string(), ..Self::default() };
        ecosystem.read_needs(&project, &mut needs)?;
        needs.read_tools(ecosystem, &project)?;
        for name in project
            .text(DEBIAN_LIST)?
            .lines()
            .flat_map(|line| line.split('#').next().unwrap_or(line).split_whitespace())
        {
            let is_plain = name.chars().all(|each| each.is_ascii_alphanumeric() || "+-.".contains(each));
            if !is_plain || !name.starts_with(char::is_alphanumeric) {
                return Err(format!("{name:?} in {DEBIAN_LIST} is not the name of a Debian package"));
            }
            needs.declare(&format!("{DEBIAN}{}", name.to_lowercase()), "");
        }
        Ok(needs)
    }

    /// The toolchain and the servers alone.
    pub fn tools_of(
        ecosystem: &dyn Ecosystem,
        tree: &Tree,
        blobs: &RequestBlobs,
        directory: &RelPath,
    ) -> Result<Self, String> {
        let project = Project::around(directory, ecosystem, tree, blobs);
        let mut needs = Self::default();
        needs.read_tools(ecosystem, &project).map(|()| needs)
    }

    fn read_tools(&mut self, ecosystem: &dyn Ecosystem, project: &Project) -> Result<(), String> {
        // A contract that cannot be used is reported where it is applied.
        let contract = Contract::in_tree(project.tree, project.blobs, "project").ok().flatten();
        let mut chosen = contract.iter().flat_map(|contract| &contract.toolchains);
        if let Some((name, _)) = chosen.clone().find(|(name, _)| super::named(name).is_none()) {
            return Err(format!("in {}, `toolchains` has {name:?}, and may have {}", contract::FILE, super::names()));
        }
        let chosen =
            chosen.find(|(name, _)| *name == ecosystem.name()).and_then(|(_, text)| Asked::by(contract::FILE, text));
        let toolchain = ecosystem.toolchain();
        let asked = match chosen.map_or_else(|| toolchain.pinned_in(project), |chosen| Ok(Some(chosen)))? {
            None => ecosystem.versions_allowed(project)?,
            pinned => pinned,
        };
        if let Some(Asked { text, source }) = asked
            && let Some(versions) = toolchain.to_install(&text)
        {
            self.add_tool(toolchain.package, versions, format!("{} {text} ({source})", toolchain.language));
        }
        let Some(contract) = &contract else { return Ok(()) };
        for check in contract.checks.values() {
            let folder = RelPath::typed(&check.working_dir).unwrap_or_default();
            let is_its =
                contract.image_of(check).is_none_or(|image| image.trim().eq_ignore_ascii_case(ecosystem.name()))
                    && root_of(ecosystem, project.tree, &folder).unwrap_or_default() == project.root;
            for (name, service) in contract.services_of(check).filter(|_| is_its) {
                let Some(package) = service.kind.map(|kind| kind.package()) else { continue };
                let versions = service.version.as_ref().map(|version| format!("={version}")).unwrap_or_default();
                self.add_tool(package, versions.clone(), format!("{package}{versions} (the service `{name}`)"));
            }
        }
        Ok(())
    }

    fn add_tool(&mut self, package: &str, versions: String, in_words: String) {
        self.tools.insert(package.into(), versions);
        self.tools_in_words.insert(package.into(), in_words);
    }

    /// Why its packages cannot be downloaded, if that shows beforehand.
    pub fn obstacle(&self) -> Option<String> {
        (!self.unfetchable.is_empty()).then(|| {
            format!(
                "{} would come from outside the workspace, from another registry, or from a repository or a URL that no \
                 commit id or hash pins. Pin those, publish them to your index, or pin an image of your own that has them",
                abbreviated_list(&self.unfetchable)
            )
        })
    }

    /// Why a policy with these hosts does not let its packages be downloaded, if it does not.
    pub fn refused_by(&self, hosts: &[String]) -> Option<String> {
        let (name, remote) = self.remote.iter().find(|(_, remote)| !remote.is_allowed_by(hosts))?;
        Some(format!("{name} comes from {}, which is not among the policy's `environments.hosts`.", remote.host()))
    }

    /// Whether it asks for nothing that the other does not, and in the same versions.
    pub fn is_within(&self, other: &Self) -> bool {
        // A lock file may keep a dropped package for the sake of another.
        let is_dropped = |name: &String| {
            let is_locked_alike = self.locked.get(name).is_none_or(|own| other.locked.get(name) == Some(own));
            let was_there = other.declared.contains_key(name) || other.locked.contains_key(name);
            was_there && !self.declared.contains_key(name) && is_locked_alike
        };
        self.tools == other.tools && self.changed_in(other).iter().all(is_dropped)
    }

    pub fn digest(&self) -> String {
        sha256_hex(serde_json::json!(self).to_string())
    }

    /// The packages that the two ask for differently.
    pub fn changed_in(&self, other: &Self) -> BTreeSet<String> {
        let declared = self.declared.keys().chain(other.declared.keys());
        let locked = self.locked.keys().chain(other.locked.keys());
        let declared = declared.filter(|name| self.declared.get(*name) != other.declared.get(*name));
        let locked = locked.filter(|name| self.locked.get(*name) != other.locked.get(*name));
        let constrained = self.constrained.keys().chain(other.constrained.keys());
        let constrained = constrained.filter(|name| self.constrained.get(*name) != other.constrained.get(*name));
        let others = self
            .unfetchable
            .symmetric_difference(&other.unfetchable)
            .chain(self.members.symmetric_difference(&other.members));
        let remote = self
            .remote
            .keys()
            .chain(other.remote.keys())
            .filter(|name| self.remote.get(*name) != other.remote.get(*name));
        let tools =
            self.tools.keys().chain(other.tools.keys()).filter(|name| self.tools.get(*name) != other.tools.get(*name));
        let managers = [&self.manager, &other.manager].into_iter().flatten().filter(|_| self.manager != other.manager);
        let more = remote.chain(tools).chain(managers.map(|(name, _)| name));
        declared.chain(locked).chain(constrained).chain(others).chain(more).cloned().collect()
    }

    /// The names that start with this prefix, without it.
    pub fn named<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a BTreeSet<String>)> {
        self.declared.iter().filter_map(move |(name, asked)| Some((name.strip_prefix(prefix)?, asked)))
    }

    /// Why a downloaded file of this package may not be installed, if the lock file gives it other hashes.
    pub fn refuses_hash(&self, name: &str, file: &str, sha256: &str, read: &dyn Fn() -> Vec<u8>) -> Option<String> {
        let mut allowed = self.locked.get(name)?.iter().flat_map(|locked| &locked.hashes).peekable();
        allowed.peek()?;
        let mut actual = vec![sha256.to_owned()];
        if allowed.clone().any(|hash| hash.contains(':')) {
            let content = read();
            actual.push(format!("sha384:{}", hex::encode(Sha384::digest(&content))));
            actual.push(format!("sha512:{}", hex::encode(Sha512::digest(&content))));
        }
        (!allowed.any(|hash| actual.contains(hash)))
            .then(|| format!("{file} does not have a hash that the lock file gives for {name}"))
    }

    pub fn declare(&mut self, name: &str, asked: &str) {
        self.declared.entry(name.into()).or_default().insert(asked.into());
    }

    pub fn lock(&mut self, name: &str, locked: Locked) {
        self.locked.entry(name.into()).or_default().insert(locked);
    }
}

/// The nearest folder at or above `directory` that has a manifest. A lock file further up marks a workspace of them.
pub fn root_of(ecosystem: &dyn Ecosystem, tree: &Tree, directory: &RelPath) -> Option<RelPath> {
    let above = directory.folders().filter_map(|folder| RelPath::stored(folder).ok());
    let folders: Vec<_> = [RelPath::default()].into_iter().chain(above).chain([directory.clone()]).collect();
    let nearest_with = |names: &[&str]| {
        let has = |folder: &RelPath, name: &str| {
            folder.join(name.as_bytes()).is_ok_and(|path| tree.get(path.as_bytes()).is_some())
        };
        folders.iter().rfind(|folder| names.iter().any(|name| has(folder, name))).cloned()
    };
    nearest_with(ecosystem.lock_files()).or_else(|| nearest_with(ecosystem.manifests()))
}

/// Whether `Needs::of` could read this file.
pub fn is_a_manifest(path: &str) -> bool {
    let names = || {
        super::all().flat_map(|ecosystem| {
            [
                ecosystem.manifests(),
                ecosystem.lock_files(),
                ecosystem.package_lists(),
                ecosystem.toolchain().version_files,
            ]
            .concat()
        })
    };
    names().chain(toolchain::SHARED_FILES).chain([DEBIAN_LIST, contract::FILE]).any(|ending| path.ends_with(ending))
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
