//! Downloads Node's packages with npm, whichever manager is to install them.

use std::{fs, io, ops::RangeInclusive, path::Path};

use jiff::Timestamp;
use rayon::{ThreadPoolBuilder, prelude::*};
use serde_json::{Map, Value};

use super::{managers, packages};
use crate::{
    ecosystems::{Fetcher, Needs, needs::Project},
    model::tree::RelPath,
};

/// npm downloads one package at a time, so several calls run side by side.
const CALLS_AT_ONCE: usize = 8;
const PACKAGES_A_CALL: RangeInclusive<usize> = 20..=200;
/// All that npm needs of a manifest in order to resolve it.
const RESOLVED_BY: &str = "name version dependencies devDependencies optionalDependencies peerDependencies \
                           peerDependenciesMeta overrides";

pub fn tarballs(fetcher: &Fetcher) -> io::Result<()> {
    // Without a package.json of its own, npm would look for one, and for an .npmrc, further up.
    fs::write(fetcher.scratch.join("package.json"), "{}")?;
    let resolved = fetcher.needs.is_unlocked.then(|| resolve(fetcher)).transpose()?;
    let needs = resolved.as_ref().unwrap_or(fetcher.needs);
    let processor = if fetcher.platform.machine == "x86_64" { "x64" } else { "arm64" };
    let allows = |list: &str, ours: &str| {
        let mut named = list.split(',').filter(|each| !each.is_empty());
        named.clone().all(|each| each.starts_with('!') && each[1..] != *ours) || named.any(|each| each == ours)
    };
    let wanted = |name: &str, version: &str, condition: &str| {
        let fits = condition.split_once(' ').is_some_and(|(os, cpu)| allows(os, "linux") && allows(cpu, processor));
        (fits && !needs.remote.contains_key(&packages::tarball_name(name, version)))
            .then(|| format!("{name}@{version}"))
    };
    let wanted = fetcher.locked(needs, wanted)?;
    let each = wanted.len().div_ceil(CALLS_AT_ONCE).clamp(*PACKAGES_A_CALL.start(), *PACKAGES_A_CALL.end());
    let callers = ThreadPoolBuilder::new().num_threads(CALLS_AT_ONCE).build().map_err(io::Error::other)?;
    callers.install(|| wanted.par_chunks(each).try_for_each(|some| pack(fetcher, some, &fetcher.packages())))?;
    for (file, remote) in &needs.remote {
        remote.fetch(fetcher, &fetcher.packages().join(file), "package")?;
    }
    let Some((name, version)) = &needs.manager else { return Ok(()) };
    fs::create_dir(fetcher.packages().join("manager"))?;
    pack(fetcher, &[format!("{}@{version}", managers::package_of(name, version))], &fetcher.packages().join("manager"))
}

/// npm's cache spares the download of whatever an earlier build has had.
fn pack(fetcher: &Fetcher, releases: &[String], folder: &Path) -> io::Result<()> {
    let mut npm = fetcher.tool("npm");
    npm.args(["pack", "--ignore-scripts", "--prefer-offline", "--loglevel=error", "--pack-destination"]).arg(folder);
    fetcher.run_aloud(npm.args(releases))
}

/// Has npm write a lock file from the manifests alone, and adds that to the downloads.
fn resolve(fetcher: &Fetcher) -> io::Result<Needs> {
    let ((tree, blobs), copy) = (fetcher.outline, fetcher.scratch.join("project"));
    let project = Project { tree, blobs, root: RelPath::typed(&fetcher.needs.root).map_err(io::Error::other)? };
    for folder in fetcher.needs.members.iter().map(String::as_str).chain(["."]) {
        let manifest = project.json(&format!("{folder}/package.json")).map_err(io::Error::other)?;
        let kept = RESOLVED_BY.split_whitespace().filter_map(|key| Some((key.to_owned(), manifest.get(key)?.clone())));
        let mut kept: Map<_, _> = kept.collect();
        if folder == "." {
            kept.insert("workspaces".into(), fetcher.needs.members.iter().cloned().collect());
        }
        fs::create_dir_all(copy.join(folder).components().as_path())?;
        fs::write(copy.join(folder).join("package.json"), Value::from(kept).to_string())?;
    }
    let lock = |before: Option<Timestamp>, more: &[&str]| {
        let mut npm = fetcher.tool("npm");
        npm.args(["install", "--package-lock-only", "--package-lock", "--ignore-scripts", "--git=false", "--no-audit"]);
        npm.args(before.map(|time| format!("--before={time}"))).args(more);
        fetcher.run(npm.args(["--loglevel=error", "--prefix"]).arg(&copy))
    };
    fetcher.resolve(|before| match lock(before, &[]) {
        Err(error) if error.to_string().contains("--legacy-peer-deps") => {
            fetcher.progress.note("resolving with --legacy-peer-deps, since the packages' peers conflict");
            lock(before, &["--legacy-peer-deps"])
        }
        resolved => resolved,
    })?;
    let lock = fs::read(copy.join("package-lock.json"))?;
    fs::write(fetcher.packages().join("package-lock.json"), &lock)?;

    let mut needs = Needs::default();
    packages::read_locked(&packages::packages_in(&serde_json::from_slice(&lock)?), &mut needs)
        .map_err(io::Error::other)?;
    match needs.obstacle().or(needs.refused_by(&[])) {
        Some(problem) => Err(io::Error::other(format!("a package that it depends on needs a lock file: {problem}"))),
        None => Ok(needs),
    }
}
