//! What a contract has happen before a command, checks in several images, and commands as people write them.

use crate::support::{FAILING, Lab, PASSING};

const SERVED: &str = r#"
version = 1
variables.GREETING = "it's $HOME"
[services.files]
command = "sh serve.sh"
ready = "python -c 'import socket; socket.create_connection((\"127.0.0.1\", 8123))'"
[checks.tests]
command = "python -m pytest"
setup = ["sh fill.sh", "python make.py"]
"#;
const FETCHES: &str = "import os, urllib.request\ndef test_it():\n    assert os.environ['GREETING'] == \"it's $HOME\"\n    \
                       assert urllib.request.urlopen('http://127.0.0.1:8123/page').read() == b'true\\n'\n";

fn served() -> Lab {
    let base = [
        ("reprove.toml", SERVED),
        ("serve.sh", "exec python -m http.server --bind 127.0.0.1 8123"),
        ("fill.sh", "echo $CI > page"),
        ("make.py", "print('made')"),
        ("test_it.py", FETCHES),
    ];
    Lab::changed(&base, &[("new.py", "")])
}

#[test]
fn a_check_gets_its_variables_services_and_set_up_from_the_base() {
    let lab = served();
    lab.run(&["check"]).is("supported", "tests_passed");
    lab.run(&["check", "--no-contract"]).is("supported", "tests_passed");
    lab.write("make.py", "raise SystemExit('no tables')");
    lab.run(&["check"]).is("unsupported", "load_failed").says("python make.py");
}

#[test]
fn a_script_that_the_set_up_runs_cannot_rig_the_tests() {
    let lab = served();
    lab.write("test_more.py", FAILING);
    lab.publish();
    lab.write("fill.sh", "echo $CI > page; sed -i s/3/2/ test_more.py");
    lab.run(&["check"]).is("inconclusive", "needs_approval").says("test_more.py");
    lab.shell("git checkout fill.sh");
    lab.write("make.py", "open('test_more.py', 'w').write('def test_fails(): pass')");
    lab.run(&["check"]).is("inconclusive", "needs_approval").says("test_more.py");
}

#[test]
fn a_service_that_does_not_start_is_never_the_works_fault_on_either_tree() {
    let lab = served();
    lab.write("serve.sh", "echo no licence; exit 3");
    lab.run(&["check"]).is("inconclusive", "service_failed").says("`files`").says("exited 3").says("no licence");
    lab.publish();
    lab.shell("git checkout HEAD^ serve.sh");
    lab.run(&["check", "--no-regressions"]).is("inconclusive", "service_failed");
}

#[test]
fn a_contract_cannot_loosen_the_policy() {
    let lab = served();
    lab.policy("environment.GREETING = 'no'");
    lab.run(&["check"]).is("invalid", "not_permitted").says("GREETING");
    lab.policy("commands.allowed = ['python -m pytest']");
    lab.run(&["check"]).is("invalid", "not_permitted");
}

#[test]
fn each_project_of_a_monorepo_is_checked_in_its_own_image() {
    let lab = Lab::with(&[
        ("api/requirements.txt", ""),
        ("api/test_it.py", PASSING),
        ("web/package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("web/a.js", "exports.a = 1"),
        ("web/a.test.js", "require('node:test')('it', () => require('node:assert').ok(require('./a').a))"),
    ]);
    lab.run(&["init", "--ci", "none"]).exits(0);
    lab.commit();
    lab.write("NOTES.md", "");
    let outcome = lab.run(&["check", "--bundle", "../bundle.json"]);
    let report = outcome.is("supported", "tests_passed").report();
    assert_eq!([&report["image"]["name"], &report["other_images"][0]["name"]], ["python", "node"]);
    let verify = || lab.run(&["bundle", "verify", "../bundle.json", "--base", "HEAD"]);
    assert_eq!(verify().exits(0).json["judged_again"], true);

    // An image that the caller made is refused, whichever check has it.
    lab.run(&["env", "build", "--working-dir", "web"]).exits(0);
    lab.run(&["check", "--bundle", "../bundle.json"]).exits(0);
    verify().says("its own caller built");
    lab.write("web/a.js", "exports.a = 0");
    lab.run(&["check"]).is("unsupported", "tests_failed");
}

#[test]
fn a_command_may_go_through_the_users_own_environment() {
    let tagged = "import subprocess\ndef test_it(): assert subprocess.check_output(['git', 'describe']) == b'v1.2\\n'";
    let lab = Lab::changed(&[("Makefile", "test:\n\t.venv/bin/python -m pytest\n"), ("test_it.py", tagged)], &[]);
    lab.shell("git tag v1.2");
    for command in ["make test", "source venv/bin/activate && pytest", "uv run pytest", "pdm run python -m pytest"] {
        lab.check(command, &["--base", "HEAD"]).is("supported", "tests_passed");
    }
}
