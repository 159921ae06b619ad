//! The user's pip, whose settings choose the index, and which fetches the files that have been chosen.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::Path,
    process::Command,
};

use rayon::prelude::*;
use url::Url;

use super::{
    requirement::{Requirement, without_wildcard_bounds},
    uv::Release,
};
use crate::ecosystems::Fetcher;

const SDIST_SCRIPT: &str = include_str!("sdist.py");
/// pip fetches one file at a time, and takes a while to start.
const FILES_PER_PROCESS: usize = 12;

/// What `pip download` would go by.
#[derive(Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn of_the_user(fetcher: &Fetcher) -> io::Result<Self> {
        // With `quiet` set, pip would list nothing.
        let listed = fetcher.run(pip(fetcher).args(["config", "list"]).env("PIP_QUIET", "0"))?;
        Ok(Self::parse(&String::from_utf8_lossy(&listed)))
    }

    /// Each line is `SECTION.NAME='VALUE'`, with the value as Python writes a string.
    fn parse(listed: &str) -> Self {
        let mut settings = Self::default();
        for section in ["global.", "download.", ":env:."] {
            for (name, value) in listed.lines().filter_map(|line| line.strip_prefix(section)?.split_once('=')) {
                let value = value.trim_matches(['\'', '"']).replace("\\n", " ").replace("\\t", " ");
                if !value.trim().is_empty() {
                    settings.0.insert(name.into(), value.trim().into());
                }
            }
        }
        settings
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.text(name).unwrap_or_default().split_whitespace()
    }

    /// uv leaves them out of a file's address, and pip looks them up only for an address below an index's own.
    pub fn with_credentials(&self, mut file: Url) -> Url {
        let places = ["index-url", "extra-index-url", "find-links"].into_iter().flat_map(|name| self.list(name));
        let is_its = |place: &Url| place.origin() == file.origin() && !place.username().is_empty();
        let places = places.filter_map(|place| Url::parse(place).ok()).filter(is_its);
        let shared = |place: &Url| place.path().bytes().zip(file.path().bytes()).take_while(|(a, b)| a == b).count();
        if let Some(place) = places.max_by_key(shared) {
            // Neither fails for an address with a host.
            let _ = (file.set_username(place.username()), file.set_password(place.password()));
        }
        file
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| ["1", "y", "yes", "t", "true", "on"].contains(&&*value.to_lowercase()))
    }
}

pub fn is_installed() -> bool {
    let script = "import importlib.util as util; util.find_spec('pip').name";
    Command::new("python3").args(["-c", script]).current_dir("/").output().is_ok_and(|ended| ended.status.success())
}

fn pip(fetcher: &Fetcher) -> Command {
    let mut pip = fetcher.tool("python3");
    pip.args(["-m", "pip", "--disable-pip-version-check", "--no-input"]);
    pip
}

/// Downloads the wheels that these requirements give exactly, which are for these platforms.
pub fn download(fetcher: &Fetcher, requirements: &[String], platforms: &BTreeSet<&str>, to: &Path) -> io::Result<()> {
    // An address can hold a password, which other users could read in an argument.
    let list = tempfile::NamedTempFile::new_in(fetcher.scratch)?;
    fs::write(&list, requirements.join("\n"))?;
    let mut pip = pip(fetcher);
    pip.args(["download", "--no-deps", "--only-binary=:all:", "--no-cache-dir", "--implementation=cp"]);
    pip.args(super::download::python_version(fetcher).map(|version| format!("--python-version={version}")));
    pip.args(platforms.iter().map(|platform| format!("--platform={platform}")));
    fetcher.run(pip.arg("--dest").arg(to).arg("--requirement").arg(list.path())).map(drop)
}

pub fn fetch_wheels(fetcher: &Fetcher, wheels: &[&Release]) -> io::Result<()> {
    wheels.par_chunks(FILES_PER_PROCESS).try_for_each(|wheels| {
        fetcher.progress.detail(&wheels.iter().map(|wheel| wheel.name.as_str()).collect::<Vec<_>>().join(", "));
        let addresses: Vec<_> = wheels.iter().map(|wheel| wheel.url.to_string()).collect();
        let platforms = wheels.iter().flat_map(|wheel| wheel.platforms()).collect();
        download(fetcher, &addresses, &platforms, &fetcher.packages())
    })
}

pub fn fetch_sdist(fetcher: &Fetcher, sdist: &Release) -> io::Result<()> {
    fetcher.progress.detail(&sdist.name);
    let list = fetcher.scratch.join("sdist.txt");
    fs::write(&list, sdist.url.as_str())?;
    fetcher.run(sdist_script(fetcher, "fetch").arg(list).arg(fetcher.packages().join(&sdist.file))).map(drop)
}

/// What a downloaded sdist says that it requires from an index, and its extras. Building it may show more.
pub fn describe_sdist(fetcher: &Fetcher, sdist: &Release) -> io::Result<(Vec<String>, Vec<String>)> {
    let described = fetcher.run(sdist_script(fetcher, "describe").arg(fetcher.packages().join(&sdist.file)))?;
    let (mut requires, extras): (Vec<String>, _) = serde_json::from_slice(&described)?;
    requires.retain(|text| matches!(Requirement::parse(text), Some(Requirement::FromAnIndex(_))));
    Ok((requires.iter().map(|text| without_wildcard_bounds(text)).collect(), extras))
}

fn sdist_script(fetcher: &Fetcher, verb: &str) -> Command {
    let mut python = fetcher.tool("python3");
    // -P is too new, and -I would hide a pip that is installed for the user. The folder has no modules.
    python.args(["-c", SDIST_SCRIPT, verb]).env("TMPDIR", fetcher.scratch);
    python
}

#[cfg(test)]
mod tests {
    use super::Settings;

    #[test]
    fn a_variable_outranks_the_commands_section_which_outranks_the_global_one() {
        let settings = Settings::parse(
            ":env:.no-index='Yes'\n:env:.proxy=''\ndownload.index-url='https://b/?a=1'\nglobal.index-url='https://a'\n\
             global.no-index='0'\nglobal.proxy='p'\nglobal.find-links='\\n/a\\n/b'\ninstall.cert='c'",
        );
        assert_eq!(
            ["index-url", "proxy", "cert"].map(|name| settings.text(name)),
            [Some("https://b/?a=1"), Some("p"), None]
        );
        assert_eq!(settings.list("find-links").collect::<Vec<_>>(), ["/a", "/b"]);
        assert!(settings.is_on("no-index"));
    }

    #[test]
    fn a_file_gets_the_password_of_the_nearest_index_on_its_own_origin() {
        let settings = Settings::parse("global.extra-index-url='https://a:1@h/p/1/simple https://b:2@h/p/2/simple'");
        let address = |file: &str| settings.with_credentials(file.parse().unwrap()).to_string();
        assert_eq!(address("https://h/p/1/files/x"), "https://a:1@h/p/1/files/x");
        assert_eq!(
            [address("https://other/p/1/x"), address("http://h/p/1/x")],
            ["https://other/p/1/x", "http://h/p/1/x"]
        );
    }
}
