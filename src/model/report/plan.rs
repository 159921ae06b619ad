//! What became of a plan, with agentharness's field names.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Head, Log, Mode, PolicySummary};
use crate::model::{Error, image::Pin, run::Isolation};

/// The outcome of a plan.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlanReport {
    #[serde(flatten)]
    pub head: Head,
    pub plan_id: String,
    tool_version: String,
    #[schemars(with = "String")]
    executed_at: Timestamp,
    pub mode: Option<Mode>,
    pub policy: Option<PolicySummary>,
    pub image: Option<Pin>,
    pub isolation: Option<Isolation>,
    /// Those after one that failed are absent.
    pub steps: Vec<StepReport>,
    pub not_proven: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<Log>,
}

/// The outcome of one step.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct StepReport {
    pub step_id: String,
    pub description: String,
    pub ok: bool,
    pub winner: Option<String>,
    pub attempts: Vec<Attempt>,
    pub notes: Vec<String>,
}

/// One try at one target.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub target_name: String,
    pub attempt: u64,
    pub command: String,
    pub cwd: String,
    /// None if it was stopped, or a signal ended it.
    pub exit_code: Option<u8>,
    pub timed_out: bool,
    pub succeeded: bool,
    /// The names of its logs. The command line gives their paths instead.
    pub stdout_path: String,
    pub stderr_path: String,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    pub duration_ms: u64,
    pub retry_scheduled: bool,
    pub next_delay_seconds: Option<f64>,
}

impl From<Error> for PlanReport {
    fn from(error: Error) -> Self {
        let (tool_version, executed_at) = (env!("CARGO_PKG_VERSION").into(), Timestamp::now());
        Self {
            head: error.into(),
            plan_id: Default::default(),
            tool_version,
            executed_at,
            mode: Default::default(),
            policy: Default::default(),
            image: Default::default(),
            isolation: Default::default(),
            steps: Default::default(),
            not_proven: Default::default(),
            logs: Default::default(),
        }
    }
}
