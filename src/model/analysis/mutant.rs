//! Deliberate breaks of changed code.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::tree::RelPath;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mutant {
    pub path: RelPath,
    pub mutation: Mutation,
    /// Such as "`<` to `<=`".
    pub change: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    pub line: usize,
    pub range: Range<usize>,
    pub replacement: String,
}
