//! From a claim and what has been observed so far, to either the next thing to observe or a verdict.
//!
//! Nothing here does I/O or reads a clock, so the same inputs always give the same answer.

mod approval;
mod causes;
mod commands;
mod consulted;
mod outputs;
mod risks;
mod scope;
#[cfg(test)]
mod tests;
mod traces;
mod trial;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use approval::{Approval, Approvals, Binding, Petition};
pub use causes::limit_hit;
pub use consulted::Consulted;
pub use risks::of_audit;
pub use scope::Changes;
pub use trial::MutationScore;

use crate::{
    audit::Audit,
    claim::{Assertion, Finding, RecordedCommand, RunRecord},
    images::Pin,
    policy::Terms,
    runners::TestResults,
    sandbox::{Aborted, Executed},
    snapshot::{Blob, RelPath, Snapshot},
    study::{Split, Study},
    text::first_characters,
};

/// Raise this with any change to the runs that the judge asks for, or to the reason codes that it gives. A bundle is
/// judged again only by the judge that made it.
pub const VERSION: u32 = 2;

/// What every claim of a request is judged against.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub record: &'a RunRecord,
    pub snapshot: &'a Snapshot,
    /// None without a base.
    pub changes: Option<&'a Changes>,
    pub terms: &'a Terms,
    pub setting: &'a Setting,
    pub approvals: &'a Approvals,
}

/// Which packages the runs have.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Setting {
    pub is_stock: bool,
    /// The project image, if one was built.
    pub image: Option<Pin>,
    /// What the candidate asks for differently from the base, if nobody has built that.
    pub changed_packages: Vec<String>,
}

/// What has been observed for one claim.
#[derive(Default)]
pub struct Observations {
    pub studies: Vec<(RecordedCommand, Result<Study, Finding>)>,
    pub runs: Vec<Run>,
    pub validation: Option<Validation>,
    pub audit: Option<Result<Audit, Finding>>,
}

/// Which tree a run has. Every run of a trial has the same command.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wanted {
    pub role: Role,
    /// From 1: which attempt, or which mutant.
    pub number: usize,
}

impl Wanted {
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

#[derive(Debug, Clone)]
pub struct Run {
    pub recorded: RecordedCommand,
    pub wanted: Wanted,
    pub is_cached: bool,
    pub attempt: Result<Executed, Aborted>,
    pub tests: TestResults,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum DocumentFormat {
    Json,
    Yaml,
    /// Checked against `TextRules` rather than a schema.
    Text,
    /// JSON Lines, checked against invariants.
    Trace,
}

/// What a document is checked against.
pub enum Rules<'a> {
    Given(&'a Value),
    /// A file of invariants.
    In(Blob),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Validation {
    Valid,
    Mismatches(Vec<String>),
    Unparsable(String),
    BadSchema(String),
    NotCompleted(String),
}

#[allow(clippy::large_enum_variant, reason = "one is made at a time, and none is kept")]
pub enum Step<'a> {
    Study {
        recorded: &'a RecordedCommand,
        directory: RelPath,
    },
    /// Any of these may run side by side.
    Run {
        recorded: &'a RecordedCommand,
        wanted: Vec<Wanted>,
    },
    /// With no document, only the rules are checked.
    Validate {
        document: Option<Blob>,
        format: DocumentFormat,
        rules: Rules<'a>,
    },
    /// Of what differs between the two trees.
    Audit,
    Done(Judgement),
}

#[derive(Debug, Clone)]
pub struct Judgement {
    pub finding: Finding,
    pub evidence: Vec<String>,
    pub source: TruthSource,
    pub not_proven: Vec<String>,
    pub caught: Vec<Caught>,
    pub split: Option<Split>,
    pub mutation: Option<MutationScore>,
    pub petitions: Vec<Petition>,
    /// Those that the verdict rests on.
    pub approvals: Vec<Approval>,
}

/// One thing that was found, in plain words, and where.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Caught {
    pub text: String,
    pub path: Option<String>,
    pub line: Option<usize>,
}

impl Caught {
    fn at(text: impl ToString, path: impl ToString, line: usize) -> Self {
        Self { text: text.to_string(), path: Some(path.to_string()), line: Some(line) }
    }

    /// `place` is `file:line`, or anything else if that is not known.
    fn near(text: String, place: &str) -> Self {
        let (path, line) =
            place.rsplit_once(':').and_then(|(path, line)| Some((path.into(), line.parse().ok()?))).unzip();
        Self { text, path, line }
    }
}

impl fmt::Display for Caught {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)?;
        self.path.iter().zip(self.line).try_for_each(|(path, line)| write!(formatter, ": {path}:{line}"))
    }
}

/// What a judgement rests on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TruthSource {
    Reexecuted,
    Filesystem,
    /// The claimant's own record, which can refute any claim, and support only one about that record.
    RunArtifact,
    Mixed,
    None,
}

impl From<Finding> for Judgement {
    fn from(finding: Finding) -> Self {
        TruthSource::None.shows(finding)
    }
}

impl From<Finding> for Box<Judgement> {
    fn from(finding: Finding) -> Self {
        Self::new(finding.into())
    }
}

impl TruthSource {
    fn shows(self, finding: Finding) -> Judgement {
        let (evidence, not_proven, caught, split, mutation, petitions, approvals) = Default::default();
        Judgement { finding, evidence, source: self, not_proven, caught, split, mutation, petitions, approvals }
    }
}

impl Judgement {
    fn citing<T: ToString>(mut self, evidence: impl IntoIterator<Item = T>) -> Self {
        self.evidence.extend(evidence.into_iter().take(1000).map(|item| item.to_string()));
        self
    }

    fn catching(mut self, caught: impl IntoIterator<Item = Caught>) -> Self {
        self.caught.extend(caught.into_iter().take(1000));
        self
    }

    fn scoring(self, mutation: Option<MutationScore>) -> Self {
        Self { mutation, ..self }
    }

    fn resting_on(mut self, approval: Option<&Approval>) -> Self {
        if let Some(approval) = approval {
            let approver = approval.approver();
            self.finding.reason += &format!(" It rests on a change that {approver} approved.");
            self.not_proven.push(format!("That the approved change is right: that is the word of {approver}."));
            self.approvals.push(approval.clone());
        }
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
        Assertion::CommandsPass { commands, patterns } => commands::next(commands, patterns, case, seen),
        Assertion::FileFits { path, is_text, rules } => {
            outputs::fits(path, *is_text, rules, case, seen.validation.as_ref())
        }
        Assertion::TraceHolds { path, invariants } => traces::next(path, invariants, case, seen.validation.as_ref()),
        Assertion::CheckPasses { recorded, exit_code_only, require_red } => {
            match case.terms.for_check(*exit_code_only, *require_red) {
                Ok(terms) => commands::next_of(vec![recorded], &Case { terms: &terms, ..*case }, seen),
                Err(finding) => Step::Done(finding.into()),
            }
        }
        Assertion::NoNewFindings(threshold) => risks::next(*threshold, case, seen.audit.as_ref()),
        Assertion::Protected(patterns) => Step::Done(scope::protected(patterns, case)),
        Assertion::CommandSucceeds(recorded) => commands::next_of(vec![recorded], case, seen),
    }
}
