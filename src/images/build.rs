//! Builds a stock image. This runs in the client, as the person who asked, and never during a verdict.

use std::{collections::HashMap, env, time::Duration};

use bollard::query_parameters::BuildImageOptions;
use futures_util::TryStreamExt;

use super::{BaseChoice, PinRequest, Stock};
use crate::{
    engine::{
        Engine,
        tags::{Kind, Tag},
    },
    model::{Error, image::Built},
    progress::Progress,
    text::last_lines,
};

const LONGEST_STEP: Duration = Duration::from_secs(3600);
/// The builder keeps these out of the image and its history.
const PROXY_VARIABLES: [&str; 6] = ["http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

/// Builds stock images on one engine.
pub struct Builder<'a> {
    pub(super) engine: Engine,
    pub(super) progress: &'a Progress,
    pub(super) rebuild: bool,
}

impl<'a> Builder<'a> {
    pub async fn new(engine: &Engine, progress: &'a Progress, rebuild: bool) -> Result<Self, Error> {
        engine.about().await?;
        Ok(Self { engine: engine.with_patience(LONGEST_STEP), progress, rebuild })
    }

    pub async fn build(&self, stock: &Stock, choice: &BaseChoice) -> Result<PinRequest, Error> {
        let base = self.base(stock, choice).await?;
        let definition_sha256 = stock.definition_digest();
        let mut arguments: HashMap<_, _> =
            PROXY_VARIABLES.into_iter().filter_map(|name| Some((name.to_owned(), env::var(name).ok()?))).collect();
        arguments.insert("BASE".into(), base.reference);
        let tag = format!("reprove-{}:{}", stock.name, &definition_sha256[..16]);
        // The build moves the tag, which is all that keeps an image that the first release pinned.
        if let Some(earlier) = self.engine.image(&tag).await?
            && !Tag::all_on(&earlier).iter().any(|tag| tag.kind == Kind::Stock)
        {
            self.engine.keep_for_the_idle(&earlier.id.unwrap_or_default()).await?;
        }
        let options = BuildImageOptions {
            t: Some(tag),
            buildargs: Some(arguments),
            nocache: self.rebuild,
            forcerm: true,
            // Packages must be reachable wherever the host's are. Only our own definition runs here.
            networkmode: Some("host".into()),
            ..Default::default()
        };

        let (mut id, mut log) = (None, String::new());
        let context =
            bollard::body_full(context(stock).map_err(|error| Error::instrument_fault(error.to_string()))?.into());
        let steps = self.engine.api().build_image(options, None, Some(context)).try_for_each(|step| {
            id = step.aux.and_then(|image| image.id).or(id.take());
            let output = step.stream.unwrap_or_default();
            if let Some(line) = output.lines().rfind(|line| !line.trim().is_empty()) {
                self.progress.detail(line);
            }
            log += &output;
            async { Ok(()) }
        });
        self.progress.stage(&format!("building `{}` on {}", stock.name, base.description));
        let ended = self.engine.call("build the image", steps).await;
        let failed = |why: String| {
            Error::no_image(format!("{why} The build ended with: {}", last_lines(&log, 6).replace('\n', " / ")))
        };
        ended.map_err(|error| failed(error.to_string()))?;
        let reference = id.ok_or_else(|| failed("The engine named no image.".into()))?;
        Ok(PinRequest { reference, built: Some(Built { definition_sha256, base: base.description }) })
    }
}

fn context(stock: &Stock) -> std::io::Result<Vec<u8>> {
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_size(stock.dockerfile.len() as u64);
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, "Dockerfile", stock.dockerfile.as_bytes())?;
    archive.into_inner()
}
