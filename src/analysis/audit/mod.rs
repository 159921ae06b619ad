//! Risks that green tests say nothing about, found by reading alone. `docs/audit.md` states each rule.

mod change;
mod file;
mod names;
pub mod rules;
mod site;
mod suppressions;
#[cfg(test)]
mod tests;

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use change::{of_trees, of_workspace};

use crate::model::audit::{Audit, Risk, Severity, Suppressed, Unexamined};
