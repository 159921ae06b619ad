//! Downloads packages, as the user and with the user's own tools and settings. This is the only step with a network.
//!
//! Each tool works in an empty private folder, on names that were parsed from the manifests. None sees the project's
//! configuration, and none builds or installs.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Ecosystem, Needs, Platform, debian, needs::DEBIAN};
use crate::{
    model::{Error, tree::Tree},
    snapshot::RequestBlobs,
    text::{abbreviated_list, last_lines, without_credentials},
};

/// Downloads what one project needs.
pub struct Fetcher<'a> {
    pub ecosystem: &'a dyn Ecosystem,
    pub needs: &'a Needs,
    pub platform: &'a Platform,
    /// The project's manifests, and the names of its other files.
    pub outline: &'a (Tree, RequestBlobs),
    pub scratch: &'a Path,
}

impl Fetcher<'_> {
    pub fn packages(&self) -> PathBuf {
        self.scratch.join("packages")
    }

    pub fn fetch(&self) -> Result<(), Error> {
        if !self.needs.unfetchable.is_empty() {
            return Err(Error::bad_input(format!(
                "{} would come from a URL, a repository, another registry or outside the workspace, and reprove fetches none of those. \
                 Publish them to your index, or pin an image of your own that has them.",
                abbreviated_list(&self.needs.unfetchable)
            )));
        }
        if let Some(advice) = self.needs.missing_lock {
            return Err(Error::bad_input(advice));
        }
        let fetch = || {
            fs::create_dir_all(self.packages())?;
            fs::write(self.packages().join("digest"), self.needs.digest())?;
            debian::fetch(self, self.needs.named(DEBIAN).map(|(name, _)| name).collect())?;
            self.ecosystem.download(self)
        };
        fetch().map_err(failed)
    }

    /// Each becomes a tool's argument, so it must be no more than a name and a version.
    pub fn locked(&self, spell: impl Fn(&str, &str, &str) -> Option<String>) -> io::Result<Vec<String>> {
        let is_plain = |text: &str, more: &str| {
            !text.contains("..") && text.chars().all(|each| each.is_ascii_alphanumeric() || more.contains(each))
        };
        let mut all = Vec::new();
        for (name, locked) in
            self.needs.locked.iter().flat_map(|(name, versions)| versions.iter().map(move |locked| (name, locked)))
        {
            // A lock may name one file of a version, after a slash.
            let (version, file) = locked.version.split_once('/').unwrap_or((&locked.version, ""));
            let is_a_version = is_plain(version, ".-+")
                && self.ecosystem.is_locked_file(file)
                && version.trim_start_matches('v').starts_with(|each: char| each.is_ascii_digit());
            if name.starts_with(['-', '.', '/'])
                || !self.ecosystem.is_a_package_name(name)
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

    pub fn run(&self, tool: &mut Command) -> io::Result<Vec<u8>> {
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

pub fn failed(error: io::Error) -> Error {
    let problem = without_credentials(&error.to_string());
    Error::missing_dependency(format!(
        "Cannot download the packages: {}. Check your index and proxy settings.",
        problem.trim_end_matches('.')
    ))
}
