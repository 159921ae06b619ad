//! What is concluded about a claim.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Reason, Status, run::CompletedRuns};

/// A reason code with its explanation. Every error is a verdict too, so that each failure has a status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Finding")]
pub struct Verdict {
    #[serde(rename = "reason_code")]
    code: Reason,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

impl Verdict {
    /// The only way to say that tests pass, other than repeating what a report says.
    pub fn tests_passed(runs: CompletedRuns, reason: impl Into<String>) -> Self {
        Self::recorded(if runs.have_failures() { Reason::NoRegressions } else { Reason::TestsPassed }, reason)
    }

    pub(super) fn recorded(code: Reason, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), retry_after_seconds: None }
    }

    pub fn code(&self) -> Reason {
        self.code
    }

    pub fn status(&self) -> Status {
        self.code.status()
    }

    /// The same code, in other words.
    pub fn reworded(&self, reason: impl Into<String>) -> Self {
        Self::recorded(self.code, reason)
    }

    /// The first of the verdicts with the gravest status.
    pub fn gravest(verdicts: impl IntoIterator<Item = Self>) -> Option<Self> {
        verdicts.into_iter().min_by_key(|verdict| std::cmp::Reverse(verdict.status()))
    }
}

impl From<Error> for Verdict {
    fn from(error: Error) -> Self {
        Self { code: error.code(), retry_after_seconds: error.retry_after_seconds, reason: error.reason }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_overall_verdict_is_the_first_of_the_gravest() {
        let rising = [Reason::TestsPassed, Reason::TimedOut, Reason::TestsFailed, Reason::BadInput, Reason::NoEngine];
        for count in 1..=rising.len() {
            let twice = |code: &Reason| ["first", "second"].map(|reason| Verdict::recorded(*code, reason));
            let gravest = Verdict::gravest(rising[..count].iter().flat_map(twice));
            assert_eq!(gravest, Some(Verdict::recorded(rising[count - 1], "first")));
        }
        assert_eq!(rising.map(|code| code.status().exit_code()), [0, 3, 1, 2, 4]);
    }
}
