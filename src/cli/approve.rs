//! `reprove approve`

use axum::http::Method;
use clap::Args;

use super::{Answer, Common, stored};
use crate::{
    daemon::{ApprovalNote, PendingApprovals},
    model::Error,
    render::terminal,
};

#[derive(Args)]
pub struct Arguments {
    /// The verification whose findings you accept. Without one, list those that wait for you
    #[arg(value_parser = stored::id)]
    id: Option<String>,
    /// Why. It becomes part of the evidence
    #[arg(long, value_name = "TEXT", requires = "id")]
    note: Option<String>,
    /// Show what would be approved, and approve nothing
    #[arg(long, requires = "id")]
    dry_run: bool,
}

pub async fn run(Arguments { id, note, dry_run }: Arguments, common: &Common) -> Result<Answer, Error> {
    let route = id.as_ref().map_or("/v1/approvals".into(), |id| format!("/v1/verifications/{id}/approval"));
    let request = id.filter(|_| !dry_run).map(|_| ApprovalNote { note: note.unwrap_or_default() });
    let method = if request.is_some() { Method::POST } else { Method::GET };
    let answer: PendingApprovals = common.client().await?.call(method, &route, request).await?;
    let text = terminal::petitions(&answer.petitions);
    Ok(Answer::done(answer, text))
}
