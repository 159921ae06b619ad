//! Packages that come from a repository or a URL, and not from an index. Each is fetched as a plain archive.

use std::{fs, io, path::Path, process::Command};

use serde::Serialize;
use url::Url;

use super::Fetcher;
use crate::model::claim::Glob;

/// Where one package comes from. Only what cannot change under its name is accepted.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remote {
    /// A file whose hash the lock file gives.
    File(String),
    Commit {
        repository: String,
        id: String,
        folder: String,
    },
}

impl Remote {
    /// None unless it is an address on the web.
    pub fn file(url: &str) -> Option<Self> {
        let mut url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        url.set_fragment(None);
        Some(Self::File(url.into()))
    }

    /// None unless `id` is a whole commit id. An SSH address is read over HTTPS, as npm does for the public forges.
    pub fn commit(repository: &str, id: &str, folder: &str) -> Option<Self> {
        let repository = repository.trim_start_matches("git+").replacen("ssh://git@", "https://", 1);
        let Self::File(repository) = Self::file(repository.split('?').next()?)? else { return None };
        let is_whole = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_whole.then(|| Self::Commit { repository, id: id.into(), folder: folder.trim_matches('/').into() })
    }

    /// What every lock file that names it has in its text.
    pub fn pin(&self) -> &str {
        let (Self::File(text) | Self::Commit { id: text, .. }) = self;
        text
    }

    pub fn host(&self) -> String {
        let (Self::File(url) | Self::Commit { repository: url, .. }) = self;
        Url::parse(url).ok().and_then(|url| url.host_str().map(Into::into)).unwrap_or_default()
    }

    pub fn is_allowed_by(&self, hosts: &[String]) -> bool {
        hosts.iter().any(|pattern| Glob::new(&pattern.to_lowercase()).is_ok_and(|own| own.matches(&self.host())))
    }

    /// A commit becomes a gzipped tar archive with one folder, `top`.
    pub fn fetch(&self, fetcher: &Fetcher, to: &Path, top: &str) -> io::Result<()> {
        let (repository, id, folder) = match self {
            Self::File(url) => {
                let mut curl = Command::new("curl");
                curl.args(["--silent", "--show-error", "--fail", "--location", "--globoff", "--proto-redir", "=https"]);
                return fetcher.run(curl.arg("--output").arg(to).arg("--url").arg(url)).map(drop);
            }
            Self::Commit { repository, id, folder } => (repository, id, folder),
        };
        let clone = tempfile::tempdir_in(fetcher.scratch)?;
        let git = |arguments: &[&str]| {
            fetcher.run(Command::new("git").arg("-C").arg(clone.path()).args(arguments).env("GIT_TERMINAL_PROMPT", "0"))
        };
        git(&["init", "--quiet", "--bare", "--template="])?;
        git(&["fetch", "--quiet", "--no-tags", "--", repository, id])?;
        fs::write(to, git(&["archive", "--format=tar.gz", &format!("--prefix={top}/"), &format!("{id}:{folder}")])?)
    }
}
