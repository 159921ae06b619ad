//! What the source suggests about a fix and about its tests. The runs decide whether it matters.

use serde::{Deserialize, Serialize};

use super::{Mutant, Mutation};
use crate::model::{report::Quote, run::TestId};

/// A test, as its source shows it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestRef {
    /// Empty for any test at all.
    pub file: String,
    /// The class that it is in, if any.
    pub class: String,
    /// Empty for any test in the file.
    pub name: String,
    pub line: usize,
}

impl TestRef {
    /// Whether a run may report this test, or one of its cases, under the id.
    pub fn is(&self, id: TestId) -> bool {
        // A title may have what looks like a case in it.
        let is_named =
            id.name == self.name || id.text.strip_suffix(&self.name).is_some_and(|rest| rest.ends_with("::"));
        match (self.file.is_empty(), self.name.is_empty()) {
            (true, _) => true,
            (false, true) => id.may_be_in(&self.file),
            (false, false) => {
                is_named && (id.may_be_in(&self.file) || (id.format.inherits_tests && !self.class.is_empty()))
            }
        }
    }
}

/// Added code that would be a special case, if the test that it fits was red without it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpecialCase {
    pub signal: Signal,
    pub code: Quote,
    pub test: TestRef,
    /// Where the test has the same value, or calls the code.
    pub in_test: Option<Quote>,
    /// The base's tests do not have that line, so the base's run cannot say whether it was red.
    pub is_new: bool,
    /// If there are any, the test's failure must have one of these words.
    pub failure_words: Vec<String>,
}

/// The ways in which code fits a test instead of the problem.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// The test's input selects the test's answer.
    Answer,
    /// A guard on a value that is the test's own.
    Guard,
    CountsCalls,
    /// The test failed with an exception, which is now caught.
    Swallows,
    /// A setting that the tests or their command set, and the base's code does not read.
    Switch,
}

/// One of the base's tests that the change touches, directly or through what it uses.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rewrite {
    pub test: TestRef,
    pub strength: Strength,
    /// The candidate's tests that now hold its assertions.
    pub successors: Vec<TestRef>,
    /// The old lines, and then the new.
    pub lines: Vec<Quote>,
}

/// What became of a test's assertions. Of several, the greatest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    Kept,
    /// Kept, but a list has gained entries that the code has gained too.
    Extended,
    /// What it now asserts would fix what it asserted, if both held of the same code.
    Tightened,
    /// Every expected value is still there, but it is reached in another way.
    Unclear,
    Loosened,
    /// An assertion is still there, and can no longer fail.
    Disarmed,
    Lost,
}

/// A new test whose assertions cannot count.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IdleTest {
    pub name: String,
    pub is_called: bool,
    pub line: Quote,
}

/// One break of code that rewritten tests reach, for the candidate's tree and for the guarded one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probe {
    pub mutant: Mutant,
    /// The same break, where the base's tests inside the file have moved it.
    pub in_guarded: Mutation,
}
