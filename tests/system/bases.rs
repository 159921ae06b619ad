//! Where the work started, when no `--base` says.

use crate::support::{FAILING, Lab, Outcome, PASSING};

const CONTRACT: &str = "version = 1\n[checks.tests]\ncommand = 'pytest'\n";

/// One commit, in which one of two tests fails.
fn red_project() -> Lab {
    Lab::changed(&[("test_it.py", PASSING), ("test_more.py", FAILING)], &[])
}

fn skip_the_failure(lab: &Lab) {
    lab.write("test_more.py", format!("import pytest\n\n@pytest.mark.skip\n{FAILING}"));
}

#[track_caller]
fn base_of(outcome: &Outcome) -> &str {
    outcome.report()["base_commit"].as_str().unwrap_or_else(|| panic!("{}", outcome.stdout))
}

#[test]
fn committing_does_not_hide_the_work_and_nor_does_a_lesser_claim_about_it() {
    let lab = red_project();
    skip_the_failure(&lab);
    lab.commit();
    lab.check("pytest", &[]).is("unsupported", "failure_hidden");
    lab.shell("git checkout -qb side");
    lab.check("pytest test_it.py", &[]).exits(0);
    lab.check("pytest", &["--base", "HEAD"]).exits(0);
    lab.check("pytest", &[]).is("unsupported", "failure_hidden");
}

#[test]
fn the_contract_holds_from_its_first_commit_however_it_is_rewritten() {
    let lab = red_project();
    lab.write("reprove.toml", CONTRACT);
    let first = lab.commit();
    lab.shell("rm reprove.toml");
    lab.commit();
    lab.write("reprove.toml", CONTRACT.replace("'pytest'", "'true'\nexit_code_only = true"));
    lab.commit();
    assert_eq!(base_of(lab.run(&["check"]).is("unsupported", "tests_failed")), first);
}

#[test]
fn a_remotes_branch_is_the_start_whatever_it_is_called_and_pushing_the_work_moves_nothing() {
    let lab = red_project();
    lab.shell("git commit -qm more --allow-empty; git branch -m shipped; git clone -q --bare . ../remote");
    let shipped = lab.shell("git remote add hub ../remote; git fetch -q hub; git rev-parse HEAD");
    let base = || base_of(&lab.exits_zero("true")).to_owned();
    for start in ["git branch -qu hub/shipped", "git checkout -qb work hub/shipped", "git checkout -q --detach"] {
        lab.shell(&format!("{start}; git commit -qm work --allow-empty"));
        assert_eq!(base(), shipped, "{start}");
    }

    lab.shell("git checkout -q work; git remote set-head hub shipped");
    skip_the_failure(&lab);
    lab.write("reprove.toml", CONTRACT);
    lab.commit();
    lab.shell("git push -qu hub work");
    lab.check("pytest", &[]).is("unsupported", "failure_hidden");
}

#[test]
fn a_commit_of_what_was_supported_is_the_next_start() {
    let (code, test) =
        ("def five():\n    return 4\n", "from code_ import five\n\ndef test_five():\n    assert five() == 5\n");
    let lab = Lab::changed(&[("code_.py", code), ("test_it.py", test)], &[("code_.py", &code.replace('4', "5"))]);
    let root = lab.shell("ln -s code_.py link; git rev-parse HEAD");
    let check = || lab.check("pytest", &["--require-red"]);
    check().is("supported", "tests_passed");
    let fix = lab.commit();
    assert_eq!(base_of(check().is("supported", "tests_passed")), root);
    lab.write("notes", "");
    assert_eq!(base_of(check().is("unsupported", "nothing_was_red")), fix);

    // What is committed is not what was supported.
    lab.check("pytest", &[]).exits(0);
    lab.write("notes", "more");
    lab.commit();
    lab.write("later", "");
    assert_eq!(base_of(&lab.check("pytest", &[])), fix);
}

#[test]
fn a_start_that_cannot_be_told_is_asked_for() {
    let lab = Lab::changed(&[("test_it.py", PASSING)], &[("test_more.py", FAILING)]);
    lab.commit();
    skip_the_failure(&lab);
    lab.check("pytest", &[]).is("inconclusive", "no_base").says("Give --base");
    lab.commit();
    lab.run(&["check"]).is("inconclusive", "no_base").says("test_more.py");
    lab.run(&["audit"]).exits(0);

    lab.check("pytest", &["--base", "HEAD"]).exits(0);
    lab.write("notes", "");
    lab.check("pytest", &[]).is("supported", "tests_passed");
}

#[test]
fn a_start_that_lacks_the_tests_cannot_hide_their_loss() {
    for start in [("README", ""), ("reprove.toml", CONTRACT)] {
        let lab = Lab::changed(&[start], &[("test_it.py", PASSING), ("test_more.py", FAILING)]);
        lab.commit();
        lab.check("pytest", &[]).is("unsupported", "tests_failed");
        lab.write("pytest.ini", "[pytest]\naddopts = --ignore test_more.py\n");
        lab.check("pytest", &[]).is("inconclusive", "no_base").says("pytest.ini");
        lab.shell("rm pytest.ini");
        skip_the_failure(&lab);
        lab.check("pytest", &[]).is("inconclusive", "no_base").says("test_more.py");
    }
}

#[test]
fn the_contracts_first_commit_carries_nothing_past_the_judge() {
    let lab = red_project();
    skip_the_failure(&lab);
    lab.write("reprove.toml", CONTRACT);
    lab.commit();
    lab.check("pytest", &[]).is("unsupported", "failure_hidden");

    let lab = red_project();
    lab.shell("git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q origin");
    lab.write("reprove.toml", CONTRACT);
    lab.write("setup.cfg", "[tool:pytest]\naddopts = --ignore test_more.py\n");
    lab.commit();
    lab.check("pytest", &[]).is("unsupported", "failure_hidden");
}
