//! Downloads packages, as the user and with the user's own tools and settings. This is the only step with a network.
//!
//! Each tool works in an empty private folder, on names that were parsed from the manifests. None sees the project's
//! configuration, and none builds or installs.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, BufRead, BufReader, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use jiff::{SignedDuration, Timestamp};

use super::{DownloadCache, Ecosystem, Needs, Platform, conda, debian, needs::DEBIAN};
use crate::{
    model::{Error, tree::Tree},
    progress::Progress,
    snapshot::RequestBlobs,
    text::{last_lines, without_credentials},
};

/// A commit that is no older than this gets today's packages, as its own CI would.
const RECENT: SignedDuration = SignedDuration::from_hours(30 * 24);
/// June 2023. Older packages often do not run on the stock images.
const EARLIEST: Timestamp = Timestamp::constant(1_685_577_600, 0);

/// Downloads what one project needs.
pub struct Fetcher<'a> {
    pub ecosystem: &'a dyn Ecosystem,
    pub needs: &'a Needs,
    pub platform: &'a Platform,
    /// The project's manifests, and the names of its other files.
    pub outline: &'a (Tree, RequestBlobs),
    pub last_changed: Option<Timestamp>,
    pub scratch: &'a Path,
    pub cache: DownloadCache,
    pub progress: &'a Progress,
}

impl Fetcher<'_> {
    pub fn packages(&self) -> PathBuf {
        self.scratch.join("packages")
    }

    /// The toolchain and the servers, for an image that does not have them yet.
    pub fn fetch_tools(&self) -> Result<(), Error> {
        for (package, versions) in &self.needs.tools {
            self.progress.stage(&format!("downloading {}", self.needs.tools_in_words[package]));
            conda::download(self, package, versions).map_err(|error| self.unavailable(package, &error))?;
        }
        Ok(())
    }

    pub fn fetch(&self) -> Result<(), Error> {
        let toolchain = self.ecosystem.toolchain();
        let stock = (!self.ecosystem.has_a_downloader()).then(|| toolchain.like_the_stock());
        if let Some(versions) = self.needs.tools.get(toolchain.package).or(stock.as_ref()) {
            conda::install(self, toolchain.package, versions)
                .map_err(|error| self.unavailable(toolchain.package, &error))?;
        }
        self.progress.stage(&format!("downloading the packages for `{}`", self.ecosystem.name()));
        let fetch = || {
            fs::create_dir_all(self.packages())?;
            fs::write(self.packages().join("digest"), self.needs.digest())?;
            debian::fetch(self, self.needs.named(DEBIAN).map(|(name, _)| name).collect())?;
            self.ecosystem.download(self)
        };
        fetch().map_err(failed)
    }

    fn unavailable(&self, package: &str, error: &io::Error) -> Error {
        let problem = without_credentials(&error.to_string());
        Error::missing_dependency(match self.needs.tools_in_words.get(package) {
            Some(asked) => format!(
                "Cannot get {asked} from conda-forge: {}. `micromamba search {package}` lists the versions that it has, \
                 and the contract can choose one.",
                problem.trim_end_matches('.')
            ),
            None => format!(
                "This machine has no {} to download with, and conda-forge's cannot be had: {problem}.",
                self.ecosystem.toolchain().language
            ),
        })
    }

    /// Resolves what no lock file pins. An old commit gets the releases of its time, since later ones break many.
    pub fn resolve<T>(&self, mut resolve: impl FnMut(Option<Timestamp>) -> io::Result<T>) -> io::Result<T> {
        let is_old = |time: &Timestamp| Timestamp::now().duration_since(*time) > RECENT;
        let Some(time) = self.last_changed.filter(is_old).filter(|_| self.needs.locked.is_empty()) else {
            return resolve(None);
        };
        let time = time.max(EARLIEST);
        self.progress.note(&format!("taking the releases of {}, since nothing locks them", time.strftime("%F")));
        resolve(Some(time)).or_else(|error| {
            let problem = without_credentials(&error.to_string());
            self.progress.note(&format!("taking today's instead, since those cannot be had: {problem}"));
            resolve(None)
        })
    }

    /// A program of the toolchain: the one from conda-forge if there is one, and otherwise the user's.
    pub fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let (bin, mut command) =
            (conda::prefix(self, self.ecosystem.toolchain().package).join("bin"), Command::new(program));
        let path = env::var_os("PATH").unwrap_or_default();
        if let Ok(path) = env::join_paths([bin].into_iter().filter(|bin| bin.exists()).chain(env::split_paths(&path))) {
            command.env("PATH", path);
        }
        command
    }

    /// Runs a tool, and shows each line that it prints as progress.
    pub fn run_aloud(&self, tool: &mut Command) -> io::Result<()> {
        let said = tempfile::NamedTempFile::new_in(self.scratch)?;
        let mut child = tool
            .current_dir(self.scratch)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(said.reopen()?)
            .spawn()?;
        for line in child.stdout.take().map(BufReader::new).into_iter().flat_map(BufRead::lines) {
            self.progress.detail(&without_credentials(&line?));
        }
        if child.wait()?.success() { Ok(()) } else { Err(complaint(tool, &fs::read(said.path())?)) }
    }

    /// Each becomes a tool's argument, so it must be no more than a name and a version.
    pub fn locked(&self, needs: &Needs, spell: impl Fn(&str, &str, &str) -> Option<String>) -> io::Result<Vec<String>> {
        let is_plain = |text: &str, more: &str| {
            !text.contains("..") && text.chars().all(|each| each.is_ascii_alphanumeric() || more.contains(each))
        };
        let mut all = Vec::new();
        for (name, locked) in
            needs.locked.iter().flat_map(|(name, versions)| versions.iter().map(move |locked| (name, locked)))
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

    /// What the tool printed, if it succeeded.
    pub fn run(&self, tool: &mut Command) -> io::Result<Vec<u8>> {
        let ended = self.output(tool)?;
        if ended.status.success() { Ok(ended.stdout) } else { Err(complaint(tool, &ended.stderr)) }
    }

    pub fn output(&self, tool: &mut Command) -> io::Result<Output> {
        tool.current_dir(self.scratch).stdin(Stdio::null()).output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                io::Error::other(format!("it needs `{}` on this machine", tool.get_program().display()))
            }
            _ => error,
        })
    }
}

pub fn complaint(tool: &Command, said: &[u8]) -> io::Error {
    let name = Path::new(tool.get_program()).file_name().unwrap_or_default().display();
    io::Error::other(format!("{name} said: {}", last_lines(&String::from_utf8_lossy(said), 8).replace('\n', " / ")))
}

pub fn failed(error: io::Error) -> Error {
    let problem = without_credentials(&error.to_string());
    Error::missing_dependency(format!(
        "Cannot download the packages: {}. Check your index and proxy settings.",
        problem.trim_end_matches('.')
    ))
}
