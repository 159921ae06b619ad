//! Deliberate breaks of changed code.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::tree::RelPath;

/// The candidate with one break in one file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mutant {
    pub path: RelPath,
    pub mutation: Mutation,
    /// Such as "`<` to `<=`".
    pub change: String,
}

/// One replacement of text in a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    pub line: usize,
    pub range: Range<usize>,
    pub replacement: String,
}
