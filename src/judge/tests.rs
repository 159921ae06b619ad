use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    claim::{Base, BaseSource, Claims, Options, Reason, Status},
    policy::Policies,
    runners::Collector,
    sandbox::{Ending, Outcome, Proof},
    snapshot::Tree,
    testing::seeded,
};

#[derive(Default)]
struct Scene {
    snapshot: Snapshot,
    base: Option<BaseSource>,
    options: Options,
    changed_files: Vec<String>,
    seen: Observations,
}

impl Scene {
    fn judge(&self, kind: &str, expected: Value) -> Finding {
        let claims = json!({"claims": [{"id": "a", "statement": "s", "type": kind, "expected": expected}]});
        let assertion = Claims::parse(&claims).unwrap().claims.remove(0).assertion.unwrap();
        let record =
            RunRecord { commands: vec![recorded()], changed_files: self.changed_files.clone(), ..RunRecord::default() };
        let changes =
            Changes::of(&self.snapshot, self.base.map(|source| Base { commit: String::new(), source }).as_ref());
        let terms = Policies::built_in("default").admit(&self.options).unwrap();
        let case = Case { record: &record, snapshot: &self.snapshot, changes: changes.as_ref(), terms: &terms };
        match next(&assertion, &case, &self.seen) {
            Step::Done(judgement) => judgement.finding,
            _ => Reason::NotRun.because("more is needed"),
        }
    }

    fn tests(&self) -> Finding {
        self.judge("tests_executed", json!({"required_commands": ["pytest"]}))
    }

    fn forbids(&self, pattern: &str) -> Reason {
        self.judge("forbidden_paths", json!({"forbidden_paths": [pattern]})).code
    }
}

fn recorded() -> RecordedCommand {
    RecordedCommand { command: "pytest".into(), working_dir: String::new(), declared_exit_code: Some(0) }
}

fn exit(code: u8) -> Ending {
    Ending { exit_code: Some(code), ..Ending::default() }
}

/// The records of a session whose tests have these outcomes and messages.
fn session(tests: &[(&str, &str)]) -> Vec<Value> {
    let ids: Vec<_> = (0..tests.len()).map(|index| format!("t{index}")).collect();
    let results = ids
        .iter()
        .zip(tests)
        .map(|(id, (outcome, message))| json!({"event": "result", "id": id, "outcome": outcome, "message": message}));
    let start = [json!({"event": "start", "runner": "pytest"}), json!({"event": "selected", "ids": ids})];
    start.into_iter().chain(results).chain([json!({"event": "finish", "satisfied": true})]).collect()
}

fn ran(records: Vec<Value>, ending: Ending, stderr: &str) -> Scene {
    let mut collector = Collector::default();
    for mut record in records {
        record["session"] = json!("s");
        collector.feed(format!("{record}\n").as_bytes());
    }
    let outcome =
        Outcome::Ended { started_at: jiff::Timestamp::UNIX_EPOCH, ending, stdout: Vec::new(), stderr: stderr.into() };
    let run = Run {
        recorded: recorded(),
        attempt: Ok(Executed { proof: Proof::assumed(), outcome }),
        tests: collector.finish(),
    };
    let mut scene = Scene { seen: Observations { runs: vec![run], validation: None }, ..Scene::default() };
    scene.snapshot.candidate = Tree::of(&[("src/shop/cart.py", "")]);
    scene
}

const PASS: (&str, &str) = ("passed", "");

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
        assert_eq!(ran(session(&tests), exit(code), "").tests().code, expected, "{tests:?}");
    }
}

#[test]
fn a_failure_before_a_time_out_stands_and_one_beside_an_oom_does_not() {
    let failing = || session(&[("failed", "assert 0")]);
    assert_eq!(ran(failing(), Ending { timed_out: true, ..Ending::default() }, "").tests().code, Reason::TestsFailed);
    assert_eq!(ran(failing(), Ending { oom_kills: 1, ..exit(1) }, "").tests().code, Reason::OutOfMemory);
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
        assert_eq!(scene.tests().code, expected, "{stderr}");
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
        assert_eq!(scene.tests().code, expected);
    }
}

#[test]
fn only_a_real_difference_supports_a_scope_claim() {
    let mut scene = Scene::default();
    assert_eq!(scene.forbids("ci/*"), Reason::NoBase);
    scene.changed_files = vec!["src/../ci/a".into()];
    assert_eq!(scene.forbids("ci/*"), Reason::OutOfScope);

    scene.changed_files.clear();
    scene.snapshot.base = Some(Tree::default());
    scene.base = Some(BaseSource::Inferred);
    assert_eq!(scene.forbids("ci/*"), Reason::NoBase);
    scene.base = Some(BaseSource::Pinned);
    assert_eq!(scene.forbids("ci/*"), Reason::InScope);
    scene.snapshot.notes.more_newly_ignored = true;
    assert_eq!(scene.forbids("ci/*"), Reason::IncompleteSnapshot);
}

#[test]
fn a_forbidden_folder_is_not_escaped_by_its_spelling() {
    let mut scene = Scene { base: Some(BaseSource::Pinned), ..Scene::default() };
    scene.snapshot.base = Some(Tree::default());
    scene.snapshot.candidate = Tree::of(&[("tests/a.py", ""), ("ci", "-> elsewhere")]);
    assert_eq!(
        ["tests", "ci/*", "test"].map(|pattern| scene.forbids(pattern)),
        [Reason::OutOfScope, Reason::OutOfScope, Reason::InScope]
    );
    let ambiguous = ["*.{md,py}", r"tests\*", "t*s", "*.{md,rs}"];
    assert_eq!(
        ambiguous.map(|pattern| scene.forbids(pattern)),
        [Reason::NotDeterminable, Reason::NotDeterminable, Reason::NotDeterminable, Reason::InScope]
    );
    assert!(scene.judge("files_changed", json!({"allowed_paths": ["tests", "ci"]})).reason.contains("write `tests/`"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn spoiling_any_observation_loses_support(passes in 1..5_usize, spoil in 0..11, at: prop::sample::Index, code in 1..=u8::MAX) {
        let (mut records, mut ending) = (session(&vec![PASS; passes]), exit(0));
        prop_assert_eq!(ran(records.clone(), ending.clone(), "").tests().status(), Status::Supported);
        match spoil {
            0 => drop(records.remove(2 + at.index(passes + 1))),
            1 => records[2 + at.index(passes)]["outcome"] = json!("failed"),
            2 => ending.exit_code = Some(code),
            3 => ending.exit_code = None,
            4 => ending.signal = Some(code),
            5 => ending.timed_out = true,
            6 => ending.output_exceeded = true,
            7 => ending.oom_kills = 1,
            8 => ending.forks_refused = 1,
            9 => ending.disk_full = true,
            _ => records.clear(),
        }
        prop_assert_ne!(ran(records, ending, "").tests().status(), Status::Supported);
    }
}
