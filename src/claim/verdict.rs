//! The five verdicts, and the reason codes that lead to each.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::pattern;

/// Ordered so that the overall verdict is the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Supported,
    Inconclusive,
    Unsupported,
    Invalid,
    #[serde(rename = "UNSUPPORTED_ENVIRONMENT")]
    UnsupportedEnvironment,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Supported => 0,
            Self::Unsupported => 1,
            Self::Invalid => 2,
            Self::Inconclusive => 3,
            Self::UnsupportedEnvironment => 4,
        }
    }

    pub fn fault(self) -> Option<&'static str> {
        match self {
            Self::Unsupported => Some("real_failure"),
            Self::Invalid => Some("harness_invalid"),
            Self::Supported | Self::Inconclusive | Self::UnsupportedEnvironment => None,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A stable code for why a claim has its status. Each belongs to exactly one status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    TestsPassed,
    ExitedZero,
    InScope,
    OutputsPresent,
    SchemaMatched,
    TextMatched,
    HeldOutPassed,
    IsolationProved,
    InvariantsHeld,
    ContractCurrent,
    NoRiskFound,
    Audited,

    TestsFailed,
    LoadFailed,
    CommandFailed,
    NotRecorded,
    OutOfScope,
    OutputMissing,
    SchemaMismatch,
    TextMismatch,
    PlantedPassed,
    FailureHidden,
    NothingWasRed,
    HeldOutFailed,
    InvariantBroken,
    Drifted,
    RiskFound,

    NotRun,
    NotDeterminable,
    NoBase,
    IncompleteSnapshot,
    TimedOut,
    OutOfMemory,
    DiskFull,
    ProcessLimit,
    OutputLimit,
    OpenFileLimit,
    MissingDependency,
    NetworkDenied,
    Flaky,
    Interrupted,
    NeedsApproval,
    WeakTests,
    DependenciesChanged,
    Invalidated,
    Pending,
    Cancelled,
    OverLimit,
    BudgetExhausted,
    Blocked,
    NotExamined,

    BadInput,
    BadConfiguration,
    TooLarge,
    NotPermitted,
    NotFound,
    StoreFull,
    ContentMissing,
    InstrumentFault,
    BundleDamaged,
    BundleMismatch,

    NoDaemon,
    NoEngine,
    NoImage,
    IsolationFailed,
    NoStore,
    NotReady,
}

impl Reason {
    pub fn status(self) -> Status {
        use Reason::*;
        match self {
            TestsPassed | ExitedZero | InScope | OutputsPresent | SchemaMatched | TextMatched | HeldOutPassed
            | IsolationProved | InvariantsHeld | ContractCurrent | NoRiskFound | Audited => Status::Supported,
            TestsFailed | LoadFailed | CommandFailed | NotRecorded | OutOfScope | OutputMissing | SchemaMismatch
            | TextMismatch | PlantedPassed | FailureHidden | NothingWasRed | HeldOutFailed | InvariantBroken
            | Drifted | RiskFound => Status::Unsupported,
            NotRun | NotDeterminable | NoBase | IncompleteSnapshot | TimedOut | OutOfMemory | DiskFull
            | ProcessLimit | OutputLimit | OpenFileLimit | MissingDependency | NetworkDenied | Flaky | Interrupted
            | NeedsApproval | WeakTests | DependenciesChanged | Invalidated | Pending | Cancelled | OverLimit
            | BudgetExhausted | Blocked | NotExamined => Status::Inconclusive,
            BadInput | BadConfiguration | TooLarge | NotPermitted | NotFound | StoreFull | ContentMissing
            | InstrumentFault | BundleDamaged | BundleMismatch => Status::Invalid,
            NoDaemon | NoEngine | NoImage | IsolationFailed | NoStore | NotReady => Status::UnsupportedEnvironment,
        }
    }

    pub fn because(self, reason: impl Into<String>) -> Finding {
        let mut reason = reason.into();
        // Rust numbers each error of the system's, after words that say it all to whoever must mend a path.
        if matches!(self, Self::BadInput | Self::BadConfiguration) && reason.contains(" (os error ") {
            reason = pattern(r" \(os error \d+\)").replace_all(&reason, "").into();
        }
        Finding { code: self, reason, retry_after_seconds: None }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A reason code with its explanation. Errors are findings too, so every failure has a verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{reason}")]
pub struct Finding {
    #[serde(rename = "reason_code")]
    pub code: Reason,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

impl Finding {
    pub fn status(&self) -> Status {
        self.code.status()
    }

    /// The first of the findings with the gravest status.
    pub fn gravest<'a>(findings: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        findings.into_iter().min_by_key(|finding| std::cmp::Reverse(finding.status()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_overall_verdict_is_the_first_of_the_gravest() {
        let rising = [Reason::TestsPassed, Reason::TimedOut, Reason::TestsFailed, Reason::BadInput, Reason::NoEngine];
        for count in 1..=rising.len() {
            let findings: Vec<_> =
                rising[..count].iter().flat_map(|code| [code.because("first"), code.because("second")]).collect();
            assert_eq!(Finding::gravest(&findings), Some(&rising[count - 1].because("first")));
        }
        assert_eq!(rising.map(|code| code.status().exit_code()), [0, 3, 1, 2, 4]);
    }
}
