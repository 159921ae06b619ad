//! `reprove doctor`

use axum::http::Method;
use clap::Args;

use super::{Answer, Common};
use crate::{
    claim::{Finding, Options, Reason},
    report::{Diagnosis, Progress, terminal},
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

pub async fn run(Arguments { image, policy }: Arguments, common: &Common) -> Result<Answer, Finding> {
    let progress = Progress::new();
    progress.stage("starting a sandbox");
    let options = Options { image, policy, ..Options::default() };
    let asked = async { common.client().await?.call(Method::POST, "/v1/doctor", Some(options)).await }.await;
    let mut diagnosis: Diagnosis = asked.unwrap_or_else(Diagnosis::from);
    // To `doctor`, whatever would stop a claim from running is a fault of the environment.
    if matches!(diagnosis.head.reason_code, Reason::InstrumentFault | Reason::Interrupted | Reason::BadConfiguration) {
        diagnosis.head = Reason::IsolationFailed.because(diagnosis.head.reason).into();
    }
    Ok(Answer {
        status: diagnosis.head.verdict,
        json: serde_json::json!(diagnosis),
        text: terminal::diagnosis(&diagnosis),
    })
}
