//! What a verification says, and the forms that it is shown and saved in.

mod brief;
mod document;
pub mod evaluation;
pub mod evidence;
pub mod peer;
pub mod plan;
mod progress;
mod run;
pub mod sarif;
pub mod terminal;

use std::fmt::Write;

use serde::Serialize;

pub use brief::brief;
pub use document::{ClaimResult, Diagnosis, Done, Head, Mode, Report, TreeSummary};
pub use progress::Progress;
pub use run::{Interruption, Log, Output, RunReport};

/// JSON that is also safe to print: serde_json leaves DEL, C1 controls and direction marks as they are.
pub fn to_json(value: &impl Serialize) -> String {
    escaped(&serde_json::to_string_pretty(value).expect("reports have only string keys"))
}

pub fn to_json_line(value: &serde_json::Value) -> String {
    escaped(&value.to_string())
}

fn escaped(plain: &str) -> String {
    let mut json = String::with_capacity(plain.len() + 1);
    for character in plain.chars().chain(['\n']) {
        if character != '\n' && crate::text::is_unprintable(character) {
            let _ = write!(json, "\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    json
}
