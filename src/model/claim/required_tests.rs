//! The claim that `--must-pass` adds to a request.

use super::{Assertion, Claim, RunRecord};

impl Claim {
    /// None if no test is named. It is about every command whose tests the other claims are about.
    pub fn that_tests_pass(ids: &[String], others: &[Self], record: &RunRecord) -> Option<Self> {
        let mut commands = Vec::new();
        for command in others.iter().flat_map(|claim| &claim.assertion).flat_map(|own| own.test_commands(record)) {
            if !commands.contains(command) {
                commands.push(command.clone());
            }
        }
        (!ids.is_empty()).then(|| Self {
            id: "must_pass".into(),
            type_name: "required_tests".into(),
            statement: "The named tests pass".into(),
            assertion: Ok(Assertion::TestsPass { ids: ids.iter().map(|id| id.trim().into()).collect(), commands }),
        })
    }
}
