//! From a claim and what has been observed so far, to either the next thing to observe or a verdict.
//!
//! Nothing here does I/O or reads a clock, so the same inputs always give the same answer.

mod causes;
mod commands;
mod outputs;
mod run;
mod scope;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use scope::Changes;

use crate::{
    claim::{Assertion, Finding, RecordedCommand, RunRecord},
    policy::Terms,
    runners::TestResults,
    sandbox::{Aborted, Executed},
    snapshot::{Blob, RelPath, Snapshot},
};

/// What every claim of a request is judged against.
pub struct Case<'a> {
    pub record: &'a RunRecord,
    pub snapshot: &'a Snapshot,
    /// None without a base.
    pub changes: Option<&'a Changes>,
    pub terms: &'a Terms,
}

/// What has been observed for one claim.
#[derive(Default)]
pub struct Observations {
    pub runs: Vec<Run>,
    pub validation: Option<Validation>,
}

#[derive(Debug, Clone)]
pub struct Run {
    pub recorded: RecordedCommand,
    pub attempt: Result<Executed, Aborted>,
    pub tests: TestResults,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum DocumentFormat {
    Json,
    Yaml,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Validation {
    Valid,
    Mismatches(Vec<String>),
    Unparsable(String),
    BadSchema(String),
    NotCompleted(String),
}

pub enum Step<'a> {
    Run { recorded: &'a RecordedCommand, directory: RelPath },
    Validate { document: Blob, format: DocumentFormat, schema: &'a Value },
    Done(Judgement),
}

#[derive(Debug, Clone)]
pub struct Judgement {
    pub finding: Finding,
    pub evidence: Vec<String>,
    pub source: TruthSource,
    pub not_proven: Vec<String>,
}

/// What a judgement rests on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TruthSource {
    Reexecuted,
    Filesystem,
    /// The claimant's own record, which can refute a claim and never support one.
    RunArtifact,
    Mixed,
    None,
}

impl From<Finding> for Judgement {
    fn from(finding: Finding) -> Self {
        TruthSource::None.shows(finding)
    }
}

impl TruthSource {
    fn shows(self, finding: Finding) -> Judgement {
        Judgement { finding, evidence: Vec::new(), source: self, not_proven: Vec::new() }
    }
}

impl Judgement {
    fn citing<T: ToString>(mut self, evidence: impl IntoIterator<Item = T>) -> Self {
        self.evidence.extend(evidence.into_iter().take(1000).map(|item| item.to_string()));
        self
    }

    fn not_proving<T: Into<String>>(mut self, limits: impl IntoIterator<Item = T>) -> Self {
        self.not_proven.extend(limits.into_iter().map(Into::into));
        self
    }
}

pub fn next<'a>(assertion: &'a Assertion, case: &Case<'a>, seen: &Observations) -> Step<'a> {
    match assertion {
        Assertion::OnlyChanged(allowed) => Step::Done(scope::judge(&scope::Rule::Only(allowed), case)),
        Assertion::NotChanged(forbidden) => Step::Done(scope::judge(&scope::Rule::Not(forbidden), case)),
        Assertion::OutputsPresent { paths, must_exist } => Step::Done(outputs::present(paths, *must_exist, case)),
        Assertion::MatchesSchema { path, schema } => outputs::schema(path, schema, case, seen.validation.as_ref()),
        Assertion::CommandsPass { commands, patterns } => commands::next(commands, patterns, case, &seen.runs),
    }
}
