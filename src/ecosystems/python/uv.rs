//! Chooses the releases to install with uv, which can resolve for another Python than this machine's.

use std::{
    collections::BTreeMap,
    env, fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use regex::Regex;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{
    pip::{self, Settings},
    requirement,
};
use crate::{
    ecosystems::{Fetcher, conda, fetch::complaint, files::file_name},
    text::{first_characters, pattern},
};

/// The oldest uv of the user's own that will do.
const OLDEST: Version = Version::new(0, 9, 0);
/// The release that is fetched if the user has none, and the SHA-256 of its static build for each machine.
const PINNED: &str = "0.14.0";
const PINNED_WHEELS: [(&str, &str); 2] = [
    ("x86_64", "f8931a38a233d76dcd5ce36056d53d5e9cd3d68b0eecbd8a4efdf059abdd731c"),
    ("aarch64", "8e0f49f43a6b8dffa1101e53543e751f8ef2b89e2554b820dfd556bc4a4ae3c3"),
];

static WITHOUT_A_WHEEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"Wheels are required for `([\w.-]+)`"));

/// The file that was chosen for one package.
pub struct Release {
    pub name: String,
    pub file: String,
    pub url: Url,
    /// A folder of files gives none.
    pub sha256: Option<String>,
}

/// What stands in for an sdist's metadata, so that uv never builds one.
#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Described {
    pub name: String,
    pub requires_dist: Vec<String>,
    pub provides_extra: Vec<String>,
}

pub enum Resolution {
    Found(Vec<Release>),
    /// With the packages that an sdist might have supplied.
    Failed(io::Error, Vec<String>),
}

pub struct Resolver<'a> {
    fetcher: &'a Fetcher<'a>,
    program: PathBuf,
    /// Given only a name, uv would prefer an active virtual environment's.
    python: String,
    settings: &'a Settings,
}

/// The parts of PEP 751's `pylock.toml` that are used.
#[derive(Deserialize)]
struct Lock {
    #[serde(default)]
    packages: Vec<LockedPackage>,
}

#[derive(Deserialize)]
struct LockedPackage {
    name: String,
    sdist: Option<LockedFile>,
    #[serde(default)]
    wheels: Vec<LockedFile>,
}

#[derive(Deserialize)]
struct LockedFile {
    url: Option<String>,
    path: Option<PathBuf>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

impl Release {
    pub fn is_a_wheel(&self) -> bool {
        self.file.ends_with(".whl")
    }

    /// The last part of a wheel's name.
    pub fn platforms(&self) -> impl Iterator<Item = &str> {
        self.file.trim_end_matches(".whl").rsplit('-').take(1).flat_map(|tags| tags.split('.'))
    }
}

impl<'a> Resolver<'a> {
    pub fn new(fetcher: &'a Fetcher, settings: &'a Settings) -> io::Result<Self> {
        let python = fetcher.run(fetcher.tool("python3").args(["-c", "import sys; print(sys.executable, end='')"]))?;
        Ok(Self { fetcher, settings, python: String::from_utf8_lossy(&python).into(), program: program(fetcher)? })
    }

    /// Only the packages in `sdists` come as source. `before` leaves out later releases.
    pub fn resolve(
        &self,
        requirements: &[String],
        constraints: &[String],
        sdists: &[Described],
        before: Option<Timestamp>,
    ) -> io::Result<Resolution> {
        let Fetcher { scratch, platform, .. } = self.fetcher;
        fs::write(scratch.join("requirements.in"), file_of(requirements)?)?;
        fs::write(scratch.join("constraints.txt"), file_of(constraints)?)?;
        fs::write(scratch.join("uv.toml"), toml::to_string(&self.configuration(sdists)).map_err(io::Error::other)?)?;
        let mut uv = self.command();
        uv.args(["pip", "compile", "requirements.in", "--constraints=constraints.txt", "--config-file=uv.toml"]);
        uv.args(["--format=pylock.toml", "--no-header", "--color=never", "--no-python-downloads"]);
        uv.arg("--python").arg(&self.python);
        uv.arg(format!("--python-platform={}-manylinux_{}", platform.machine, platform.glibc.replace('.', "_")));
        uv.args(super::download::python_version(self.fetcher).map(|version| format!("--python-version={version}")));
        uv.arg("--only-binary=:all:").args(sdists.iter().map(|sdist| format!("--no-binary={}", sdist.name)));
        uv.args(self.settings.list("constraint").map(|file| format!("--constraints={file}")));
        let before = before.map(|time| time.to_string()).or(self.settings.text("uploaded-prior-to").map(Into::into));
        uv.args(before.map(|time| format!("--exclude-newer={time}")));

        let ended = self.fetcher.output(&mut uv)?;
        let said = String::from_utf8_lossy(&ended.stderr);
        // uv passes over such a file, and could then take another index's package of the same name.
        if said.contains("is missing an upload date") {
            return Err(io::Error::other("your index gives no upload dates"));
        } else if !ended.status.success() {
            let lacking = WITHOUT_A_WHEEL.captures_iter(&said).map(|found| found[1].into()).collect();
            return Ok(Resolution::Failed(complaint(&uv, &ended.stderr), lacking));
        }
        let lock: Lock = toml::from_slice(&ended.stdout).map_err(io::Error::other)?;
        lock.packages.into_iter().map(|package| self.choose(package)).collect::<io::Result<_>>().map(Resolution::Found)
    }

    /// pip's settings in uv's words. They are in a file, since other users can read a process's arguments.
    fn configuration(&self, sdists: &[Described]) -> serde_json::Value {
        let settings = self.settings;
        let extra = settings.list("extra-index-url").map(|url| json!({"url": url}));
        let default = settings.text("index-url").map(|url| json!({"url": url, "default": true}));
        // pip passes over a folder that does not exist.
        let links = settings.list("find-links").map(|link| match (link.strip_prefix("~/"), env::home_dir()) {
            (Some(below), Some(home)) => home.join(below).display().to_string(),
            _ => link.into(),
        });
        let links = links.filter(|link| link.contains("://") || Path::new(link).exists());
        let has_a_keyring = matches!(settings.text("keyring-provider"), Some("subprocess" | "import"));
        let mut configuration = json!({
            "index": extra.chain(default).collect::<Vec<_>>(),
            "index-strategy": "unsafe-best-match",
            "no-index": settings.is_on("no-index"),
            "find-links": links.collect::<Vec<_>>(),
            "allow-insecure-host": settings.list("trusted-host").collect::<Vec<_>>(),
            "keyring-provider": if has_a_keyring { "subprocess" } else { "disabled" },
            "dependency-metadata": sdists,
        });
        if settings.is_on("pre") {
            configuration["prerelease"] = "allow".into();
        }
        configuration
    }

    fn command(&self) -> Command {
        let mut uv = self.fetcher.tool(&self.program);
        // uv's own variables would outrank the file, and lead to an index that pip cannot log in to.
        let is_a_setting = |name: &str| name.starts_with("UV_") && !name.contains("CACHE");
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_a_setting)) {
            uv.env_remove(name);
        }
        let bundle = env::var("REQUESTS_CA_BUNDLE").ok();
        let seconds = self.settings.text("timeout").or(self.settings.text("default-timeout"));
        let variables = [
            ("UV_HTTP_TIMEOUT", seconds.and_then(|seconds| seconds.split('.').next())),
            ("UV_NATIVE_TLS", Some("1")),
            ("SSL_CERT_FILE", self.settings.text("cert").or(bundle.as_deref())),
            ("SSL_CLIENT_CERT", self.settings.text("client-cert")),
            ("HTTP_PROXY", self.settings.text("proxy")),
            ("HTTPS_PROXY", self.settings.text("proxy")),
        ];
        uv.envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
        uv
    }

    /// uv lists each file that suits the platform. A lock file may be older than some, and lack their hashes.
    fn choose(&self, LockedPackage { name, sdist, wheels }: LockedPackage) -> io::Result<Release> {
        let hashes: Vec<_> =
            self.fetcher.needs.locked.get(&name).into_iter().flatten().flat_map(|own| &own.hashes).collect();
        let release = |LockedFile { url, path, mut hashes }| {
            let local = || Url::from_file_path(self.fetcher.scratch.join(path?)).ok();
            let url = url.map_or_else(local, |url| url.parse().ok())?;
            let file = percent_decode_str(url.path()).decode_utf8().ok().map(|path| file_name(&path).to_owned())?;
            Some(Release {
                name: name.clone(),
                file,
                url: self.settings.with_credentials(url),
                sha256: hashes.remove("sha256"),
            })
        };
        let best = sdist.into_iter().chain(wheels).filter_map(release).max_by_key(|release| {
            let is_locked = release.sha256.as_ref().is_some_and(|sha256| hashes.contains(&sha256));
            (is_locked, release.is_a_wheel(), !release.file.ends_with("-any.whl"), !release.file.contains("-abi3-"))
        });
        best.ok_or_else(|| io::Error::other(format!("uv names no file of {name}")))
    }
}

/// uv takes options from these files too, and some would have it build a package.
fn file_of(lines: &[String]) -> io::Result<String> {
    if let Some(line) = lines.iter().find(|line| !requirement::is_plain(line)) {
        return Err(io::Error::other(format!("{:?} is not a requirement. Correct it", first_characters(line, 100))));
    }
    Ok(requirement::without_wildcard_bounds(&lines.join("\n")))
}

/// The user's own uv, or else one from the user's index.
fn program(fetcher: &Fetcher) -> io::Result<PathBuf> {
    let is_recent = |program: &PathBuf| {
        let said = fetcher.run(Command::new(program).arg("--version")).unwrap_or_default();
        let version = String::from_utf8_lossy(&said).split_whitespace().nth(1).and_then(|word| word.parse().ok());
        version.is_some_and(|version: Version| version >= OLDEST)
    };
    match conda::on_the_path("uv").filter(is_recent) {
        Some(program) => Ok(program),
        None => fetch_pinned(fetcher).map_err(|error| {
            io::Error::other(format!(
                "this machine has no uv {OLDEST} or later, and your index did not give uv {PINNED} ({error}). Install uv"
            ))
        }),
    }
}

fn fetch_pinned(fetcher: &Fetcher) -> io::Result<PathBuf> {
    let (folder, machine) = (fetcher.scratch.join("uv"), env::consts::ARCH);
    let (wheel, program) = (folder.join("uv.whl"), folder.join(format!("uv-{PINNED}.data/scripts/uv")));
    let (_, sha256) = PINNED_WHEELS.iter().find(|(own, _)| *own == machine).ok_or(io::ErrorKind::Unsupported)?;
    if program.exists() {
        return Ok(program);
    }
    fs::create_dir_all(&folder)?;
    if !fetcher.cache.take(sha256, &wheel) {
        fetcher.progress.detail("uv");
        let platform = format!("musllinux_1_1_{machine}");
        pip::download(fetcher, &[format!("uv=={PINNED} --hash=sha256:{sha256}")], &[&*platform].into(), &folder)?;
        fs::rename(fs::read_dir(&folder)?.next().ok_or(io::ErrorKind::NotFound)??.path(), &wheel)?;
        fetcher.cache.keep(sha256, &wheel)?;
    }
    fetcher.run(fetcher.tool("python3").args(["-m", "zipfile", "--extract"]).args([&wheel, &folder]))?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).map(|()| program)
}

#[cfg(test)]
mod tests {
    use super::file_of;

    #[test]
    fn no_line_of_uvs_files_is_an_option_or_a_place() {
        let marked = r#"a-b[c,d]>=1.*,!=2.*; (os_name == 'a-b') and python_full_version < "3.12""#;
        assert_eq!(file_of(&[marked.into()]).unwrap(), marked.replace("1.*", "1"));
        for line in [
            "-e .",
            "a; os_name>'a' --hash=sha256:0 --no-binary a",
            "a\r-f x",
            "a @ file:///a",
            "a/b",
            "a==1;/../b.whl",
            "a;\\",
            "a>${B}",
        ] {
            assert!(file_of(&[line.into()]).is_err(), "{line}");
        }
    }
}
