//! The candidate's failing tests, by whether the change is to blame for them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each list has the ids of tests. No test is in two of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    /// They fail, and did not fail at base. With no base, that is every failure that is not known.
    pub new: Vec<String>,
    /// They fail, and failed at base too.
    pub old: Vec<String>,
    /// They fail, and the contract lists them.
    pub known: Vec<String>,
    /// The contract lists them, and they pass.
    pub known_but_passing: Vec<String>,
}

impl Failures {
    pub fn lists_mut(&mut self) -> [&mut Vec<String>; 4] {
        [&mut self.new, &mut self.old, &mut self.known, &mut self.known_but_passing]
    }
}
