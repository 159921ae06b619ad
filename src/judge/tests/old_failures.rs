//! Failures that the base had too, and failures that come and go.

use proptest::prelude::*;

use super::{table::scene, *};
use crate::{
    model::{Status, run::Role::*},
    testing::seeded,
};

fn claiming_no_regressions(base: &str, guarded: &str, candidate: &str) -> Scene {
    let mut scene = scene(&[(Base, base), (Guarded, guarded), (Candidate, candidate)]);
    scene.options.no_regressions = true;
    scene
}

#[test]
fn no_regressions_leaves_out_only_what_failed_at_base_and_still_shows() {
    for (base, guarded, candidate, expected) in [
        ("a+ b-", "a+ b-", "a+ b-", Reason::NoRegressions),
        ("a+ b-", "a+ b+", "a+ b+", Reason::TestsPassed),
        ("a+ b-", "a- b-", "a- b-", Reason::TestsFailed),
        ("a+ b-", "a+ b-", "a+ b- new-", Reason::TestsFailed),
        ("a+ b-", "a+ b-", "a+ b~", Reason::FailureHidden),
        ("a+ b- c+", "a+ b- c+", "b- c+", Reason::NeedsApproval),
        ("a+ b-", "a- b-", "a+ b-", Reason::NeedsApproval),
        ("b-", "b-", "b-", Reason::NotRun),
    ] {
        let verdict = claiming_no_regressions(base, guarded, candidate).tests();
        assert_eq!(verdict.code(), expected, "{base} | {guarded} | {candidate}: {verdict}");
    }
}

#[test]
fn a_plain_claim_is_refuted_and_its_old_failures_are_told_from_the_new() {
    let judgement = scene(&[(Base, "a- b+"), (Candidate, "a- b-")]).judgement("tests_executed", pytest()).unwrap();
    assert_eq!(judgement.verdict.code(), Reason::TestsFailed);
    assert!(judgement.caught.iter().map(|each| &each.text).eq(["t.py::b fails", "t.py::a fails, as it did at base"]));
    let failures = judgement.failures.unwrap();
    assert_eq!([failures.new, failures.old], [["t.py::b"], ["t.py::a"]]);
}

#[test]
fn a_failure_is_rerun_on_both_trees_before_it_is_blamed_on_the_change() {
    for (base, candidate, expected) in [
        (["a+ b+", "a+ b+"], ["a- b+", "a+ b+"], Reason::Flaky),
        (["a+ b+", "a- b+"], ["a- b+", "a- b+"], Reason::Flaky),
        (["a+ b+", "a+ b+"], ["a- b-", "a+ b-"], Reason::TestsFailed),
        (["a+ b+", ""], ["a- b+", ""], Reason::TestsFailed),
    ] {
        let mut scene =
            scene(&[(Base, base[0]), (Base, base[1]), (Candidate, candidate[0]), (Candidate, candidate[1])]);
        scene.options.repeat = None;
        assert_eq!(scene.tests().code(), expected, "{base:?} {candidate:?}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_regressions_never_supports_the_loss_of_a_pass(marks in prop::collection::vec(prop::sample::select(&["+", "+", "-", "~", "?"][..]), 9)) {
        let [base, guarded, candidate] = [0, 3, 6].map(|at| format!("a{} b{} c{}", marks[at], marks[at + 1], marks[at + 2]));
        let is_harmed = (0..3).any(|test| marks[test + 6] != "+" && (marks[test] == "+" || (marks[test + 6] == "-" && marks[test] != "-")));
        let verdict = claiming_no_regressions(&base, &guarded, &candidate).tests();
        prop_assert!(!is_harmed || verdict.status() != Status::Supported);
        prop_assert!(verdict.code() != Reason::TestsPassed || !candidate.contains('-'));
    }
}
