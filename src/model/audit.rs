//! What an audit found.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// It quotes no code, so it cannot quote a secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Risk {
    /// The same wherever in its file the code moves, and however it is formatted.
    pub id: String,
    pub rule_id: String,
    pub severity: Severity,
    pub title: String,
    pub path: String,
    pub line: usize,
    /// The function or class around it.
    pub symbol: String,
    /// What was found, such as the name of a call.
    pub detail: String,
    pub impact: String,
    pub remediation: String,
    /// Of the code, or the secret. Only for telling what is new.
    #[serde(skip)]
    pub digest: String,
}

impl fmt::Display for Risk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({}) {}: {}", self.rule_id, self.severity, self.title, self.detail)
    }
}

/// A file that the audit could not read, and why.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unexamined {
    pub path: String,
    pub reason: String,
}

/// A finding that the project has accepted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suppressed {
    pub rule_id: String,
    pub id: Option<String>,
    pub path: String,
    pub reason: String,
    pub expires: Option<jiff::civil::Date>,
}

/// The result of auditing one tree or one change.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Audit {
    pub files_read: usize,
    /// The gravest first.
    pub findings: Vec<Risk>,
    pub not_examined: Vec<Unexamined>,
    pub suppressed: Vec<Suppressed>,
    /// What would have been suppressed, had the suppression not expired.
    pub expired: Vec<Suppressed>,
}

/// Ours, and agentgap's, in which a suppression need not expire.
pub const SUPPRESSION_FILES: [&str; 2] = [".reprove/suppressions.yml", ".agentharness/suppressions.yml"];
