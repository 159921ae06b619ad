//! How the fate of a test is told. An approval covers these sentences, so a change to one asks for approval again.

use super::transitions::{TestChange, Transition};
use crate::{
    model::{
        analysis::Split,
        run::{TestOutcome, TestResult},
    },
    text::{abbreviated_list, first_characters},
};

pub fn lost_in_candidate(change: &TestChange) -> String {
    let fate = match change.in_candidate {
        Transition::Skipped => "skipped",
        Transition::ExpectedToFail => "marked as expected to fail",
        Transition::Removed => "gone",
        Transition::Rewritten => "replaced by another test",
        Transition::StillPassing | Transition::Fixed | Transition::Renamed => "passing",
        Transition::Failing | Transition::NotRun => "not run",
    };
    format!("{} {} and is now {fate}", change.id.text, at_base(change))
}

pub fn lost_in_guarded(change: &TestChange) -> String {
    format!("{} {}, and the base's version does not run on the new code", change.id.text, at_base(change))
}

pub fn fails_on_the_new_code(id: &str, result: &TestResult) -> String {
    let how = if result.outcome == TestOutcome::LoadFailed { "cannot be loaded" } else { "fails" };
    let why = first_characters(result.message.lines().next().unwrap_or("no message"), 120);
    format!("The base's version of {id} {how} on the new code ({why})")
}

pub fn needs_the_new_instrument(split: &Split, how_it_fails: &str) -> String {
    let changed = abbreviated_list(split.instrument.iter().chain(&split.both));
    format!("The command needs the change to {changed}: without it {how_it_fails}")
}

fn at_base(change: &TestChange) -> &'static str {
    match change.at_base {
        Some(outcome) if outcome.is_failure() => "failed at base",
        Some(TestOutcome::Passed) => "passed at base",
        _ => "is one of the base's tests",
    }
}
