//! Added code that could earn a green run without being right.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{model::tree::RelPath, text::first_characters};

/// Suspect code, and the file that has it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tripwire {
    pub path: RelPath,
    pub tripped: Tripped,
}

impl fmt::Display for Tripwire {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Added code {} ({})", self.tripped.trip, first_characters(&self.tripped.code, 60))
    }
}

/// Suspect code, and its line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tripped {
    pub trip: Trip,
    /// What matched, whatever its layout.
    pub code: String,
    pub line: usize,
}

/// The ways in which code is suspect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trip {
    Watches,
    Patches,
    ReadsTests,
    Exits,
    DefeatsComparison,
    Unreadable,
}

impl fmt::Display for Trip {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Watches => "watches for or reaches into the test runner",
            Self::Patches => "changes how tests assert or report",
            Self::ReadsTests => "reaches into the tests' own files",
            Self::Exits => "ends the process",
            Self::DefeatsComparison => "may defeat comparison",
            Self::Unreadable => "cannot be examined",
        })
    }
}
