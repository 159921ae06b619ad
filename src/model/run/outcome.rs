//! How a run ended.

use jiff::Timestamp;

use super::{ExitInfo, Isolation};
use crate::model::Error;

/// How a run in an isolated sandbox ended.
#[derive(Debug, Clone)]
pub enum Outcome {
    Ended {
        started_at: Timestamp,
        ending: ExitInfo,
        stdout: Vec<u8>,
        stderr: Vec<u8>,
    },
    WorkspaceDidNotFit,
    /// Files in memory cannot be killed, so with enough of them the kernel ends the whole sandbox.
    SupervisorOutOfMemory,
}

impl ExitInfo {
    /// Whether the command exited by itself, with no limit hit.
    pub fn is_plain(&self) -> bool {
        let Self { exit_code, duration_ms, stdout_bytes, stderr_bytes, .. } = *self;
        exit_code.is_some() && *self == Self { exit_code, duration_ms, stdout_bytes, stderr_bytes, ..Self::default() }
    }
}

impl Outcome {
    pub fn ending(&self) -> Option<&ExitInfo> {
        match self {
            Self::Ended { ending, .. } => Some(ending),
            Self::WorkspaceDidNotFit | Self::SupervisorOutOfMemory => None,
        }
    }
}

/// Why a run has no outcome, with whatever was measured first.
#[derive(Debug, Clone)]
pub struct Aborted {
    pub error: Error,
    pub isolation: Option<Isolation>,
}

impl From<Error> for Aborted {
    fn from(error: Error) -> Self {
        Self { error, isolation: None }
    }
}

/// The record of a run in a sandbox whose isolation held. It gives no right to run anything.
#[derive(Debug, Clone)]
pub struct Executed {
    isolation: Isolation,
    pub outcome: Outcome,
}

impl Executed {
    /// None unless the isolation held.
    pub fn new(isolation: Isolation, outcome: Outcome) -> Option<Self> {
        isolation.held().then_some(Self { isolation, outcome })
    }

    pub fn isolation(&self) -> &Isolation {
        &self.isolation
    }
}
