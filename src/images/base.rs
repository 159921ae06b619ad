//! Finds the base of a stock image: in the engine, from mmdebstrap, or from a registry.

use std::{env, io::Seek, process::Stdio};

use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use tokio::process::Command;
use tokio_util::io::ReaderStream;

use super::{Builder, Stock, stock::BOOTSTRAP_SCRIPT};
use crate::{model::Error, text::sha256_hex};

const BOOTSTRAPPED: &str = "Debian made by mmdebstrap, with no registry";

/// Where a stock image's base is to come from.
#[derive(Debug, Clone)]
pub enum BaseChoice {
    Automatic,
    Registry(String),
    Bootstrap { mirror: Option<String> },
}

impl BaseChoice {
    /// Whether an image whose base has this description is what was asked for.
    pub fn is_met_by(&self, description: &str) -> bool {
        match self {
            Self::Automatic => true,
            Self::Registry(reference) => description == from_registry(reference),
            Self::Bootstrap { .. } => description == BOOTSTRAPPED,
        }
    }
}

/// A base that the engine has.
pub struct BaseImage {
    pub reference: String,
    pub description: String,
}

fn from_registry(reference: &str) -> String {
    format!("the registry image {reference}")
}

impl Builder<'_> {
    /// Left to choose, it takes what needs no registry when that is at hand, since having mmdebstrap is a choice too.
    pub(super) async fn base(&self, stock: &Stock, choice: &BaseChoice) -> Result<BaseImage, Error> {
        let usual = stock.default_base();
        match choice {
            BaseChoice::Registry(reference) => self.pull(reference).await,
            BaseChoice::Bootstrap { mirror } => self.bootstrap(stock.suite(), mirror.as_deref()).await,
            BaseChoice::Automatic if has_mmdebstrap() && self.engine.image(usual).await?.is_none() => {
                match self.bootstrap(stock.suite(), None).await {
                    Ok(base) => Ok(base),
                    Err(failure) => {
                        self.progress.note(&format!("{failure} Trying the registry instead."));
                        self.pull(usual).await
                    }
                }
            }
            BaseChoice::Automatic => self.pull(usual).await,
        }
    }

    async fn pull(&self, reference: &str) -> Result<BaseImage, Error> {
        if self.rebuild || self.engine.image(reference).await?.is_none() {
            self.progress.stage(&format!("pulling {reference}"));
            // Without a tag, the engine would pull every tag.
            let has_tag = reference.rsplit('/').next().is_some_and(|name| name.contains(':'));
            let options = CreateImageOptions {
                from_image: Some(reference.into()),
                tag: (!has_tag).then(|| "latest".into()),
                ..Default::default()
            };
            let pull = self.engine.api().create_image(Some(options), None, None).try_for_each(async |_| Ok(()));
            self.engine.call("pull the base image", pull).await.map_err(|error| {
                Error::no_image(format!(
                    "{error} If {reference} needs a login, `docker pull` it first. With no registry, install mmdebstrap \
                     and debian-archive-keyring, and build again without --base-image."
                ))
            })?;
        }
        Ok(BaseImage { reference: reference.into(), description: from_registry(reference) })
    }

    async fn bootstrap(&self, suite: &str, mirror: Option<&str>) -> Result<BaseImage, Error> {
        let tag = &sha256_hex([BOOTSTRAP_SCRIPT, suite, mirror.unwrap_or_default()].concat())[..16];
        let reference = format!("reprove-base:{tag}");
        if self.rebuild || self.engine.image(&reference).await?.is_none() {
            self.progress.stage("making a Debian base with mmdebstrap");
            let root = make_root(suite, mirror).await.map_err(|problem| {
                Error::no_image(format!(
                    "mmdebstrap could not make the base: {problem}. It needs debian-archive-keyring, a Debian mirror, \
                     and root or user namespaces."
                ))
            })?;
            self.progress.stage("importing the base");
            let options = CreateImageOptions {
                from_src: Some("-".into()),
                repo: Some("reprove-base".into()),
                tag: Some(tag.into()),
                ..Default::default()
            };
            let body = bollard::body_try_stream(ReaderStream::with_capacity(root, 1 << 20));
            let import = self.engine.api().create_image(Some(options), Some(body), None).try_for_each(async |_| Ok(()));
            self.engine.call("import the base image", import).await?;
        }
        Ok(BaseImage { reference, description: BOOTSTRAPPED.into() })
    }
}

fn has_mmdebstrap() -> bool {
    env::var_os("PATH").is_some_and(|path| env::split_paths(&path).any(|folder| folder.join("mmdebstrap").is_file()))
}

async fn make_root(suite: &str, mirror: Option<&str>) -> std::io::Result<tokio::fs::File> {
    let mut archive = tempfile::tempfile()?;
    let mut script = Command::new("sh");
    script.args(["-c", BOOTSTRAP_SCRIPT, "bootstrap-base", suite]).args(mirror);
    let ended = script
        .stdin(Stdio::null())
        .stdout(archive.try_clone()?)
        .stderr(Stdio::piped())
        .spawn()?
        .wait_with_output()
        .await?;
    if !ended.status.success() {
        return Err(std::io::Error::other(
            crate::text::last_lines(&String::from_utf8_lossy(&ended.stderr), 4).replace('\n', "; "),
        ));
    }
    archive.rewind()?;
    Ok(archive.into())
}
