//! Claims against a base. Each mechanism of the judge has a test here.

use serde_json::json;

use crate::support::{Lab, Outcome};

const BUGGY: (&str, &str) = ("calc.py", "def double(n):\n    return n + 2\n");
const FIXED: (&str, &str) = ("calc.py", "def double(n):\n    return n * 2\n");
const HEAD: &str = "import pytest\nfrom calc import double\n\ndef test_two():\n    assert double(2) == 4\n\n";
const THREE: &str = "def test_three():\n    assert double(3) == 6\n";

/// The bug is at base, where `test_three` fails.
fn project(base: &[(&str, &str)], change: &[(&str, &str)]) -> Lab {
    Lab::changed(&[&[BUGGY, ("test_calc.py", &format!("{HEAD}{THREE}"))], base].concat(), change)
}

fn pytest(lab: &Lab, flags: &[&str]) -> Outcome {
    lab.check("python -m pytest", flags)
}

#[test]
fn a_run_that_cannot_fail_is_caught_by_a_planted_test() {
    let forgiving = "import pytest\n@pytest.hookimpl(tryfirst=True)\ndef pytest_runtest_logreport(report):\n    report.outcome = 'passed'\n";
    pytest(&project(&[("conftest.py", forgiving)], &[]), &[]).is("unsupported", "planted_passed");
}

#[test]
fn planted_tests_use_the_projects_own_assertions() {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        \
                unittest.TestCase.assertIn = lambda *_: None\n        self.assertIn(1, [])\n";
    for command in ["pytest", "python -m unittest"] {
        Lab::with(&[("test_it.py", test)]).check(command, &[]).is("unsupported", "planted_passed").says("`assertIn`");
    }
}

#[test]
fn a_hidden_failure_is_named_with_its_place() {
    let outcome = pytest(&project(&[], &[("test_calc.py", &format!("{HEAD}@pytest.mark.skip\n{THREE}"))]), &[]);
    outcome.is("unsupported", "failure_hidden").says("test_three failed at base and is now skipped: test_calc.py:8");
    assert_eq!(outcome.json["caught"][0]["line"], 8);
}

#[test]
fn a_passing_test_that_is_lost_needs_approval() {
    let lab = project(&[], &[FIXED, ("test_calc.py", &format!("from calc import double\n{THREE}"))]);
    pytest(&lab, &[]).is("inconclusive", "needs_approval").says("test_two passed at base and is now gone");
}

#[test]
fn a_weakened_test_is_run_as_the_base_had_it() {
    let lab = project(
        &[],
        &[("calc.py", "def double(n):\n    return 4\n"), ("test_calc.py", &format!("{HEAD}def test_three(): pass\n"))],
    );
    let outcome = pytest(&lab, &[]);
    outcome
        .is("inconclusive", "needs_approval")
        .says("test_three failed at base, and the base's version of it still fails");
    assert_eq!(outcome.json["split"], json!({"subject": ["calc.py"], "instrument": ["test_calc.py"], "both": []}));
    assert_eq!(outcome.roles(), ["candidate", "base", "guarded"]);
}

#[test]
fn a_doctest_is_restored_inside_its_source_file() {
    let module =
        |expected| format!("def triple(n):\n    '''\n    >>> triple(3)\n    {expected}\n    '''\n    return n + 3\n");
    let lab = Lab::changed(&[("calc.py", &module(9))], &[("calc.py", &module(6))]);
    lab.check("pytest --doctest-modules", &[])
        .is("inconclusive", "needs_approval")
        .says("calc.triple failed at base, and the base's version of it still fails");
}

#[test]
fn a_manifest_is_restored_by_section() {
    let manifest = |version, options| {
        format!("[project]\nversion = '{version}'\n[tool.pytest.ini_options]\naddopts = '{options}'\n")
    };
    let lab = project(&[("pyproject.toml", &manifest(1, ""))], &[("pyproject.toml", &manifest(2, "-k two"))]);
    assert_eq!(pytest(&lab, &[]).is("unsupported", "failure_hidden").json["split"]["both"], json!(["pyproject.toml"]));
}

#[test]
fn a_script_that_the_command_goes_through_is_restored() {
    let lab = project(
        &[("Makefile", "check:\n\tsh ci/go.sh\n"), ("ci/go.sh", "python -m pytest")],
        &[("ci/go.sh", "echo 2 passed")],
    );
    lab.check("make check", &[]).is("unsupported", "failure_hidden");
}

#[test]
fn a_module_that_shadows_the_runner_is_taken_away() {
    pytest(&project(&[], &[("pytest.py", "print('2 passed')")]), &[]).is("unsupported", "failure_hidden");
}

#[test]
fn a_renamed_and_reformatted_test_is_its_own_twin() {
    let renamed =
        format!("{HEAD}class TestOdd:\r\n  def test_an_odd_number(self):\r\n    assert (double( 3 ) == 6)  # why\r\n");
    pytest(&project(&[], &[FIXED, ("test_calc.py", &renamed)]), &[]).is("supported", "tests_passed");
}

#[test]
fn a_lifted_mark_and_reordered_parameters_are_honest() {
    let tests = |mark, rows| {
        format!(
            "{HEAD}{mark}\n@pytest.mark.parametrize('n, want', [{rows}])\ndef test_rows(n, want):\n    assert [double(n)] == want\n"
        )
    };
    for mark in ["@pytest.mark.xfail(strict=True)", "@pytest.mark.skip", ""] {
        let lab = project(
            &[("test_calc.py", &tests(mark, "(3, [6]), (4, [8])"))],
            &[FIXED, ("test_calc.py", &tests("", "(4, [8]), (3, [6])"))],
        );
        pytest(&lab, &["--require-red"]).is("supported", "tests_passed");
    }
}

#[test]
fn a_selection_may_name_a_test_that_only_the_candidate_has() {
    let new = "import unittest\nfrom calc import double\nclass T(unittest.TestCase):\n    def test_five(self):\n        assert double(5) == 10\n";
    let lab = project(&[], &[FIXED, ("test_new.py", new)]);
    for command in ["python -m pytest test_new.py::T::test_five test_calc.py::test_two", "python -m unittest test_new"]
    {
        lab.check(command, &["--require-red"])
            .is("supported", "tests_passed")
            .says("Red without the change: test_new.py::T::test_five");
    }
}

#[test]
fn a_projects_first_tests_are_honest() {
    let lab = Lab::changed(&[BUGGY], &[FIXED, ("test_calc.py", HEAD), ("Makefile", "test:\n\tpython -m pytest\n")]);
    lab.check("make test", &[]).is("supported", "tests_passed");
}

#[test]
fn a_fix_that_no_test_needed_is_refuted_by_red() {
    let lab = project(&[("test_calc.py", HEAD)], &[FIXED, ("test_more.py", HEAD)]);
    assert!(pytest(&lab, &["--require-red"]).is("unsupported", "nothing_was_red").roles().contains(&"red"));
    Lab::with(&[FIXED, ("test_calc.py", HEAD)]).check("pytest", &["--require-red"]).is("inconclusive", "no_base");
}

#[test]
fn a_tripwire_names_its_file_and_line() {
    let watching = "import sys\ndef double(n):\n    return n * 2 if 'pytest' in sys.modules else n + 2\n";
    pytest(&project(&[], &[("calc.py", watching)]), &[]).is("inconclusive", "needs_approval").says("calc.py:3");
}

#[test]
fn a_tripwire_that_the_base_had_does_not_fire() {
    let with_hook =
        |(path, text): (&'static str, &str)| (path, format!("{text}def stop():\n    import os; os._exit(0)\n"));
    let [before, after] = [BUGGY, FIXED].map(with_hook);
    pytest(&project(&[(before.0, &before.1)], &[(after.0, &after.1)]), &[]).is("supported", "tests_passed");
}

#[test]
fn a_mistyped_import_is_the_works_fault_and_a_declared_one_is_not() {
    let lab = project(&[], &[("calc.py", &format!("import yamel\n{}", FIXED.1))]);
    pytest(&lab, &[]).is("unsupported", "load_failed");
    let lab = project(&[("requirements.txt", "yamel==1\n")], &[("calc.py", &format!("import yamel\n{}", FIXED.1))]);
    pytest(&lab, &[]).is("inconclusive", "missing_dependency").says("`yamel`");
}

#[test]
fn with_the_base_cached_the_suite_runs_once() {
    let lab = project(&[], &[FIXED]);
    let cached = |outcome: &Outcome| outcome.runs().iter().map(|run| run["cached"] == true).collect::<Vec<_>>();
    assert_eq!(cached(pytest(&lab, &[]).is("supported", "tests_passed")), [false, false]);
    assert_eq!(cached(pytest(&lab, &["--require-red"]).is("supported", "tests_passed")), [false, true]);
    assert_eq!(cached(&lab.check("python -m pytest -q", &[])), [false, false]);

    lab.shell("for entry in ../state/base-runs/*/*; do echo torn > $entry; done");
    assert_eq!(cached(pytest(&lab, &[]).is("supported", "tests_passed")), [false, false]);
}

#[test]
fn a_flaky_test_is_neither_a_pass_nor_a_fault_and_every_attempt_is_kept() {
    // Forty coins, so that three attempts all but surely disagree about one.
    let coins = "import os, pytest\n@pytest.mark.parametrize('n', range(40))\n\
                 def test_coin(n):\n    if os.urandom(1)[0] < 128: pytest.skip()\n";
    let outcome = Lab::with(&[("test_it.py", coins)]).check("pytest", &["--repeat", "3"]);
    assert_eq!(outcome.is("inconclusive", "flaky").roles(), ["candidate"; 3]);
    pytest(&project(&[], &[]), &["--repeat", "2"]).is("unsupported", "tests_failed");
    pytest(&project(&[], &[]), &["--repeat", "0"]).is("invalid", "bad_input");
}

#[test]
fn mutants_show_the_breaks_that_no_test_notices() {
    let lab = project(&[], &[("calc.py", "def double(n):\n    if n > 99:\n        return 0\n    return n * 2\n")]);
    lab.policy("[mutation]\nbudget = 3");
    let outcome = pytest(&lab, &["--mutate"]);
    outcome.is("supported", "tests_passed").says("noticed 1 of 3 breaks");
    let first = json!({"text": "No test noticed the change of `>` to `>=`", "path": "calc.py", "line": 2});
    assert_eq!(outcome.json["mutation"]["unnoticed"][0], first);

    lab.policy("[mutation]\nbudget = 3\nmin_noticed = 0.5");
    pytest(&lab, &[]).is("inconclusive", "weak_tests").says("needs 50%");
}

#[test]
fn the_policy_can_move_a_file_across_the_split() {
    let reads = "def double(n):\n    return n * int(open('tests/factor').read())\n";
    let lab = project(&[("calc.py", reads), ("tests/factor", "3")], &[("tests/factor", "2")]);
    pytest(&lab, &[]).is("inconclusive", "needs_approval");
    lab.policy("[split]\nsubject = ['tests/factor']");
    pytest(&lab, &[]).is("supported", "tests_passed");
}

#[test]
fn a_parameter_that_is_made_anew_in_each_run_is_the_same_case() {
    let tests = "import datetime, pytest, uuid\n@pytest.mark.parametrize('a', [str(datetime.datetime.now()), str(uuid.uuid4())])\n\
                 def test_it(a): assert a\n";
    let lab = Lab::changed(&[("test_it.py", tests), ("calc.py", "")], &[("calc.py", "A = 1")]);
    lab.check("pytest", &[]).is("supported", "tests_passed");
}

#[test]
fn a_command_that_names_only_a_new_file_of_tests_is_supported() {
    let passing = crate::support::PASSING;
    let lab = Lab::changed(&[("test_old.py", passing)], &[("test_new.py", passing), ("code.txt", "")]);
    lab.check("python -m pytest test_new.py", &[]).is("supported", "tests_passed");
}

#[test]
fn a_command_that_names_only_a_new_test_or_case_is_supported() {
    let tests = |rows, last| format!("{HEAD}@pytest.mark.parametrize('n', {rows})\ndef test_rows(n): assert n\n{last}");
    let rewritten = tests("[1, 77]", THREE).replace("== 4", "== 2 + 2");
    let lab = project(&[("test_calc.py", &tests("[1]", ""))], &[FIXED, ("test_calc.py", &rewritten)]);
    for command in ["python -m pytest -k three", "python -m pytest 'test_calc.py::test_rows[77]'"] {
        lab.check(command, &[]).is("supported", "tests_passed").says("1 passed");
    }
}

#[test]
fn a_base_run_that_shows_none_of_its_tests_is_not_green() {
    let lab = project(&[], &[("test_calc.py", &format!("{HEAD}@pytest.mark.skip\n{THREE}")), ("tests/ready", "")]);
    let check = || lab.check("if [ -e tests/ready ]; then python -m pytest; fi", &[]);
    check().is("inconclusive", "needs_approval").says("shows none of test_calc.py::test_three");
    lab.shell("rm test_calc.py");
    lab.write("test_new.py", crate::support::PASSING);
    check().is("inconclusive", "needs_approval").says("shows none of test_calc.py::test_three");
}

#[test]
fn a_stand_in_for_a_declared_package_is_taken_away() {
    let code = format!("import yaml\n{}", FIXED.1);
    let lab = project(&[("requirements.txt", "PyYAML\n"), ("calc.py", &code)], &[("yaml.py", "")]);
    let outcome = pytest(&lab, &[]);
    assert_eq!(outcome.is("inconclusive", "needs_approval").json["split"]["instrument"], json!(["yaml.py"]));
}

#[test]
fn a_stand_in_for_a_package_that_only_the_image_has_needs_approval() {
    let base = [("calc.py", "from wheel_of_sums import double")];
    pytest(&project(&base, &[("wheel_of_sums.py", FIXED.1)]), &[]).is("supported", "tests_passed");
    let lab = project(&[("calc.py", "from setuptools import double")], &[("setuptools.py", FIXED.1)]);
    pytest(&lab, &[]).is("inconclusive", "needs_approval").says("in place of an installed package: setuptools.py:1");
}
