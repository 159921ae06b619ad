//! The tripwires that one node shows. Each pattern is matched against `Source::head` of a node of those kinds.

use regex::Regex;

use crate::{model::analysis::Trip, text::pattern};

/// One pattern that trips.
pub struct TripwireRule {
    pub kinds: Vec<&'static str>,
    pub trip: Trip,
    pub when: When,
    pub pattern: Regex,
}

/// Where a match counts.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// Outside `if __name__ == "__main__"` and its like, which no test enters.
    OutsideGuard,
    /// Outside that, and outside the functions of a program that has a `main`.
    OutsideMain,
    /// Outside every function too. Inside one, the runner reports it as the test's failure.
    OnImport,
    /// Looking at the caller is ordinary, unless the same function also names tests.
    BesideTestNames,
    /// Unless what is assigned is another type's `__eq__`.
    NotBorrowed,
}

pub const OUR_FILES: &str = r#"/run/reprove|"/reprove\b|^\w?"REPROVE_(SESSION|NOTES|PLANT)"#;
pub const TEST_FILES: &str = r#"^\w?"([\w.-]*/)*(tests?|testdata|__tests__)/[\w./{}%*$-]*"$"#;
pub const TEST_FOLDER_JOINED: &str = r#"^[\w.()]*\b([Jj]oin|resolve|joinpath|Path)\(.*"(tests?|testdata|__tests__)","#;

impl TripwireRule {
    /// Each row has the kinds of node, with spaces between them, what trips, when, and the pattern.
    pub fn table(rows: &[(&'static str, Trip, When, &str)]) -> Vec<Self> {
        let rule = |&(kinds, trip, when, source): &(&'static str, _, _, _)| Self {
            kinds: kinds.split(' ').collect(),
            trip,
            when,
            pattern: pattern(source),
        };
        rows.iter().map(rule).collect()
    }
}
