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
    /// The lines that a person needs in order to decide.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Quote>,
}

/// One line of a file, without its indentation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quote {
    pub side: Side,
    pub path: String,
    pub line: usize,
    pub text: String,
}

/// Which of the things that are compared a line is from.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The candidate's code.
    Source,
    /// The test that the code fits.
    Test,
    /// A test as the base has it.
    Old,
    /// That test as the candidate has it.
    New,
}

impl fmt::Display for Quote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = format!("{:?}", self.side).to_lowercase();
        write!(formatter, "{side:<6} {}:{}  {}", self.path, self.line, self.text)
    }
}

impl Diagnostic {
    pub fn at(text: impl ToString, path: impl ToString, line: usize) -> Self {
        Self { text: text.to_string(), path: Some(path.to_string()), line: Some(line), lines: Vec::new() }
    }

    pub fn near(text: String, location: Option<Location>) -> Self {
        let (path, line) = location.map(|Location { path, line }| (path, line)).unzip();
        Self { text, path, line, lines: Vec::new() }
    }

    pub fn quoting(self, lines: Vec<Quote>) -> Self {
        Self { lines, ..self }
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
