//! Requests, claims and verdicts: plain types, and their parsing.

mod assertion;
mod documents;
mod fields;
mod glob;
pub mod json;
mod plan;
mod request;
mod suite;
mod verdict;

pub use assertion::{Assertion, InvariantsSource};
pub use documents::{Claim, Claims, RecordedCommand, RunRecord, is_safe_run_id, parse_json};
pub use glob::{Glob, PathGlob};
pub use plan::{Plan, Step, Target};
pub use request::{Base, BaseSource, MAX_DOCUMENT_BYTES, Options, Request};
pub use suite::{Suite, TextRules};
pub use verdict::{Finding, Reason, Status};
