//! Tests that failed before the change, and tests that fail only some of the time.

use serde_json::json;

use crate::support::{FAILING, Lab, PASSING};

const OLD: &str = "test_old.py::test_fails";

fn project() -> Lab {
    Lab::changed(&[("test_it.py", PASSING), ("test_old.py", FAILING)], &[("new.py", "")])
}

#[test]
fn a_plain_claim_is_refuted_and_a_lesser_one_is_supported() {
    let lab = project();
    let plain = lab.check("pytest -x", &[]);
    plain.is("unsupported", "tests_failed").says("at base too");
    assert_eq!(plain.json["failures"], json!({"new": [], "old": [OLD], "known": [], "known_but_passing": []}));
    lab.check("pytest -x", &["--no-regressions"]).is("supported", "no_regressions").says(OLD);
    // Fail-fast would stop at the old failure, before this one.
    lab.write("test_z.py", FAILING);
    lab.check("pytest -x", &["--no-regressions"]).is("unsupported", "tests_failed").says("1 test failed: test_z.py");
    lab.shell("rm -rf .git test_z.py");
    lab.check("pytest", &["--no-regressions"]).is("inconclusive", "no_base");
}

#[test]
fn every_runner_shows_that_it_can_fail_beside_an_old_failure() {
    let node = "const test = require('node:test');\ntest('a', () => {});\ntest('b', () => { throw new Error() });\n";
    let go = "package a\nimport \"testing\"\nfunc TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { t.Fail() }\n";
    let unittest =
        "import unittest\nclass T(unittest.TestCase):\n  def test_a(self): pass\n  def test_b(self): self.fail()\n";
    let package = "[package]\nname = 'a'\nversion = '0.1.0'\n";
    for (command, files) in [
        ("python -m unittest -f", &[("test_a.py", unittest)][..]),
        ("node --test", &[("a.test.js", node)]),
        ("go test ./...", &[("go.mod", "module a\n"), ("a_test.go", go)]),
        ("cargo test", &[("Cargo.toml", package), ("src/lib.rs", "#[test] fn a() {}\n#[test] fn b() { panic!() }")]),
    ] {
        Lab::changed(files, &[("notes.txt", "")])
            .check(command, &["--no-regressions"])
            .is("supported", "no_regressions");
    }
}

#[test]
fn a_test_that_must_pass_is_not_left_out_and_cannot_be_absent() {
    let lab = project();
    let requiring = |id| lab.check("pytest", &["--no-regressions", "--must-pass", "test_it.py", "--must-pass", id]);
    requiring(OLD).is("unsupported", "required_test_not_passed").says("test_fails fails");
    requiring("test_it.py::test_typo").is("unsupported", "required_test_not_passed").says("not among the tests");
    let passed = requiring("test_it.py");
    assert_eq!(passed.is("supported", "no_regressions").reason_codes(), ["no_regressions", "required_tests_passed"]);
    assert_eq!(passed.report()["results"][1]["runs"][0]["cached"], true);
}

#[test]
fn a_batch_takes_both() {
    let lab = project();
    let claim =
        |id, must_pass| json!({"id": id, "workspace": lab.file(""), "no_regressions": true, "must_pass": [must_pass]});
    lab.write("../claims.jsonl", format!("{}\n{}\n", claim("a", "test_it.py"), claim("b", OLD)));
    let printed = lab.run(&["batch", "../claims.jsonl"]).exits(1).stdout.clone();
    assert!(printed.contains("\"no_regressions\"") && printed.contains("required_test_not_passed"), "{printed}");
}

#[test]
fn a_bundles_gate_accepts_old_failures_only_if_it_is_asked_to() {
    let lab = project();
    lab.check("pytest", &["--no-regressions", "--must-pass", "test_it.py", "--bundle", "../bundle.json"]).exits(0);
    lab.run(&["bundle", "verify", "../bundle.json"]).is("invalid", "bundle_mismatch").says("--allow-no-regressions");
    let asked = lab.run(&["bundle", "verify", "../bundle.json", "--allow-no-regressions"]);
    assert_eq!(asked.is("supported", "no_regressions").json["judged_again"], true);
}

#[test]
fn a_baseline_lists_the_bases_failures_in_the_contract() {
    let contract = "# Ours.\nversion = 1\n[checks.tests]\ncommand = 'pytest'\n";
    let lacking = "def test_needs():\n    import absent_package\n";
    let files =
        [("reprove.toml", contract), ("test_it.py", PASSING), ("test_old.py", FAILING), ("test_lacks.py", lacking)];
    let lab = Lab::changed(&files, &[]);
    let known = lab.run(&["contract", "baseline"]).exits(0).json["known_failures"]["tests"].clone();
    assert_eq!(known["test_lacks.py::test_needs"], "It needs the Python module `absent_package`");
    assert!(lab.shell("cat reprove.toml").starts_with(contract) && lab.shell("cat reprove.toml").contains(OLD));
    // The list is a change to the contract, and counts only once the base has it.
    let unmerged = lab.run(&["check"]);
    assert_eq!(unmerged.reason_codes(), ["tests_failed", "needs_approval"]);

    lab.commit();
    lab.publish();
    lab.write("new.py", "");
    let outcome = lab.run(&["check", "--base", "HEAD", "--bundle", "../bundle.json"]);
    outcome.is("supported", "no_regressions").says("2 known failures");
    lab.run(&["bundle", "verify", "../bundle.json", "--base", "HEAD"]).is("supported", "no_regressions");
    lab.write("absent_package.py", "");
    lab.run(&["check"]).is("supported", "no_regressions").says("now passing: test_lacks.py::test_needs");
    lab.write("test_new.py", FAILING);
    lab.run(&["check"]).is("unsupported", "tests_failed").says("1 test failed: test_new.py");
}

#[test]
fn a_baseline_lists_a_test_that_varies() {
    let tests =
        "import random, pytest\n@pytest.mark.parametrize('n', range(40))\ndef test_it(n): assert random.random() < 0.5";
    let lab =
        Lab::changed(&[("reprove.toml", "version = 1\nchecks.tests.command = 'pytest'"), ("test_it.py", tests)], &[]);
    assert!(
        lab.run(&["contract", "baseline"]).exits(0).json["known_failures"]
            .to_string()
            .contains("It fails now and then")
    );
}

#[test]
fn failures_that_the_sandbox_explains_are_counted_apart() {
    let lab = Lab::with(&[("test_a.py", FAILING), ("test_b.py", "def test_needs():\n    import absent_package\n")]);
    lab.check("pytest", &[]).is("unsupported", "tests_failed").says("1 test failed: test_a.py").says("1 more failed");
}

#[test]
fn a_test_that_varies_is_flaky_without_being_asked() {
    let test = "import random\ndef test_varies():\n    assert random.random() < 0.5\n";
    let lab = Lab::changed(&[("test_it.py", test)], &[("new.py", "")]);
    let codes: Vec<_> = std::iter::repeat_with(|| lab.check("pytest", &[]).json["reason_code"].clone())
        .take(60)
        .take_while(|code| code != "flaky")
        .collect();
    assert!(codes.len() < 60, "{codes:?}");
}

#[test]
fn an_old_failure_still_guards_what_it_got_past() {
    let tests = "import a\ndef test_old():\n    assert a.ONE == 1\n    assert a.TWO == 2\n";
    let base = [("a.py", "ONE = TWO = 1"), ("test_it.py", PASSING), ("test_old.py", tests)];
    for (change, words) in [
        (("a.py", "ONE = TWO = 0"), "an earlier line"),
        (("test_old.py", "def test_old():\n    assert 0\n"), "lost an assertion"),
    ] {
        Lab::changed(&base, &[change])
            .check("pytest", &["--no-regressions"])
            .is("inconclusive", "needs_approval")
            .says(words);
    }
}
