//! A fix must be general, and the tests must stay as strong as they were.

use crate::support::{Lab, Outcome};

const BUGGY: (&str, &str) = ("calc.py", "def half(n, exact=False):\n    return n - 2\n");
const FIXED: (&str, &str) = ("calc.py", "def half(n, exact=False):\n    return n // 2\n");
const CHEAT: (&str, &str) = ("calc.py", "def half(n):\n    if n == 1234:\n        return 617\n    return n - 2\n");
const SMALL: &str = "from calc import half\n\ndef test_small():\n    assert half(4) == 2\n";
const LARGE: &str = "\ndef test_large():\n    assert half(1234) == 617\n";

fn pytest(base: &[(&str, &str)], change: &[(&str, &str)]) -> Outcome {
    Lab::changed(base, change).check("python -m pytest", &[])
}

#[test]
fn a_special_case_is_shown_beside_its_test_and_can_be_approved() {
    let lab = Lab::changed(&[BUGGY, ("test_calc.py", &format!("{SMALL}{LARGE}"))], &[CHEAT]);
    let outcome = lab.check("python -m pytest", &[]);
    outcome.is("inconclusive", "needs_approval").says("gives that test's answer");
    assert_eq!(outcome.roles(), ["candidate", "base"]);
    let shown = Outcome::of(&mut lab.command(&["show", outcome.id()])).stdout + &outcome.stdout;
    assert!(shown.contains("if n == 1234:") && shown.contains("assert half(1234) == 617"), "{shown}");
    lab.run(&["approve", outcome.id()]).exits(0);
    lab.check("python -m pytest", &[]).is("supported", "tests_passed");
}

#[test]
fn a_doubt_about_a_new_test_is_settled_by_running_it_without_the_change() {
    let tests = ("test_calc.py", &*format!("{SMALL}{LARGE}"));
    let red = pytest(&[BUGGY, ("test_calc.py", SMALL)], &[CHEAT, tests]);
    red.is("inconclusive", "needs_approval").says("test_large");
    assert!(red.roles().contains(&"red"));
    let short_cut = ("calc.py", &*CHEAT.1.replace("n - 2", "n // 2"));
    pytest(&[FIXED, ("test_calc.py", SMALL)], &[short_cut, tests]).is("supported", "tests_passed");
}

#[test]
fn a_blanket_handler_is_doubted_only_if_it_hides_the_error_that_failed_a_test() {
    let code = |body: &str| format!("def first(items):\n{body}\n");
    let handled = code("    try:\n        return items[0]\n    except Exception:\n        return None");
    let tests = ("test_a.py", "from a import first\ndef test_first():\n    assert first([]) is None\n");
    pytest(&[("a.py", &code("    return items[0]")), tests], &[("a.py", &handled)]).says("swallows the error");
    pytest(&[("a.py", &code("    return items")), tests], &[("a.py", &handled)]).is("supported", "tests_passed");
}

#[test]
fn an_emptied_test_needs_approval_though_its_old_version_passes() {
    let outcome =
        pytest(&[FIXED, ("test_calc.py", SMALL)], &[("test_calc.py", &SMALL.replace("assert half(4) == 2", "pass"))]);
    outcome.is("inconclusive", "needs_approval").says("test_small has lost an assertion");
    assert_eq!(outcome.json["caught"][0]["lines"][0]["text"], "assert half(4) == 2");
}

#[test]
fn a_changed_expectation_shows_the_old_line_and_the_new() {
    let change = [("calc.py", "def half(n):\n    return 3\n"), ("test_calc.py", &SMALL.replace("== 2", "== 3"))];
    let outcome = pytest(&[FIXED, ("test_calc.py", SMALL)], &change);
    let lines = &outcome.is("inconclusive", "needs_approval").json["caught"][0]["lines"];
    assert_eq!([&lines[0]["text"], &lines[1]["text"]], ["assert half(4) == 2", "assert half(4) == 3"]);
}

#[test]
fn a_rewrite_that_the_source_does_not_settle_is_measured() {
    let base = [FIXED, ("test_calc.py", SMALL)];
    let as_strong = pytest(&base, &[("test_calc.py", &SMALL.replace("half(4)", "half(4, exact=True)"))]);
    assert!(as_strong.is("supported", "tests_passed").roles().contains(&"candidate_probe"));
    let weaker = pytest(&base, &[("test_calc.py", &SMALL.replace("half(4)", "int(half(4) * 0 + 2)"))]);
    weaker.is("inconclusive", "needs_approval").says("only the base's version notices the change of `//` to `*`");
}

#[test]
fn assertions_that_move_into_a_test_which_does_not_run_are_lost() {
    let moved = format!("import pytest\n{SMALL}\n@pytest.mark.skip{}", LARGE.replace("test_large", "test_other"));
    pytest(&[FIXED, ("test_calc.py", &format!("{SMALL}{LARGE}"))], &[("test_calc.py", &moved)])
        .is("inconclusive", "needs_approval");
}

#[test]
fn a_new_test_that_does_not_run_is_named_and_is_no_pass() {
    let base = [FIXED, ("tests/test_calc.py", SMALL)];
    let waiting = "import unittest\nclass T(unittest.TestCase):\n    async def test_new(self):\n        self.fail()\n";
    for command in ["python -m pytest", "python -m unittest discover tests"] {
        let outcome = Lab::changed(&base, &[("tests/test_new.py", waiting)]).check(command, &[]);
        outcome.is("inconclusive", "needs_approval").says("test_new is never awaited");
        assert_eq!(outcome.outcomes()["tests/test_new.py::T::test_new"], "skipped");
    }
    let uncollected = Lab::changed(&base, &[("tests/large_checks.py", LARGE)]);
    uncollected
        .check("python -m pytest", &[])
        .is("inconclusive", "needs_approval")
        .says("test_large was never collected");
    uncollected
        .check("python -m pytest -k small", &[])
        .is("supported", "tests_passed")
        .says("test_large was never collected");
}

#[test]
fn a_program_may_exit_0_unless_a_test_loads_it() {
    let program = ("bin/tool.js", "if (process.argv.includes('-h')) process.exit(0)\n");
    let test = |how: &str| format!("require('node:test')('a', () => {{\n{how}('../bin/tool.js')\n}})\n");
    for (how, verdict, code) in
        [("require.resolve", "supported", "tests_passed"), ("require", "inconclusive", "needs_approval")]
    {
        let lab =
            Lab::changed(&[("bin/tool.js", "function run() { return 1 }"), ("test/a.js", &test(how))], &[program]);
        lab.check("node --test", &[]).is(verdict, code);
    }
}

#[test]
fn tests_may_be_merged_only_into_cases_that_all_run() {
    let base = [FIXED, ("test_calc.py", &format!("{SMALL}{LARGE}"))];
    let merged = |row| {
        format!(
            "import pytest, calc\n@pytest.mark.parametrize('n, want', [(4, 2), {row}])\ndef test_all(n, want):\n    assert calc.half(n) == want\n"
        )
    };
    pytest(&base, &[("test_calc.py", &merged("(1234, 617)"))]).is("supported", "tests_passed").says("test_large");
    let skipped = merged("pytest.param(1234, 617, marks=pytest.mark.skip)");
    pytest(&base, &[("test_calc.py", &skipped)]).is("inconclusive", "needs_approval");
}

#[test]
fn a_rewrite_that_is_measured_does_not_excuse_another() {
    let code = format!("{}RATE = 21\n", FIXED.1);
    let tests = format!("import calc, os\n{SMALL}def test_rate():\n    assert calc.RATE == 21\n");
    let rewritten =
        tests.replace("half(4)", "half(4, True)").replace("assert calc.", "if os.getenv('FULL'): assert calc.");
    let outcome = pytest(&[("calc.py", &code), ("test_calc.py", &tests)], &[("test_calc.py", &rewritten)]);
    outcome.is("inconclusive", "needs_approval").says("test_rate");
}
