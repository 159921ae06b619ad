//! The record of one run.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    judge::{Role, Run},
    runners::TestResults,
    sandbox::{Ending, Isolation, Outcome},
    secrets,
    text::sha256_hex,
};

const TAIL_BYTES: usize = 4000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunReport {
    pub role: Role,
    /// From 1: which attempt, or which mutant.
    pub number: usize,
    /// The output of a cached run is not kept.
    pub cached: bool,
    pub command: String,
    pub working_dir: String,
    pub declared_exit_code: Option<i64>,
    pub isolation: Option<Isolation>,
    /// None if the command was not started, or its end was not seen.
    pub execution: Option<Execution>,
    pub tests: TestResults,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Execution {
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub duration_ms: u64,
    pub exit_code: Option<u8>,
    signal: Option<u8>,
    pub timed_out: bool,
    output_exceeded: bool,
    disk_full: bool,
    oom_kills: u64,
    forks_refused: u64,
    pub stdout: Output,
    pub stderr: Output,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// The name of the log that holds what was kept.
    pub log: String,
    pub sha256: String,
    pub bytes: u64,
    pub truncated: bool,
    pub tail: String,
}

/// What was kept of one stream. It travels beside the report, which stays small.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    pub name: String,
    base64: String,
}

impl Log {
    pub fn content(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.base64)
    }
}

impl RunReport {
    /// `name` starts the names of the run's logs.
    pub fn new(run: Run, name: &str) -> (Self, Vec<Log>) {
        let mut logs = Vec::new();
        let mut output = |stream: &str, kept: &[u8], bytes| {
            let log = format!("{name}.{stream}");
            let cut = bytes != kept.len() as u64;
            let kept = &*secrets::mask(kept);
            logs.push(Log { name: log.clone(), base64: BASE64_STANDARD.encode(kept) });
            let tail = String::from_utf8_lossy(&kept[kept.len().saturating_sub(TAIL_BYTES)..]).into_owned();
            Output { log, sha256: sha256_hex(kept), bytes, truncated: cut, tail }
        };
        let (isolation, outcome) = match run.attempt {
            Ok(executed) => (Some(executed.proof.isolation().clone()), Some(executed.outcome)),
            Err(aborted) => (aborted.isolation, None),
        };
        let execution = match outcome {
            Some(Outcome::Ended { started_at, ending, stdout, stderr }) => {
                let Ending {
                    exit_code,
                    signal,
                    timed_out,
                    output_exceeded,
                    disk_full,
                    oom_kills,
                    forks_refused,
                    duration_ms,
                    ..
                } = ending;
                let (stdout, stderr) =
                    (output("stdout", &stdout, ending.stdout_bytes), output("stderr", &stderr, ending.stderr_bytes));
                Some(Execution {
                    started_at,
                    duration_ms,
                    exit_code,
                    signal,
                    timed_out,
                    output_exceeded,
                    disk_full,
                    oom_kills,
                    forks_refused,
                    stdout,
                    stderr,
                })
            }
            _ => None,
        };
        let recorded = run.recorded;
        let report = Self {
            role: run.wanted.role,
            number: run.wanted.number,
            cached: run.is_cached,
            command: recorded.command,
            working_dir: recorded.working_dir,
            declared_exit_code: recorded.declared_exit_code,
            isolation,
            execution,
            tests: run.tests,
        };
        (report, logs)
    }

    pub fn was_isolated(&self) -> bool {
        self.isolation.as_ref().is_some_and(|isolation| isolation.checks.iter().all(|check| check.held))
    }
}
