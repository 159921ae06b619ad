//! `reprove gc`

use axum::http::Method;
use clap::Args;
use serde_json::json;

use super::{Answer, Common};
use crate::{
    daemon::{Collected, DAY, GcRequest},
    ecosystems::DownloadCache,
    evidence::Limits,
    model::Error,
    snapshot::hash_cache,
    state::StateDir,
    store::Removed,
    text::{counted, printable},
};

#[derive(Args)]
pub struct Arguments {
    /// Remove what finished, or was last used, this many days ago or more. With 0, all that is not in use [default: `retention.days`]
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u16>,
    /// Remove every caller's results and project images. For administrators
    #[arg(long)]
    everyone: bool,
}

pub async fn run(Arguments { older_than, everyone }: Arguments, common: &Common) -> Result<Answer, Error> {
    // First, since on a full disk this makes the room that the store needs to open.
    let (state, mut limits) = (StateDir::open()?, Limits::from(common.config()?.retention));
    if let Some(days) = older_than {
        limits.max_age = DAY * days.into();
    }
    let folders = limits.apply(&state);
    state.remove_abandoned_scratch(limits.max_age);
    DownloadCache::remove_unused(&state, limits.max_age);
    hash_cache::forget_older(limits.max_age);
    let request = GcRequest { older_than_days: older_than, everyone };
    let Collected { results: Removed { verifications, bytes }, images, images_problem } =
        common.client().await?.call(Method::POST, "/v1/gc", Some(request)).await?;
    let mut text = format!(
        "Removed {} ({}), {} and {}.\n",
        counted(verifications as usize, "verification"),
        indicatif::HumanBytes(bytes),
        counted(folders, "evidence folder"),
        counted(images as usize, "image")
    );
    if let Some(problem) = &images_problem {
        text += &format!("Unused images may be left. {}\n", printable(problem));
    }
    let json = json!({
        "verifications": verifications,
        "bytes": bytes,
        "evidence_folders": folders,
        "images": images,
        "images_problem": images_problem,
    });
    Ok(Answer::done(json, text))
}
