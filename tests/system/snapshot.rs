//! What travels to the sandbox, and what counts as a change.

use serde_json::json;

use crate::support::{FAILING, Lab, Outcome, PASSING};

fn forbidding(lab: &Lab, pattern: &str, flags: &[&str]) -> Outcome {
    lab.write_claims(json!({}), &[("forbidden_paths", json!({"forbidden_paths": [pattern]}))]);
    lab.verify_run(flags)
}

fn files_inside(lab: &Lab) -> String {
    lab.exits_zero("find . ! -type d -printf '%P\\n' | LC_ALL=C sort | xargs").printed().trim().to_owned()
}

#[test]
fn every_kind_of_change_counts_whether_committed_staged_or_hidden_from_git() {
    let names = ["same", "edited", "deleted", "renamed", "mode", "assumed", "committed"];
    let lab = Lab::with(&names.map(|name| (name, name)));
    let base = lab.commit();
    lab.shell(
        "git checkout -qb work; echo > committed; git commit -qam work
         echo > edited; rm deleted; git mv renamed moved; chmod +x mode; ln -s same link
         git update-index --assume-unchanged assumed; echo > assumed
         echo excluded >> .git/info/exclude; echo > excluded",
    );
    let changed = json!(["assumed", "committed", "deleted", "edited", "excluded", "link", "mode", "moved", "renamed"]);
    for (flags, source) in [(vec![], "inferred"), (vec!["--base", "main"], "ref"), (vec!["--base", &base], "pinned")] {
        let outcome = forbidding(&lab, "same", &flags);
        let report = &outcome.is("supported", "in_scope").json;
        assert_eq!(
            [&report["changed_files"], &report["base_source"], &report["base_commit"]],
            [&changed, &json!(source), &json!(base)]
        );
    }
    forbidding(&lab, "renamed", &[]).is("unsupported", "out_of_scope").says("renamed");
}

#[test]
fn check_takes_allowed_and_forbidden_paths() {
    let lab = Lab::with(&[("test_it.py", PASSING)]);
    lab.commit();
    lab.write("src/deep/a.py", "");
    let codes = |flags: &[&str]| lab.check("pytest", flags).reason_codes().join(" ");
    assert_eq!(codes(&["--allowed-path", "src/", "--forbidden-path", "test_*"]), "tests_passed in_scope in_scope");
    assert_eq!(
        codes(&["--allowed-path", "./docs/*", "--forbidden-path", "**/a.py"]),
        "tests_passed out_of_scope out_of_scope"
    );
}

#[test]
fn work_that_is_already_in_the_inferred_base_supports_no_scope_claim() {
    let lab = Lab::with(&[("ci/deploy", "")]);
    forbidding(&lab, "ci/", &[]).is("inconclusive", "no_base");
    lab.commit();
    forbidding(&lab, "ci/", &[]).is("inconclusive", "no_base").says("may already be in it");
}

#[test]
fn only_in_tree_rules_ignore_and_never_a_tracked_file() {
    let lab = Lab::with(&[("tracked.log", ""), ("sub/kept", "")]);
    lab.commit();
    lab.write(".gitignore", "\u{feff}*.log\r\n\r\n!wanted.log\r\nbuild/\r\n");
    lab.write("sub/.gitignore", "/local\n");
    lab.shell("mkdir build sub/deep; touch new.log wanted.log build/a sub/local sub/deep/local local staged.log; git add -f staged.log");
    let expected = ".gitignore local staged.log sub/.gitignore sub/deep/local sub/kept tracked.log wanted.log";
    assert_eq!(files_inside(&lab), expected);
}

#[test]
fn a_new_ignore_rule_hides_nothing_from_scope() {
    let lab = Lab::with(&[(".gitignore", "*.log\n")]);
    lab.commit();
    lab.shell(
        "mkdir ci .pytest_cache; echo '*' | tee ci/.gitignore > .pytest_cache/.gitignore; touch ci/deploy old-rule.log",
    );
    let outcome = forbidding(&lab, "ci/deploy", &[]);
    assert_eq!(outcome.is("unsupported", "out_of_scope").json["changed_files"], json!(["ci/.gitignore", "ci/deploy"]));
}

#[test]
fn a_failure_that_needs_an_ignored_file_names_it() {
    let test = "def test_reads():\n    open('rates.csv')\n";
    let lab = Lab::with(&[("test_it.py", test), (".gitignore", "*.csv"), ("rates.csv", "")]);
    lab.check("pytest", &[]).is("unsupported", "tests_failed").says("git ignores rates.csv");
}

#[test]
fn special_files_are_left_out_and_symlinks_are_never_followed() {
    let lab = Lab::with(&[("../outside/secret", "secret"), ("é \n\"", "")]);
    let _socket = std::os::unix::net::UnixListener::bind(lab.file("socket")).unwrap();
    lab.shell("mkfifo pipe; ln -s \"$PWD/../outside\" folder; ln -s ../outside/secret file; ln -s a//b/./ odd; touch \"$(printf '\\377')\"");
    let script =
        "test ! -e pipe -a ! -e socket -a ! -e file -a ! -e folder -a -L folder && ls -b | wc -l && readlink file odd";
    assert_eq!(lab.exits_zero(script).is("supported", "exited_zero").printed(), "5\n../outside/secret\na//b/./\n");
}

#[test]
fn large_and_deep_files_arrive_whole() {
    let lab = Lab::new();
    let name = format!("{}file", "folder-with-a-long-name/".repeat(20));
    lab.write(&name, (0..1_000_003_u32).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    let digest = format!("sha256sum {name}");
    assert_eq!(lab.exits_zero(&digest).printed().trim(), lab.shell(&digest));
}

#[test]
fn reading_a_repository_runs_nothing_from_it() {
    let lab = Lab::with(&[("a", "1"), (".gitattributes", "* filter=f diff=f")]);
    lab.commit();
    lab.shell(
        "for key in core.fsmonitor filter.f.clean filter.f.smudge diff.f.textconv; do
             git config $key \"touch $PWD/../ran; cat\"
         done; echo 2 > a",
    );
    forbidding(&lab, "b", &[]).is("supported", "in_scope");
    assert!(!lab.path("ran").exists());
    lab.shell("git status </dev/null");
    assert!(lab.path("ran").exists(), "git itself does run it");
}

#[test]
fn a_base_cannot_be_rewritten_under_its_id() {
    let lab = Lab::with(&[("guarded", "before")]);
    let base = lab.commit();
    lab.write("guarded", "after");
    let work = lab.commit();
    lab.shell(&format!("git replace {base} {work}; git update-ref refs/heads/{base} {work}"));
    forbidding(&lab, "guarded", &["--base", &base]).is("unsupported", "out_of_scope");

    let object = |id: &str| format!(".git/objects/{}/{}", &id[..2], &id[2..]);
    lab.shell(&format!("cp -f {} {}", object(&work), object(&base)));
    forbidding(&lab, "guarded", &["--base", &base]).is("invalid", "bad_input").says("does not match its id");
}

#[test]
fn linked_work_trees_packed_objects_and_subfolders_find_their_base() {
    let lab = Lab::with(&[("app/a", "1"), ("other", "1"), (".gitignore", "/app/*.log\n")]);
    let base = lab.commit();
    lab.shell("git gc -q; git worktree add -qb work ../linked; cd ../linked; echo 2 | tee app/a app/a.log other");
    let outcome = forbidding(&lab, "b", &["--workspace", "../linked/app"]);
    let report = &outcome.is("supported", "in_scope").json;
    assert_eq!([&report["base_commit"], &report["changed_files"]], [&json!(base), &json!(["a"])]);
    assert!(report["not_proven"].to_string().contains("outside app/"));
    forbidding(&lab, "app/a", &["--workspace", "../linked/app"]).is("unsupported", "out_of_scope");
}

#[test]
fn a_failing_test_in_a_submodule_is_never_lost() {
    let lab = Lab::with(&[("test_it.py", PASSING), ("../inner/test_inner.py", FAILING)]);
    lab.shell(
        "(cd ../inner; git init -q; git add -A; git commit -qm inner)
         git init -qb main; git -c protocol.file.allow=always submodule -q add ../inner inner",
    );
    lab.commit();
    let initialised = lab.check("pytest", &[]);
    assert_eq!(initialised.is("unsupported", "tests_failed").json["changed_files"], json!([]));
    lab.write("inner/new", "");
    assert_eq!(lab.check("pytest", &[]).is("unsupported", "tests_failed").json["changed_files"], json!(["inner/new"]));
    lab.shell("git submodule -q deinit -f inner");
    lab.check("pytest", &[]).is("inconclusive", "incomplete_snapshot").says("submodule inner");
    lab.write("test_it.py", "def test_it(): open('inner/test_inner.py')");
    lab.check("pytest", &[]).is("inconclusive", "incomplete_snapshot").says("submodule inner");
}

#[test]
fn a_run_file_cannot_narrow_the_repository_to_an_untouched_part() {
    let lab = Lab::with(&[("docs/a", ""), ("ci/a", "")]);
    let base = lab.commit();
    lab.write("ci/a", "changed");
    forbidding(&lab, "ci/", &["--base", &base]).is("unsupported", "out_of_scope");
    lab.shell("sed -i 's|\"work\"|\"work/docs\"|' ../run.json");
    lab.verify_run(&["--base", &base]).is("invalid", "bad_input").says("only a part of this repository");
}

#[test]
fn a_repository_whose_files_never_end_is_refused() {
    let lab = Lab::new();
    lab.commit();
    lab.shell("rm .git/index; mkfifo .git/index");
    forbidding(&lab, "a", &[]).is("invalid", "bad_input").says(".git/index is not a plain file");
}
