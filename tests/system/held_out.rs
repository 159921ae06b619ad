//! Tests and suites that the claimant has not seen.

use serde_json::{Value, json};

use crate::support::{Daemon, Lab, Outcome};

const VISIBLE: (&str, &str) =
    ("test_calc.py", "from calc import double\ndef test_three():\n    assert double(3) == 6\n");
const HIDDEN: &str = "from calc import double\ndef test_sesame():\n    print('sesame')\n    assert double(5) == 10\n";
const NARROW: &str = "def double(n):\n    return 6\n";
const GENERAL: &str = "def double(n):\n    return n * 2\n";

fn project(fix: &str) -> Lab {
    let lab = Lab::changed(&[VISIBLE, ("calc.py", "def double(n):\n    return 0\n")], &[("calc.py", fix)]);
    lab.write("../hidden/check_sesame.py", HIDDEN);
    lab.write("../run.json", r#"{"run_id": "r", "workspace": "work"}"#);
    lab
}

fn suite(lab: &Lab, cases: Value) {
    lab.write("../suite.json", json!({"suite_id": "s", "run_id": "r", "cases": cases}).to_string());
}

fn evaluate(lab: &Lab, flags: &[&str]) -> Outcome {
    lab.run(&[&["evaluate", "--run", "../run.json"], flags].concat())
}

#[test]
fn held_out_tests_are_selected_whatever_the_command_selects() {
    let check = |lab: &Lab| lab.check("python -m pytest test_calc.py -k three", &["--hidden-tests", "../hidden"]);
    check(&project(NARROW))
        .is("unsupported", "tests_failed")
        .says("held-out test failed: check_sesame.py::test_sesame");
    check(&project(GENERAL)).is("supported", "tests_passed").says("held-out tests pass");
}

#[test]
fn a_held_out_test_that_does_not_run_supports_nothing() {
    let lab = project(GENERAL);
    let check = |folder| lab.check("python -m pytest", &["--hidden-tests", folder]);
    lab.write("../hidden/test_b.py", "import pytest\ndef test_b():\n    pytest.skip()\n");
    check("../hidden").is("inconclusive", "not_run").says("test_b.py::test_b");
    lab.write("../other/a_test.go", "package a\nfunc TestA() {}");
    check("../other").is("inconclusive", "not_run");
    check("../absent").is("invalid", "bad_input").says("held-out tests");
}

#[test]
fn a_held_out_file_wins_a_clash_of_paths() {
    let lab = project(NARROW);
    lab.write("check_sesame.py/in_the_way", "");
    lab.check("python -m pytest", &["--hidden-tests", "../hidden"]).is("unsupported", "tests_failed");
}

#[test]
fn a_suite_is_scored_by_weight_and_an_invalid_case_is_no_failure() {
    let lab = project(GENERAL);
    lab.write("notes.md", "\u{feff}Done\r\nCafe\u{301}\r\n");
    let text = |id, path, expected| json!({"id": id, "type": "text_contains", "path": path, "expected": expected});
    let command =
        |id, weight, command| json!({"id": id, "type": "command", "weight": weight, "expected": {"command": command}});
    suite(
        &lab,
        json!([
            text("a", "notes.md", json!({"contains": ["Done\nCafé"], "regex": ["^Done$"]})),
            text("b", "notes.md", json!({"contains": ["Done"], "forbidden": ["Caf"]})),
            text("c", "absent", json!({"contains": ["a"], "regex": ["("]})),
            {"id": "d", "type": "json_schema", "path": "notes.md", "expected": {"schema": {"type": "object"}}},
            command("e", 5, "python -m pytest check_sesame.py"),
            command("f", 1, "test -e /reprove/supervisor"),
            command("g", 1, "absent-tool"),
        ]),
    );
    let outcome = evaluate(&lab, &["--suite", "../suite.json", "--hidden-tests", "../hidden", "--write-report"]);
    let statuses: Vec<_> = outcome.json["results"].as_array().unwrap().iter().map(|result| &result["status"]).collect();
    assert_eq!(statuses, ["passed", "failed", "invalid", "failed", "passed", "passed", "inconclusive"]);
    assert_eq!(outcome.is("invalid", "bad_input").json["score"], 0.7);
    assert_eq!(outcome.json["summary"], json!({"passed": 3, "failed": 2, "invalid": 1, "inconclusive": 1}));
    assert!(lab.path("run.suite.evaluation-report.json").exists());

    lab.write("../run.json", r#"{"run_id": "other", "workspace": "work"}"#);
    assert_eq!(evaluate(&lab, &["--suite", "../suite.json"]).is("invalid", "bad_input").json["score"], Value::Null);
}

fn registered(lab: &Lab) -> Daemon {
    suite(
        lab,
        json!([{"id": "sesame", "type": "command", "expected": {"command": "python -m pytest check_sesame.py"}}]),
    );
    lab.configure("[held_out.exam]\ntests = '../hidden'\nsuite = '../suite.json'\nattempts = 3");
    Daemon::start(lab)
}

#[test]
fn a_registered_suite_answers_pass_or_fail_and_nothing_else() {
    let lab = project(NARROW);
    let daemon = registered(&lab);
    let flags = [&daemon.flags()[..], &["--held-out", "exam"]].concat();
    let failed = [lab.check("python -m pytest -s", &flags), evaluate(&lab, &flags)];
    lab.write("calc.py", GENERAL);
    let passed = evaluate(&lab, &flags);
    for outcome in failed
        .iter()
        .map(|outcome| outcome.is("unsupported", "held_out_failed"))
        .chain([passed.is("supported", "held_out_passed")])
    {
        assert!(!format!("{}{}", outcome.stdout, outcome.stderr).contains("sesame"), "{}", outcome.stdout);
        assert!(!outcome.roles().contains(&"hidden"));
    }
    lab.shell("! grep -r sesame ../state/evidence");
}

#[test]
fn a_registered_suite_has_a_budget_that_outlasts_the_daemon() {
    let lab = project(GENERAL);
    let check =
        |daemon: &Daemon, name| lab.check("python -m pytest", &[&daemon.flags()[..], &["--held-out", name]].concat());
    let daemon = registered(&lab);
    check(&daemon, "other").is("invalid", "not_permitted");
    lab.write("calc.py", "");
    check(&daemon, "exam").is("unsupported", "load_failed");
    lab.write("calc.py", GENERAL);
    for _ in 0..3 {
        check(&daemon, "exam").is("supported", "tests_passed");
    }
    drop(daemon);
    check(&registered(&lab), "exam").is("invalid", "not_permitted").says("All 3 attempts");
}

#[test]
fn the_work_does_not_decide_whether_a_case_runs_tests() {
    let lab = Lab::changed(&[VISIBLE, ("calc.py", ""), ("Makefile", "all:\n\tpython -m pytest")], &[("pytest.py", "")]);
    lab.write("../run.json", r#"{"run_id": "r", "workspace": "work"}"#);
    let case = |command| json!({"id": command, "type": "command", "expected": {"command": command}});
    suite(&lab, json!(["python -m pytest", "make", "if then ("].map(case)));
    assert_eq!(
        evaluate(&lab, &["--suite", "../suite.json"]).reason_codes(),
        ["failure_hidden", "failure_hidden", "bad_input"]
    );
}
