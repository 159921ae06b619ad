//! The record of one run.

use crate::model::Verdict;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    model::{
        Error,
        claim::RecordedCommand,
        run::{Aborted, Executed, ExitInfo, Isolation, Outcome, Role, Run, RunKey, TestResults},
    },
    secrets,
    text::sha256_hex,
};

const TAIL_BYTES: usize = 4000;

/// One run, as a report shows it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunReport {
    pub role: Role,
    /// From 1: which attempt, or which mutant.
    pub number: usize,
    /// It was run for an earlier claim. The output of an earlier request's run is not kept.
    pub cached: bool,
    pub command: String,
    pub working_dir: String,
    pub declared_exit_code: Option<i64>,
    /// The id of its image, if that is one of the report's `other_images`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    pub isolation: Option<Isolation>,
    /// None if the command was not started, or its end was not seen.
    pub execution: Option<Execution>,
    /// Why there is no execution.
    #[serde(default)]
    pub interruption: Option<Interruption>,
    pub tests: TestResults,
}

/// Why a run has no ending of its own.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Interruption {
    Aborted(#[schemars(with = "Verdict")] Error),
    WorkspaceDidNotFit,
    OutOfMemory,
}

/// How a command ended, and what it printed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Execution {
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub duration_ms: u64,
    pub exit_code: Option<u8>,
    pub signal: Option<u8>,
    /// The shell could not parse the command.
    #[serde(default)]
    bad_syntax: bool,
    pub timed_out: bool,
    pub output_exceeded: bool,
    pub disk_full: bool,
    pub oom_kills: u64,
    pub forks_refused: u64,
    pub stdout: Output,
    pub stderr: Output,
}

/// One of a command's two output streams.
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
    pub fn encoded_length(&self) -> usize {
        self.base64.len()
    }

    pub fn content(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.base64)
    }
}

impl Execution {
    fn outcome(&self) -> Outcome {
        let Self { started_at, duration_ms, exit_code, signal, bad_syntax, timed_out, output_exceeded, .. } = *self;
        let Self { disk_full, oom_kills, forks_refused, ref stdout, ref stderr, .. } = *self;
        let ending = ExitInfo {
            exit_code,
            signal,
            bad_syntax,
            timed_out,
            output_exceeded,
            disk_full,
            oom_kills,
            forks_refused,
            stdout_bytes: stdout.bytes,
            stderr_bytes: stderr.bytes,
            duration_ms,
        };
        Outcome::Ended { started_at, ending, stdout: stdout.tail.clone().into(), stderr: stderr.tail.clone().into() }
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
            Ok(executed) => (Some(executed.isolation().clone()), Ok(executed.outcome)),
            Err(aborted) => (aborted.isolation, Err(aborted.error)),
        };
        let execution = match outcome {
            Ok(Outcome::Ended { started_at, ending, stdout, stderr }) => {
                let ExitInfo {
                    exit_code,
                    signal,
                    bad_syntax,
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
                Ok(Execution {
                    started_at,
                    duration_ms,
                    exit_code,
                    signal,
                    bad_syntax,
                    timed_out,
                    output_exceeded,
                    disk_full,
                    oom_kills,
                    forks_refused,
                    stdout,
                    stderr,
                })
            }
            Ok(Outcome::WorkspaceDidNotFit) => Err(Interruption::WorkspaceDidNotFit),
            Ok(Outcome::SupervisorOutOfMemory) => Err(Interruption::OutOfMemory),
            Err(error) => Err(Interruption::Aborted(error)),
        };
        let recorded = run.recorded;
        let report = Self {
            role: run.wanted.role,
            number: run.wanted.number,
            cached: run.is_cached,
            command: recorded.command,
            working_dir: recorded.working_dir,
            declared_exit_code: recorded.declared_exit_code,
            image: None,
            isolation,
            interruption: execution.as_ref().err().cloned(),
            execution: execution.ok(),
            tests: run.tests,
        };
        (report, logs)
    }

    /// The run as the judge saw it, but with only the ends of its output. None if no run could have been so.
    pub fn observed(&self) -> Option<Run> {
        let ran = |outcome| Executed::new(self.isolation.clone()?, outcome).map(Ok);
        let attempt = match (&self.execution, &self.interruption) {
            (Some(execution), None) => ran(execution.outcome())?,
            (None, Some(Interruption::WorkspaceDidNotFit)) => ran(Outcome::WorkspaceDidNotFit)?,
            (None, Some(Interruption::OutOfMemory)) => ran(Outcome::SupervisorOutOfMemory)?,
            (None, Some(Interruption::Aborted(error))) => {
                Err(Aborted { error: error.clone(), isolation: self.isolation.clone() })
            }
            _ => return None,
        };
        let (command, working_dir) = (self.command.clone(), self.working_dir.clone());
        Some(Run {
            recorded: RecordedCommand { command, working_dir, declared_exit_code: self.declared_exit_code },
            wanted: RunKey { role: self.role, number: self.number },
            is_cached: self.cached,
            attempt,
            tests: self.tests.clone(),
        })
    }

    pub fn was_isolated(&self) -> bool {
        self.isolation.as_ref().is_some_and(Isolation::held)
    }
}
