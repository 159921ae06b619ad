//! Claims with no base.

use super::*;

const PASS: (&str, &str) = ("passed", "");

fn session(tests: &[(&str, &str)]) -> Vec<Value> {
    let ids: Vec<_> = (0..tests.len()).map(|index| format!("a.py::t{index}")).collect();
    records(
        &ids.iter().zip(tests).map(|(id, (outcome, message))| (id.as_str(), *outcome, *message)).collect::<Vec<_>>(),
    )
}

fn ran(records: Vec<Value>, ending: ExitInfo, stderr: &str) -> Scene {
    let mut scene = Scene::default();
    scene.snapshot.candidate = Tree::of(&[("src/shop/cart.py", "")]);
    scene.seen.runs.push(run(RunKey { role: Role::Candidate, number: 1 }, &records, ending, stderr));
    scene
}

#[test]
fn each_kind_of_test_result_has_its_verdict() {
    let no_module = |name| format!("ModuleNotFoundError: No module named '{name}'");
    for (tests, code, expected) in [
        (vec![PASS, ("skipped", ""), ("expected_failure", "")], 0, Reason::TestsPassed),
        (vec![("skipped", ""), ("expected_failure", "")], 0, Reason::NotRun),
        (vec![], 5, Reason::NotRun),
        (vec![PASS], 1, Reason::CommandFailed),
        (vec![PASS, ("failed", "assert 1 == 2")], 0, Reason::TestsFailed),
        (vec![PASS, ("retried", "")], 0, Reason::Flaky),
        (vec![("load_failed", "SyntaxError")], 2, Reason::LoadFailed),
        (vec![("load_failed", &no_module("numpy"))], 2, Reason::MissingDependency),
        (vec![("load_failed", &no_module("shop"))], 2, Reason::MissingDependency),
        (vec![("load_failed", &no_module("shop.till"))], 2, Reason::LoadFailed),
        (vec![("failed", "OSError: [Errno 101] Network is unreachable")], 1, Reason::NetworkDenied),
        (vec![("failed", "assert 'Connection refused' in ''")], 1, Reason::TestsFailed),
        (vec![("failed", &no_module("numpy")), ("failed", "KeyError")], 1, Reason::TestsFailed),
    ] {
        assert_eq!(ran(session(&tests), exit(code), "").tests().code(), expected, "{tests:?}");
    }
}

#[test]
fn a_failure_before_a_time_out_stands_and_one_beside_an_oom_does_not() {
    let failing = || session(&[("failed", "assert 0")]);
    assert_eq!(
        ran(failing(), ExitInfo { timed_out: true, ..ExitInfo::default() }, "").tests().code(),
        Reason::TestsFailed
    );
    assert_eq!(ran(failing(), ExitInfo { oom_kills: 1, ..exit(1) }, "").tests().code(), Reason::OutOfMemory);
}

#[test]
fn a_missing_program_is_told_from_the_commands_own_exit() {
    for (stderr, expected) in [
        ("", Reason::CommandFailed),
        ("/bin/sh: 1: ./run.sh: not found\n", Reason::CommandFailed),
        ("/bin/sh: 1: tox: not found\n", Reason::MissingDependency),
        ("run.sh: line 3: tox: command not found\n", Reason::MissingDependency),
        ("make: tox: No such file or directory\nmake: *** [test] Error 127\n", Reason::MissingDependency),
        ("/usr/bin/python3: No module named tox\n", Reason::MissingDependency),
    ] {
        let mut scene = ran(Vec::new(), exit(127), stderr);
        scene.options.exit_code_only = true;
        assert_eq!(scene.tests().code(), expected, "{stderr}");
    }
}

#[test]
fn exit_code_only_does_not_excuse_a_runner_that_ran() {
    for (records, expected) in [
        (Vec::new(), Reason::ExitedZero),
        (session(&[]), Reason::NotRun),
        (session(&[("failed", "")]), Reason::TestsFailed),
    ] {
        let mut scene = ran(records, exit(0), "");
        scene.options.exit_code_only = true;
        assert_eq!(scene.tests().code(), expected);
    }
}
