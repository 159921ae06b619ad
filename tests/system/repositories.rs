//! Repositories as people really have them.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use serde_json::json;

use crate::support::{FAILING, Lab, Outcome, PASSING};

fn changed_files(lab: &Lab) -> serde_json::Value {
    lab.check("true", &["--exit-code-only", "--base", "HEAD"]).exits(0).json["changed_files"].clone()
}

#[test]
fn a_commit_is_verified_in_place_of_the_working_tree() {
    let lab = Lab::changed(&[("test_it.py", PASSING)], &[]);
    lab.shell("git checkout -qb work");
    lab.write("test_more.py", FAILING);
    let commit = lab.commit();
    lab.shell("git checkout -q main");
    let outcome = lab.check("pytest", &["--candidate", "work"]);
    assert_eq!(outcome.is("unsupported", "tests_failed").report()["candidate_commit"], commit);
    assert_eq!(outcome.json["changed_files"], json!(["test_more.py"]));
    lab.check("pytest", &["--candidate", "absent"]).is("invalid", "bad_input").says("\"absent\"");
}

#[test]
fn the_command_and_the_image_are_chosen_from_the_base() {
    let tests = "package a\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n";
    let lab = Lab::changed(&[("go.mod", "module a\n"), ("a_test.go", tests)], &[("pyproject.toml", "")]);
    let outcome = lab.run(&["check"]);
    assert_eq!(outcome.is("supported", "tests_passed").report()["image"]["name"], "go");
    assert!(outcome.stderr.contains("`go test ./...` passes"), "{}", outcome.stderr);
    Lab::with(&[("notes", "")]).run(&["check"]).is("invalid", "bad_input").says("Give --command");
}

#[test]
fn a_test_that_calls_git_finds_a_clean_repository_of_our_making() {
    let lab = Lab::changed(&[("sub/a", "")], &[("sub/b", "")]);
    let outcome = lab.exits_zero(
        "cd sub && git rev-parse HEAD > /dev/null && git status --short && git ls-files && git log --format=%an",
    );
    assert_eq!(outcome.is("supported", "exited_zero").printed(), "a\nb\nreprove\n");
}

#[test]
fn line_endings_that_git_converts_are_no_change() {
    let files = [
        (".gitattributes", "*.txt text eol=crlf\nraw.txt -text\n"),
        ("a.txt", "a\nb\n"),
        ("raw.txt", "a\n"),
        ("other", "a\n"),
    ];
    let lab = Lab::changed(&files, &[("a.txt", "a\r\nb\r\n"), ("raw.txt", "a\r\n"), ("other", "a\r\n")]);
    assert_eq!(changed_files(&lab), json!(["other", "raw.txt"]));
    lab.shell("git config core.autocrlf true");
    lab.write("a.txt", "a\r\nc\r\n");
    assert_eq!(changed_files(&lab), json!(["a.txt", "raw.txt"]));
}

#[test]
fn an_lfs_file_runs_as_its_real_bytes_and_is_no_change() {
    let lab = Lab::with(&[(".gitattributes", "*.bin filter=lfs -text\n"), ("a.bin", "real")]);
    let object = lab.shell("sha256sum < a.bin | cut -c1-64");
    lab.write("a.bin", format!("version https://git-lfs.github.com/spec/v1\noid sha256:{object}\nsize 4\n"));
    lab.commit();
    lab.write("a.bin", "real");
    assert_eq!(changed_files(&lab), json!([]));
    lab.write("a.bin", "other");
    assert_eq!(changed_files(&lab), json!(["a.bin"]));
    lab.write(&format!(".git/lfs/objects/{}/{}/{object}", &object[..2], &object[2..4]), "real");
    assert_eq!(lab.check("cat a.bin", &["--exit-code-only", "--candidate", "HEAD"]).printed(), "real");
}

#[test]
fn a_shallow_clone_that_lacks_the_base_says_how_to_fetch_it() {
    let lab = Lab::changed(&[("a", "")], &[]);
    let base = lab.shell("git rev-parse HEAD");
    lab.shell(
        "git checkout -qb work; git commit -qm a --allow-empty; git checkout -q main; git commit -qm b --allow-empty",
    );
    lab.shell("git clone -q --depth 1 --no-single-branch --branch work \"file://$PWD\" ../clone");
    lab.check("true", &["--workspace", "../clone"]).is("inconclusive", "no_base").says("git fetch --unshallow");
    lab.check("true", &["--workspace", "../clone", "--base", &base])
        .is("invalid", "bad_input")
        .says("git fetch --unshallow");
}

/// Runs the one command that the answer gives in backticks.
fn follow_the_advice(lab: &Lab, outcome: &Outcome) {
    lab.shell(outcome.json["reason"].as_str().unwrap().split('`').nth(1).unwrap());
}

#[test]
fn a_partial_clone_is_verified_or_told_how_to_get_what_it_lacks() {
    let lab = Lab::changed(&[("a", "1")], &[("a", "2")]);
    lab.commit();
    lab.shell("git config uploadpack.allowFilter true; git clone -q --bare -c uploadpack.allowFilter=true . ../remote");
    lab.shell("rm -rf .git a; git clone -q --filter=blob:none \"file://$PWD/../remote\" .; echo 3 > a");
    assert_eq!(changed_files(&lab), json!(["a"]));
    let against_the_parent = || lab.check("true", &["--exit-code-only", "--base", "HEAD~"]);
    follow_the_advice(&lab, against_the_parent().is("invalid", "bad_input").says("partial clone"));
    against_the_parent().exits(0);
}

#[test]
fn a_sparse_checkout_has_lost_no_test() {
    for form in ["--no-sparse-index", "--sparse-index"] {
        let lab = Lab::changed(&[("one/test_it.py", PASSING), ("two/test_more.py", PASSING)], &[]);
        lab.shell(&format!("git sparse-checkout set --cone {form} one"));
        lab.check("true", &["--exit-code-only", "--workspace", "one"]).exits(0);
        lab.check("true", &["--exit-code-only", "--candidate", "HEAD"]).exits(0);
        follow_the_advice(&lab, lab.check("pytest", &[]).is("inconclusive", "incomplete_snapshot").says("sparse"));
        assert_eq!(changed_files(&lab), json!([]));
    }
}

#[test]
#[ignore = "needs git 2.48 or later, as NEW_GIT"]
fn a_reftable_repository_is_told_how_to_migrate() {
    let (lab, git) = (Lab::with(&[("a", "")]), std::env::var("NEW_GIT").unwrap());
    lab.shell(&format!(
        "{git} init -q --ref-format=reftable; {git} add a; {git} commit -qm a; {git} worktree add -q ../linked"
    ));
    for workspace in [".", "../linked"] {
        let outcome = lab.check("true", &["--workspace", workspace]);
        outcome.is("invalid", "bad_input").says("`git refs migrate --ref-format=files`");
    }
    lab.shell(&format!("{git} worktree remove ../linked; {git} refs migrate --ref-format=files"));
    assert_eq!(changed_files(&lab), json!([]));
}

#[test]
fn files_that_come_and_go_meanwhile_stop_nothing() {
    let lab = Lab::changed(&[("a", "")], &[]);
    let (folder, is_over) = (lab.file("scratch"), AtomicBool::new(false));
    let codes = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                fs::create_dir(&folder).unwrap();
                (0..50).for_each(|number| fs::write(folder.join(number.to_string()), "text").unwrap());
                fs::remove_dir_all(&folder).unwrap();
            }
        });
        let codes = [(); 8].map(|()| lab.exits_zero("true").json["reason"].clone());
        is_over.store(true, Ordering::Relaxed);
        codes
    });
    assert!(codes.iter().all(|reason| reason.as_str().unwrap().contains("exited 0")), "{codes:?}");
}

#[test]
fn what_the_agents_tool_keeps_for_itself_is_not_the_work() {
    let own =
        [(".claude/settings.local.json", "{}"), (".claude/worktrees/x/test_a.py", FAILING), (".claude/b.json", "")];
    assert_eq!(changed_files(&Lab::changed(&[("a", "")], &own)), json!([".claude/b.json"]));
    assert_eq!(changed_files(&Lab::changed(&[(own[0].0, "")], &own[..1])), json!([own[0].0]));
}

#[test]
fn private_files_are_read_and_nothing_that_the_command_does_comes_back() {
    let lab = Lab::changed(&[("private", "text")], &[]);
    let listing = "chmod 600 private; find . -printf '%p %m %u %s\\n' | sort";
    let before = lab.shell(listing);
    let outcome = lab.exits_zero("cat private && rm private && mkdir -p shut/in && chmod 0 shut");
    assert_eq!(outcome.is("supported", "exited_zero").printed(), "text");
    assert_eq!(lab.shell(listing), before);
    crate::support::eventually("the container goes", || lab.containers().is_empty());
}

#[test]
#[ignore = "needs root"]
fn another_users_checkout_is_read_and_its_hooks_do_not_run() {
    let lab = Lab::changed(&[("a", "1")], &[("a", "2")]);
    lab.shell(
        "for hook in post-checkout post-index-change reference-transaction fsmonitor-watchman; do
             printf '#!/bin/sh\\ntouch %s/../ran' \"$PWD\" > .git/hooks/$hook; chmod +x .git/hooks/$hook
         done; git config core.fsmonitor .git/hooks/fsmonitor-watchman; chown -R 54321 .",
    );
    assert_eq!(changed_files(&lab), json!(["a"]));
    lab.check("true", &["--exit-code-only", "--candidate", "HEAD"]).exits(0);
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_name_that_is_not_utf8_is_compared_by_its_bytes() {
    let lab = Lab::new();
    lab.shell("echo 1 | tee \"$(printf 'a\\376')\" > \"$(printf 'a\\377')\"");
    lab.commit();
    lab.shell("echo 2 > \"$(printf 'a\\377')\"");
    assert_eq!(changed_files(&lab).as_array().unwrap().len(), 1);
    assert_eq!(lab.exits_zero("cat a*").printed(), "1\n2\n");
}

#[test]
fn ignored_tool_folders_are_never_read() {
    let lab = Lab::changed(&[(".gitignore", ".venv\nnode_modules\ntarget\n")], &[]);
    // Reading any of these files would pass the limit on a tree.
    lab.shell("for folder in .venv node_modules target; do mkdir $folder; truncate -s 3G $folder/a; done");
    assert_eq!(lab.exits_zero("ls -A").is("supported", "exited_zero").printed(), ".gitignore\n");
}

#[test]
fn git_sees_what_the_command_changed_before_it_was_called() {
    let lab =
        Lab::changed(&[("made", "stale"), ("Makefile", "check:\n\techo fresh > made\n\tgit diff --exit-code\n")], &[]);
    lab.exits_zero("make check").is("unsupported", "command_failed");
}

#[test]
fn a_path_dependency_outside_the_workspace_is_not_the_works_fault() {
    let manifest = "[package]\nname = 'a'\n[dependencies]\nb.path = '../b'";
    let lab = Lab::changed(&[("a/Cargo.toml", manifest), ("a/src/lib.rs", "")], &[]);
    lab.run(&["check", "--workspace", "a"]).is("inconclusive", "incomplete_snapshot").says("--working-dir");
}
