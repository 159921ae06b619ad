//! What a verdict points at, and what it rests on.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::run::Location;

/// One thing that was found, in plain words, and where.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Caught")]
pub struct Diagnostic {
    pub text: String,
    pub path: Option<String>,
    pub line: Option<usize>,
}

impl Diagnostic {
    pub fn at(text: impl ToString, path: impl ToString, line: usize) -> Self {
        Self { text: text.to_string(), path: Some(path.to_string()), line: Some(line) }
    }

    pub fn near(text: String, location: Option<Location>) -> Self {
        let (path, line) = location.map(|Location { path, line }| (path, line)).unzip();
        Self { text, path, line }
    }
}

impl fmt::Display for Diagnostic {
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
