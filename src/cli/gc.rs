//! `reprove gc`

use axum::http::Method;
use clap::Args;
use serde_json::json;

use super::{Answer, Common};
use crate::{
    claim::Finding,
    daemon::{DAY, GcRequest},
    report::evidence::Limits,
    snapshot::memory,
    state::StateDir,
    store::Removed,
    text::counted,
};

#[derive(Args)]
pub struct Arguments {
    /// Remove what finished this many days ago or more. With 0, all that is finished [default: `retention.days`]
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u16>,
    /// Remove every caller's results. For administrators
    #[arg(long)]
    everyone: bool,
}

pub async fn run(Arguments { older_than, everyone }: Arguments, common: &Common) -> Result<Answer, Finding> {
    // First, since on a full disk this makes the room that the store needs to open.
    let (state, mut limits) = (StateDir::open()?, Limits::from(common.config()?.retention));
    if let Some(days) = older_than {
        limits.max_age = DAY * days.into();
    }
    let folders = limits.apply(&state);
    state.remove_abandoned_scratch(limits.max_age);
    memory::forget_older(limits.max_age);
    let request = GcRequest { older_than_days: older_than, everyone };
    let Removed { verifications, bytes } = common.client().await?.call(Method::POST, "/v1/gc", Some(request)).await?;
    let text = format!(
        "Removed {} ({}) and {}.\n",
        counted(verifications as usize, "verification"),
        indicatif::HumanBytes(bytes),
        counted(folders, "evidence folder")
    );
    Ok(Answer::done(json!({"verifications": verifications, "bytes": bytes, "evidence_folders": folders}), text))
}
