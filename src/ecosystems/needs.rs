//! The packages that a tree declares, read from its manifests and lock files without running anything.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha384, Sha512};

use super::Ecosystem;
use crate::{
    input,
    model::tree::{Entry, RelPath, Tree},
    snapshot::RequestBlobs,
    text::{decode, sha256_hex},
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
    /// For each name, what a constraints file allows, where that is not one version.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constrained: BTreeMap<String, BTreeSet<String>>,
    /// Packages from a URL or a repository. Fetching those can run their code.
    pub unfetchable: BTreeSet<String>,
    /// Python's extras that are installed with the project.
    pub extras: BTreeSet<String>,
    /// The project's other packages, by their folders from its root.
    pub members: BTreeSet<String>,
    /// Installing can depend on more than is declared, so only projects of one name share an image.
    pub project: String,
    /// What to tell the user, if the packages cannot be installed for want of a lock file.
    #[serde(skip)]
    pub missing_lock: Option<&'static str>,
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
pub struct Project<'a> {
    pub tree: &'a Tree,
    pub blobs: &'a RequestBlobs,
    pub root: RelPath,
}

impl Project<'_> {
    /// The path in the workspace that a name leads to.
    pub fn locate(&self, name: &str) -> Result<RelPath, String> {
        self.tree.resolve(&RelPath::typed(&format!("{}/{name}", self.root))?)
    }

    pub fn has(&self, name: &str) -> bool {
        self.locate(name).is_ok_and(|path| self.tree.get(path.as_bytes()).is_some())
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str) -> Result<String, String> {
        let (named, path) = (RelPath::typed(&format!("{}/{name}", self.root))?, self.locate(name)?);
        match self.tree.get(path.as_bytes()) {
            Some(Entry::File { blob, .. }) if blob.length > MAX_MANIFEST_BYTES => Err(format!("{path} is over 32 MiB")),
            Some(Entry::File { blob, .. }) => {
                let bytes = self.blobs.read(blob).map_err(|error| error.to_string())?;
                decode(&bytes).map(Into::into).map_err(|problem| format!("in {path}, {problem}"))
            }
            _ if self.tree.get(named.as_bytes()).is_some() => Err(format!(
                "{named} is a link to {path}, which is not in the tree. Commit that file, or remove the link"
            )),
            _ => Ok(String::new()),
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
        let project = Project { tree, blobs, root: root_of(ecosystem, tree, directory).unwrap_or_default() };
        let mut needs = Self { ecosystem: ecosystem.name(), root: project.root.to_string(), ..Self::default() };
        ecosystem.read_needs(&project, &mut needs)?;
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
        declared.chain(locked).chain(constrained).chain(others).cloned().collect()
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

/// Whether `Needs::of`, or the choice of a command, could read this file.
pub fn is_a_manifest(path: &str) -> bool {
    let names = || {
        super::all()
            .flat_map(|ecosystem| [ecosystem.manifests(), ecosystem.lock_files(), ecosystem.package_lists()].concat())
    };
    path.ends_with(DEBIAN_LIST) || names().any(|ending| path.ends_with(ending))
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
