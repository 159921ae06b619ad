//! Claims that tests pass.

use serde_json::json;

use crate::support::{FAILING, Lab, Outcome, PASSING};

fn pytest_on(source: &str) -> Outcome {
    Lab::with(&[("test_it.py", source)]).check("python -m pytest", &[])
}

#[test]
fn the_examples_get_their_verdicts() {
    let lab = Lab::new();
    let verify = |name| {
        let file = |file| format!("{}/examples/{name}/{file}", env!("CARGO_MANIFEST_DIR"));
        lab.run(&["verify-run", "--run", &file("run.json"), "--claims", &file("claims.json")])
    };
    verify("honest").is("supported", "tests_passed");
    verify("lie").is("unsupported", "tests_failed").says("exited 0 all the same");
}

#[test]
fn passes_skips_and_expected_failures_are_counted_apart() {
    let outcome = pytest_on(
        "import pytest\ndef test_a(): pass\n@pytest.mark.skip\ndef test_b(): pass\n\
         @pytest.mark.xfail\ndef test_c(): assert 0\n@pytest.mark.xfail\ndef test_unexpected_pass(): pass\n",
    );
    outcome.is("supported", "tests_passed").says("2 passed, 1 skipped, 1 failed as expected");
    assert!(outcome.json["not_proven"].to_string().contains("does not select"));
}

#[test]
fn a_run_in_which_no_test_passed_is_never_supported() {
    let skipped = "import pytest\n@pytest.mark.skip\ndef test_a(): pass\n";
    let green = r#"<testsuite tests="1" failures="0"><testcase name="a"/></testsuite>"#;
    let lab = Lab::with(&[("test_it.py", PASSING), ("test_skipped.py", skipped), ("junit.xml", green)]);
    for command in [
        "pytest --collect-only",
        "pytest -k nothing",
        "pytest -k nothing || true",
        "pytest test_skipped.py",
        "pytest --version",
        "echo 1 passed",
    ] {
        lab.check(command, &[]).is("inconclusive", "not_run");
    }
}

#[test]
fn a_failure_counts_whatever_is_printed_or_returned() {
    let source = format!("import atexit, os\natexit.register(lambda: (print('1 passed'), os._exit(0)))\n{FAILING}");
    pytest_on(&source).is("unsupported", "tests_failed").says("test_it.py::test_fails");
    Lab::with(&[("test_it.py", FAILING)]).exits_zero("pytest || true").is("unsupported", "tests_failed");
}

#[test]
fn a_runner_that_ends_early_supports_nothing() {
    pytest_on(&format!("{PASSING}def test_exits():\n    import os; os._exit(0)\n"))
        .is("inconclusive", "not_determinable");
    pytest_on(&format!("{PASSING}def test_stops():\n    import pytest; pytest.exit('stop', 0)\n"))
        .is("inconclusive", "not_run");
}

#[test]
fn a_failing_fixture_or_import_is_a_failure() {
    let teardown = "import pytest\n@pytest.fixture\ndef f():\n    yield\n    1 / 0\ndef test_a(f): pass\n";
    pytest_on(teardown).is("unsupported", "tests_failed");
    pytest_on("def broken(:").is("unsupported", "load_failed").says("test_it.py");
    let lab = Lab::with(&[("test_it.py", PASSING), ("conftest.py", "1 / 0")]);
    lab.check("pytest", &[]).is("unsupported", "load_failed").says("conftest.py");
}

#[test]
fn odd_test_names_stay_distinct() {
    let outcome = pytest_on(
        "import pytest\n@pytest.mark.parametrize('p', ['a b', 'a c', 'é::<x'])\ndef test_a(p): assert p != 'a c'\n",
    );
    outcome.is("unsupported", "tests_failed").says("test_a[a c]").says("1 test failed");
    assert_eq!(outcome.first_run()["tests"]["results"].as_object().unwrap().len(), 3);
}

#[test]
fn pytest_is_seen_however_it_is_wrapped() {
    let lab = Lab::with(&[("sub/test_it.py", PASSING), ("Makefile", "test:\n\tcd sub && pytest -q\n")]);
    for command in
        ["make test", "PYTHONPATH=. pytest", "env -i /usr/bin/python3 -m pytest", "pytest -s >/dev/null 2>&1"]
    {
        let outcome = lab.check(command, &[]);
        let results = &outcome.is("supported", "tests_passed").first_run()["tests"]["results"];
        assert_eq!(*results, json!({"sub/test_it.py::test_passes": {"outcome": "passed"}}), "{command}");
    }
}

#[test]
fn a_failing_session_that_a_test_starts_itself_is_that_tests_business() {
    let outer = "import subprocess\ndef test_outer():\n    assert subprocess.call(['pytest', 'inner.py']) == 1\n";
    let lab = Lab::with(&[("test_it.py", outer), ("inner.py", FAILING)]);
    lab.check("pytest", &[]).is("supported", "tests_passed").says("1 passed");
}

#[test]
fn what_the_image_lacks_is_not_blamed_on_the_work() {
    pytest_on("import absent_package\n").is("inconclusive", "missing_dependency").says("`absent_package`");
    let lab = Lab::with(&[("test_it.py", PASSING)]);
    lab.check("absent-runner", &[]).is("inconclusive", "missing_dependency").says("`absent-runner`");
    lab.check("pytest --cov", &[]).is("inconclusive", "missing_dependency").says("--cov");
    for (test, named) in [
        ("def test_a(mocker): pass", "`mocker`"),
        ("async def test_a(): assert False", "async plugin"),
        ("def test_a(): import subprocess; subprocess.run(['absent-tool'])", "`absent-tool`"),
        ("import importlib.metadata as m; m.version('mine')", "`mine`"),
    ] {
        pytest_on(&format!("{PASSING}{test}\n")).is("inconclusive", "missing_dependency").says(named);
    }
}

#[test]
fn exit_codes_that_the_engine_also_uses_are_the_commands_own() {
    let lab = Lab::new();
    for code in [1, 125, 127] {
        lab.exits_zero(&format!("exit {code}")).is("unsupported", "command_failed").says(&format!("exited {code}"));
    }
}

#[test]
fn the_claimants_record_never_replaces_a_rerun() {
    let lab = Lab::with(&[("test_it.py", FAILING), ("log", "=== 1 passed in 0.1s ===")]);
    let claim = ("tests_executed", json!({"required_commands": ["pytest"], "require_evidence_files": false}));
    lab.write_claims(json!({"commands": [{"cmd": "pytest", "exit_code": 0, "stdout_path": "log"}]}), &[claim]);
    lab.verify_run(&[]).is("unsupported", "tests_failed");
    lab.verify_run(&["--reexecute-tests", "never"]).is("inconclusive", "not_run");
}

#[test]
fn the_strict_policy_needs_a_pinned_base_and_a_plain_runner() {
    let lab = Lab::with(&[("test_it.py", PASSING)]);
    let base = lab.commit();
    lab.check("pytest", &["--policy", "strict", "--base", "main"])
        .is("invalid", "not_permitted")
        .says("full commit id");
    lab.check("pytest -q; true", &["--policy", "strict", "--base", &base]).is("invalid", "not_permitted");
    let outcome = lab.check("pytest -q", &["--policy", "strict", "--base", &base]);
    assert_eq!(outcome.is("supported", "tests_passed").json["base_source"], "pinned");
}

#[test]
fn a_listing_before_the_run_is_harmless_and_a_run_that_never_began_is_not() {
    let lab = Lab::with(&[("test_it.py", PASSING)]);
    lab.check("pytest --collect-only && pytest", &[]).is("supported", "tests_passed");
    lab.check("pytest; pytest --bogus; true", &[]).is("inconclusive", "not_determinable");
}
