//! Why something could not be done. An error never supports a claim, and never counts against the work.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Reason, Status, Verdict};
use crate::text::pattern;

/// A reason code that is `inconclusive`, `invalid` or `UNSUPPORTED_ENVIRONMENT`, with its cause and remedy.
#[derive(Debug, Clone, PartialEq, Serialize, thiserror::Error)]
#[serde(into = "Verdict")]
#[error("{reason}")]
pub struct Error {
    code: Reason,
    pub reason: String,
    pub retry_after_seconds: Option<u32>,
}

impl Error {
    /// For a code that was read from somewhere. One that decides a claim has no place here, and is itself a fault.
    pub fn new(code: Reason, reason: impl Into<String>) -> Self {
        let mut reason = reason.into();
        if matches!(code.status(), Status::Supported | Status::Unsupported) {
            return Self::instrument_fault(format!("The verdict {code} came in place of an error: {reason}"));
        }
        // Rust numbers each error of the system's, after words that say it all to whoever must mend a path.
        if matches!(code, Reason::BadInput | Reason::BadConfiguration) && reason.contains(" (os error ") {
            reason = pattern(r" \(os error \d+\)").replace_all(&reason, "").into();
        }
        Self { code, reason, retry_after_seconds: None }
    }

    pub fn code(&self) -> Reason {
        self.code
    }

    pub fn status(&self) -> Status {
        self.code.status()
    }

    /// The same code, in other words.
    pub fn reworded(&self, reason: impl Into<String>) -> Self {
        Self::new(self.code, reason)
    }

    pub fn retry_after(self, seconds: Option<u32>) -> Self {
        Self { retry_after_seconds: seconds, ..self }
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Verdict::deserialize(deserializer)?;
        Ok(Self::new(stored.code(), stored.reason).retry_after(stored.retry_after_seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_error_cannot_decide_a_claim() {
        let read =
            |code| serde_json::from_value::<Error>(serde_json::json!({"reason_code": code, "reason": ""})).unwrap();
        let codes = ["tests_passed", "tests_failed", "timed_out"].map(|code| read(code).code());
        assert_eq!(codes, [Reason::InstrumentFault, Reason::InstrumentFault, Reason::TimedOut]);
    }
}
