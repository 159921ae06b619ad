//! Downloads packages, as the user and with the user's own tools and settings. This is the only step with a network.
//!
//! Each tool works in an empty private folder, on names that were parsed from the manifests. None sees the project's
//! configuration, and none builds or installs.

mod debian;

use std::{
    env, fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::{
    Ecosystem, Needs, Platform,
    needs::{BUILD, DEBIAN},
};
use crate::{
    claim::{Finding, Reason},
    snapshot::{Entry, RelPath, Spool, Tree},
    text::{last_lines, some_of, without_credentials},
};

const WHEELS_SCRIPT: &str = include_str!("wheels.py");

pub struct Fetcher<'a> {
    pub needs: &'a Needs,
    pub platform: &'a Platform,
    /// The project's manifests, and the names of its other files.
    pub outline: &'a (Tree, Spool),
    pub scratch: &'a Path,
}

impl Fetcher<'_> {
    pub fn packages(&self) -> PathBuf {
        self.scratch.join("packages")
    }

    pub fn fetch(&self) -> Result<(), Finding> {
        if !self.needs.unfetchable.is_empty() {
            return Err(Reason::BadInput.because(format!(
                "{} would come from a URL, a repository, another registry or outside the workspace, and reprove fetches none of those. \
                 Publish them to your index, or pin an image of your own that has them.",
                some_of(&self.needs.unfetchable)
            )));
        }
        if self.needs.lacks_a_lock {
            return Err(Reason::BadInput.because(
                "The project has no package-lock.json. Make one with `npm install --package-lock-only`, and commit it.",
            ));
        }
        let fetch = || {
            fs::create_dir_all(self.packages())?;
            fs::write(self.packages().join("digest"), self.needs.digest())?;
            debian::fetch(self, self.needs.named(DEBIAN).map(|(name, _)| name).collect())?;
            match self.needs.ecosystem {
                Ecosystem::Python => self.wheels(None),
                Ecosystem::Node => self.tarballs(),
                Ecosystem::Go => self.modules(),
                Ecosystem::Rust => self.crates(),
            }
        };
        fetch().map_err(failed)
    }

    /// A Python requirement that only installing revealed.
    pub fn fetch_also(&self, requirement: &str) -> Result<(), Finding> {
        self.wheels(Some(requirement)).map_err(failed)
    }

    fn wheels(&self, also: Option<&str>) -> io::Result<()> {
        let lists = match also {
            Some(requirement) => vec![vec![requirement.into()]],
            None => vec![self.needs.python_requirements(""), self.needs.python_requirements(BUILD)],
        };
        let Platform { machine, glibc, python, .. } = self.platform;
        let order = json!({"lists": lists, "constraints": self.needs.python_constraints(), "machine": machine, "glibc": glibc, "python": python});
        fs::write(self.scratch.join("order.json"), order.to_string())?;
        // -P is too new, and -I would hide a pip that is installed for the user. The folder has no modules.
        self.run(Command::new("python3").args(["-c", WHEELS_SCRIPT])).map(drop)
    }

    fn tarballs(&self) -> io::Result<()> {
        let processor = if self.platform.machine == "x86_64" { "x64" } else { "arm64" };
        let allows = |list: &str, ours: &str| {
            let mut named = list.split(',').filter(|each| !each.is_empty());
            named.clone().all(|each| each.starts_with('!') && each[1..] != *ours) || named.any(|each| each == ours)
        };
        let fits = |condition: &str| {
            condition.split_once(' ').is_some_and(|(os, cpu)| allows(os, "linux") && allows(cpu, processor))
        };
        for some in
            self.locked(|name, version, condition| fits(condition).then(|| format!("{name}@{version}")))?.chunks(100)
        {
            // Without a package.json of its own, npm would look for one, and for an .npmrc, further up.
            fs::write(self.scratch.join("package.json"), "{}")?;
            self.run(
                Command::new("npm")
                    .args(["pack", "--ignore-scripts", "--loglevel=error", "--pack-destination=packages"])
                    .args(some),
            )?;
        }
        Ok(())
    }

    fn modules(&self) -> io::Result<()> {
        let cache = self.scratch.join("modules");
        for (arguments, wants_source) in [(["mod", "download"], true), (["list", "-m"], false)] {
            let wanted = |name: &str, version: &str, _: &str| {
                (version.ends_with("/go.mod") != wants_source)
                    .then(|| format!("{name}@{}", version.trim_end_matches("/go.mod")))
            };
            for some in self.locked(wanted)?.chunks(200) {
                let settings = [("GOFLAGS", "-modcacherw"), ("GOTOOLCHAIN", "local"), ("GOWORK", "off")];
                self.run(Command::new("go").args(arguments).args(some).envs(settings).env("GOMODCACHE", &cache))?;
            }
        }
        // This part of the cache is laid out as a proxy is.
        let _ = fs::remove_dir_all(cache.join("cache/download/sumdb"));
        fs::rename(cache.join("cache/download"), self.packages().join("proxy"))
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    /// Cargo resolves only a whole workspace, so it gets the manifests and an empty file for each source.
    fn crates(&self) -> io::Result<()> {
        let ((tree, spool), project) = (self.outline, self.scratch.join("project"));
        for (path, entry) in tree.iter().map(|(path, entry)| (path.to_string(), entry)) {
            let name = path.rsplit('/').next().unwrap_or_default();
            if let (Entry::File { blob, .. }, true) =
                (entry, matches!(name, "Cargo.toml" | "Cargo.lock") || name.ends_with(".rs"))
            {
                let content = spool.read(blob)?;
                // Left out, so that cargo fails rather than clones if the workspace does reach it.
                if name == "Cargo.toml" && toml::from_slice(&content).is_ok_and(|manifest| names_a_remote(&manifest)) {
                    continue;
                }
                fs::create_dir_all(project.join(&path).with_file_name(""))?;
                fs::write(project.join(&path), content)?;
            }
        }
        let root = project.join(RelPath::typed(&self.needs.root).map_err(io::Error::other)?.to_string());
        let mut cargo = Command::new("cargo");
        cargo
            .args(["metadata", "--quiet", "--format-version=1", "--all-features", "--manifest-path"])
            .arg(root.join("Cargo.toml"));
        let metadata: Value =
            serde_json::from_slice(&self.run(cargo.env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "allow"))?)?;
        for package in
            metadata["packages"].as_array().into_iter().flatten().filter(|package| !package["source"].is_null())
        {
            // Unpacked in registry/src/INDEX/NAME-VERSION, from registry/cache/INDEX/NAME-VERSION.crate.
            let unpacked: Vec<_> =
                Path::new(package["manifest_path"].as_str().unwrap_or_default()).ancestors().collect();
            let [_, folder, index, _, registry, ..] = unpacked[..] else { continue };
            let file = format!("{}.crate", folder.file_name().unwrap_or_default().display());
            fs::copy(
                registry.join("cache").join(index.file_name().unwrap_or_default()).join(&file),
                self.packages().join(file),
            )?;
        }
        // Debian has no nextest, so the sandbox gets the user's own, if there is one.
        let path = env::var_os("PATH").unwrap_or_default();
        let nextest = env::split_paths(&path)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join("cargo-nextest"))
            .find(|file| file.is_file());
        nextest.into_iter().try_for_each(|file| fs::copy(file, self.packages().join("cargo-nextest")).map(drop))
    }

    /// Each becomes a tool's argument, so it must be no more than a name and a version.
    fn locked(&self, spell: impl Fn(&str, &str, &str) -> Option<String>) -> io::Result<Vec<String>> {
        let is_plain = |text: &str, more: &str| {
            !text.contains("..") && text.chars().all(|each| each.is_ascii_alphanumeric() || more.contains(each))
        };
        let mut all = Vec::new();
        for (name, locked) in
            self.needs.locked.iter().flat_map(|(name, versions)| versions.iter().map(move |locked| (name, locked)))
        {
            let version = locked.version.trim_end_matches("/go.mod");
            let is_a_version = is_plain(version, ".-+")
                && version.trim_start_matches('v').starts_with(|each: char| each.is_ascii_digit());
            let is_a_path = self.needs.ecosystem == Ecosystem::Node
                && name.matches('/').count() != usize::from(name.starts_with('@'));
            if name.starts_with(['-', '.', '/'])
                || is_a_path
                || !is_plain(name.trim_start_matches('@'), "._-~/")
                || !is_a_version
            {
                return Err(io::Error::other(format!(
                    "the lock file's {name:?} {version:?} is not a package and a version"
                )));
            }
            all.extend(spell(name, &locked.version, &locked.condition));
        }
        all.dedup();
        Ok(all)
    }

    fn run(&self, tool: &mut Command) -> io::Result<Vec<u8>> {
        let name = tool.get_program().display().to_string();
        match tool.current_dir(self.scratch).stdin(Stdio::null()).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(io::Error::other(format!("it needs `{name}` on this machine")))
            }
            Ok(ended) if !ended.status.success() => Err(io::Error::other(format!(
                "{name} said: {}",
                last_lines(&String::from_utf8_lossy(&ended.stderr), 6).replace('\n', " / ")
            ))),
            ended => Ok(ended?.stdout),
        }
    }
}

fn names_a_remote(manifest: &Value) -> bool {
    manifest.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata").any(|(key, value)| {
        (matches!(key.as_str(), "git" | "registry-index") && value.as_str().is_some_and(|place| place.contains(':')))
            || names_a_remote(value)
    })
}

fn failed(error: io::Error) -> Finding {
    let problem = without_credentials(&error.to_string());
    Reason::MissingDependency.because(format!(
        "Cannot download the packages: {}. Check your index and proxy settings.",
        problem.trim_end_matches('.')
    ))
}
