//! How many deliberate breaks the tests noticed.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Diagnostic;

/// What became of the breaks that were tried.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct MutationScore {
    /// Every break that could have been tried.
    pub possible: usize,
    pub noticed: usize,
    pub unnoticed: Vec<Diagnostic>,
    /// These say nothing about the tests, and are not in the share.
    pub did_not_compile: usize,
}

impl MutationScore {
    pub fn tried(&self) -> usize {
        self.noticed + self.unnoticed.len()
    }
}

impl fmt::Display for MutationScore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tried() {
            0 => formatter.write_str("No break of the changed lines could be tried"),
            tried => write!(formatter, "The tests noticed {} of {tried} breaks of the changed lines", self.noticed),
        }
    }
}
