//! `reprove gc`

use axum::http::Method;
use clap::Args;
use serde_json::json;

use super::{Answer, Common};
use crate::{
    claim::Finding,
    daemon::{DAY, GcRequest},
    report::evidence::Evidence,
    snapshot::memory,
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
    let age = DAY * older_than.unwrap_or(common.config()?.retention.days.get()).into();
    let folders = Evidence::remove_older(age)?;
    memory::forget_older(age);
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
