//! `reprove doctor`

use axum::http::Method;
use clap::Args;

use super::{Answer, Common};
use crate::{
    model::{Error, Reason, claim::Options, report::Diagnosis},
    progress::Progress,
    render::terminal,
};

#[derive(Args)]
pub struct Arguments {
    /// The pinned image to start [default: the policy's]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// The policy whose limits to try
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
}

pub async fn run(Arguments { image, policy }: Arguments, common: &Common) -> Result<Answer, Error> {
    let progress = Progress::new();
    progress.stage("starting a sandbox");
    let options = Options { image, policy, ..Options::default() };
    let asked = match common.client().await {
        Ok(client) => client.call(Method::POST, "/v1/doctor", Some(options)).await,
        // With no daemon, getting a client opens the state folder and its store.
        Err(problem) if matches!(problem.code(), Reason::InstrumentFault | Reason::StoreFull) => {
            Err(Error::no_store(problem.reason))
        }
        Err(problem) => Err(problem),
    };
    let mut diagnosis: Diagnosis = asked.unwrap_or_else(Diagnosis::from);
    // To `doctor`, whatever would stop a claim from running is a fault of the environment.
    match diagnosis.head.reason_code {
        Reason::StoreFull => diagnosis.head = Error::no_store(diagnosis.head.reason).into(),
        Reason::InstrumentFault | Reason::Interrupted | Reason::BadConfiguration => {
            diagnosis.head = Error::not_ready(diagnosis.head.reason).into();
        }
        _ => {}
    }
    Ok(Answer {
        status: diagnosis.head.verdict,
        json: serde_json::json!(diagnosis),
        text: terminal::diagnosis(&diagnosis),
    })
}
