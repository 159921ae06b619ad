//! The runs of one command, each by its tree and its number.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Aborted, Executed, TestResults};
use crate::{model::claim::RecordedCommand, text::first_characters};

/// Which tree a run has. Every run of a judging has the same command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Candidate,
    Base,
    /// The candidate's subject and the base's instrument.
    Guarded,
    /// The base's subject and the candidate's instrument.
    Red,
    /// The guarded tree and the held-out tests.
    Hidden,
    /// The candidate with one line broken.
    Mutant,
}

/// Names one run of a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunKey {
    pub role: Role,
    /// From 1: which attempt, or which mutant.
    pub number: usize,
}

impl RunKey {
    pub fn label(self, command: &str, attempts: usize) -> String {
        let Self { role, number } = self;
        let tree = match role {
            Role::Candidate => "",
            Role::Base => " on the base",
            Role::Guarded => " with the base's tests",
            Role::Red => " without the change",
            Role::Hidden => " with the held-out tests",
            Role::Mutant => &format!(" with break {number}"),
        };
        let attempt = if attempts > 1 && role != Role::Mutant { format!(", attempt {number}") } else { String::new() };
        format!("`{}`{tree}{attempt}", first_characters(command, 60))
    }
}

/// One run, as the judge sees it.
#[derive(Debug, Clone)]
pub struct Run {
    pub recorded: RecordedCommand,
    pub wanted: RunKey,
    pub is_cached: bool,
    pub attempt: Result<Executed, Aborted>,
    pub tests: TestResults,
}

/// Shows that every attempt ran in isolation to its end, exited 0, passed a test and failed none.
pub struct CompletedRuns(());

impl CompletedRuns {
    pub fn of(attempts: &[&Run]) -> Option<Self> {
        let is_green = |run: &&Run| {
            let exit = run.attempt.as_ref().ok().and_then(|executed| executed.outcome.ending());
            let counts = run.tests.counts;
            exit.is_some_and(|exit| exit.exit_code == Some(0) && !exit.timed_out)
                && counts.passed > 0
                && counts.failed == 0
        };
        (!attempts.is_empty() && attempts.iter().all(is_green)).then_some(Self(()))
    }
}
