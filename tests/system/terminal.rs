//! What a person sees, and what is saved for them.

use std::{fs, path::Path};

use serde_json::Value;

use crate::support::{FAILING, Lab, Outcome};

#[test]
fn a_failure_shows_the_verdict_the_test_its_output_and_the_evidence() {
    let lab = Lab::with(&[("test_it.py", FAILING)]);
    let outcome = Outcome::of(lab.command(&["check", "--command", "pytest"]).env("CLICOLOR_FORCE", "1"));
    assert!(outcome.exits(1).stdout.starts_with("unsupported (tests_failed)\n"));
    outcome.says("failed test_it.py::test_fails").says("| E       assert (1 + 1) == 3");
    assert!(outcome.stderr.contains("isolation proved; running `pytest`") && !outcome.stdout.contains('\x1b'));

    let folder = Path::new(outcome.stdout.lines().find_map(|line| line.strip_prefix("Evidence")).unwrap().trim());
    assert!(folder.starts_with(lab.path("state")));
    assert!(fs::read_to_string(folder.join("claim-1-run-1.stdout")).unwrap().contains("1 failed"));
    let saved: Value = serde_json::from_slice(&fs::read(folder.join("verify-report.json")).unwrap()).unwrap();
    assert_eq!(saved["verdict"], "unsupported");
}

#[test]
fn control_characters_from_the_sandbox_never_reach_the_terminal() {
    let hostile = "def test_a():\n    raise Exception('\\x1b[2J\\x9b\\r\\u202e\\x07\\n::error::forged')\n";
    let lab = Lab::with(&[("test_\x1b[31m.py", hostile)]);
    let is_control = |character: char| character != '\n' && character.is_control() || character == '\u{202e}';
    for command in ["pytest", "printf '\\033]0;title\\007\\n::error::forged'; false"] {
        for format in [&[][..], &["--json"]] {
            let outcome = Outcome::of(lab.command(&["check", "--exit-code-only", "--command", command]).args(format));
            assert!(outcome.exits(1).stdout.contains("forged") && !outcome.stdout.contains("\n::error"));
            assert!(
                !outcome.stdout.contains(is_control) && !outcome.stderr.contains(is_control),
                "{:?}",
                outcome.stdout
            );
        }
    }
}

#[test]
fn the_files_that_check_writes_can_be_verified_again() {
    let lab = Lab::with(&[("test_it.py", FAILING)]);
    lab.check("pytest", &["--output-dir", "../out", "--run-id", "mine"]).is("unsupported", "tests_failed");
    lab.check("pytest", &["--output-dir", "../out"]).is("invalid", "bad_input").says("a new folder");
    let again = lab.run(&[
        "verify-run",
        "--run",
        "../out/run.json",
        "--claims",
        "../out/claims.json",
        "--trace-jsonl",
        "../trace",
    ]);
    assert_eq!(again.is("unsupported", "tests_failed").json["run_id"], "mine");
    assert_eq!(
        lab.shell("grep -o 'verify_run_[a-z_]*' ../trace | xargs"),
        "verify_run_started verify_run_claim_finished verify_run_finished"
    );
}
