//! Proof bundles: one file that binds a verdict to exact bytes, and can be checked with no engine and no network.
//!
//! The service keeps a `record` beside each report. `assemble` makes the evidence from the two, and `envelope` wraps
//! and signs it. A verifier goes back through `envelope`, `integrity` (which has the judge `replay`) and `gate`.

mod assemble;
mod bounds;
mod envelope;
mod evarness;
mod events;
mod gate;
mod integrity;
mod key;
mod record;
mod replay;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use bounds::{MAX_BUNDLE_BYTES, admit_length, read_file};
pub use envelope::{Opened, open};
pub use gate::{Demands, Verified, verify};
pub use key::{PublicKey, SigningKey};
pub use record::{JudgeInputs, Record, Seen};

use crate::{
    model::{
        Error,
        report::{Log, Report},
    },
    trace::{Checked, Digests, Event},
};

/// All that a bundle says.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bundle {
    /// Named inside what is signed, so that a signature cannot be taken off unnoticed.
    pub signer: Option<PublicKey>,
    pub report: Report,
    pub record: Record,
    pub trace: Trace,
    pub logs: Vec<Log>,
    /// For want of room. The report still has their digests.
    pub logs_left_out: Vec<String>,
    pub not_proven: Vec<String>,
}

/// A verification's events, with their digests and the invariants that they meet.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    #[serde(flatten)]
    pub digests: Digests,
    /// Whether each run's attempts agreed. None without `--repeat`.
    pub reproduced: Option<bool>,
    pub invariants: Checked,
    pub events: Vec<Event>,
}

fn damaged(problem: impl std::fmt::Display) -> Error {
    let problem = crate::text::first_characters(&problem.to_string(), 400);
    Error::bundle_damaged(format!("The bundle is damaged: {problem}. Get it again from where it was made."))
}

/// Ends a check with `problem`, unless it holds.
fn require(holds: bool, problem: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(damaged(problem)) }
}
