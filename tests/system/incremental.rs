//! Only what changed is read and sent, and what runs is still exactly the workspace.

use std::{thread::sleep, time::Duration};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Daemon, GATED, Lab, User, VERIFY, eventually, release};

const DETACH: [&str; 2] = ["--exit-code-only", "--detach"];

fn lacking(daemon: &Daemon, contents: &[&str]) -> Value {
    let digests: Vec<u8> = contents.iter().flat_map(Sha256::digest).collect();
    daemon.request("POST /v1/contents/lacking", &digests).1["lacking"].clone()
}

/// An upload whose one file is only named.
fn naming(lab: &Lab, command: &str, content: &str) -> Vec<u8> {
    let list = format!("candidate 644 {} named\0", hex::encode(Sha256::digest(content)));
    lab.archive_with(command, "kept", list.into_bytes())
}

#[test]
fn an_edit_that_keeps_the_size_and_the_modification_time_is_seen() {
    let lab = Lab::changed(&[("tracked", "old"), ("same", "same")], &[("untracked", "old")]);
    let daemon = Daemon::start(&lab);
    let printed = || lab.check("cat *", &daemon.with(&["--exit-code-only"])).exits(0).printed().to_owned();
    // A newer file's hash is not remembered.
    sleep(Duration::from_millis(3100));
    assert_eq!(printed(), "sameoldold");
    lab.shell("ls ../state/hashes/*.files");
    lab.shell("for file in *tracked; do touch -r $file ../time; printf new 1<> $file; touch -r ../time $file; done");
    assert_eq!(printed(), "samenewnew");
    lab.shell("for file in ../state/hashes/*; do truncate -s -9 $file; done");
    assert_eq!(printed(), "samenewnew");
}

#[test]
fn a_later_upload_holds_only_the_change_and_runs_whole_after_a_crash_and_a_gc() {
    let lab = Lab::changed(&[("large", &"x".repeat(1 << 20)), ("small", "1")], &[]);
    let daemon = Daemon::start(&lab);
    lab.check("true", &daemon.with(&["--exit-code-only"])).exits(0);
    lab.write("small", "2");
    let later = lab.check(&format!("cat small; wc -c < large; {GATED}"), &daemon.with(&DETACH));
    assert_eq!(lab.shell("find ../state/store/uploads -size +20k ! -name '*.shelf'"), "");

    eventually("the command starts", || lab.is_running("cat"));
    lab.run(&daemon.with(&["gc", "--older-than", "0"])).exits(0);
    assert_eq!(lacking(&daemon, &["1"]), json!([0]));
    drop(daemon);
    eventually("the container goes", || lab.containers().is_empty());
    let restarted = Daemon::start(&lab);
    release(&lab);
    let shown = lab.run(&restarted.with(&["show", later.id(), "--wait"]));
    assert!(shown.is("supported", "exited_zero").printed().starts_with("21048576\n"));
    assert_eq!(lab.count_files("state/store/uploads"), 0);
}

#[test]
fn kept_content_that_is_damaged_never_runs_and_is_sent_again() {
    let lab = Lab::with(&[("file", "content as sent")]);
    let daemon = Daemon::start(&lab);
    let check = || lab.check("cat file", &daemon.with(&["--exit-code-only"]));
    check().exits(0);
    assert_eq!(lacking(&daemon, &["content as sent"]), json!([]));
    lab.shell("cd ../state/store/kept/*; sed 's/as sent/damaged/' shelf > copy; cat copy 1<> shelf; rm copy");
    check().is("invalid", "instrument_fault").says("is damaged");
    assert_eq!(check().exits(0).printed(), "content as sent");
}

#[test]
#[ignore = "needs root"]
fn one_callers_contents_are_unknown_to_another() {
    let lab = Lab::with(&[("file", "private")]);
    lab.configure("socket_mode = 0o666");
    let daemon = Daemon::start(&lab);
    User::new(&lab, 54_301, 54_301).run(&["check", "--exit-code-only", "--command", "true"]).exits(0);
    eventually("it is kept", || lab.shell("grep -rls private ../state/store/kept || true").contains("54301"));
    assert_eq!(lacking(&daemon, &["private"]), json!([0]));
    let (status, refusal) = daemon.request(VERIFY, &naming(&lab, "true", "private"));
    assert_eq!((status, &refusal["reason_code"]), (409, &json!("content_missing")));

    lab.check("true", &daemon.with(&["--exit-code-only"])).exits(0);
    assert_eq!(lacking(&daemon, &["other", "private"]), json!([0]));
    assert_eq!(daemon.request(VERIFY, &naming(&lab, "grep private named", "private")).1["verdict"], "supported");
}

#[test]
fn held_out_tests_are_never_kept_and_nothing_is_if_the_operator_says_so() {
    let lab = Lab::with(&[("test_it.py", "def test_it(): pass"), ("../hidden/test_more.py", "def test_more(): pass")]);
    for (setting, expected) in [("", json!([1])), ("per_caller.kept_mib = 0", json!([0, 1]))] {
        lab.configure(setting);
        let daemon = Daemon::start(&lab);
        lab.check("pytest", &daemon.with(&["--hidden-tests", "../hidden"])).exits(0);
        assert_eq!(lacking(&daemon, &["def test_it(): pass", "def test_more(): pass"]), expected);
    }
}

#[test]
fn a_question_that_is_not_whole_digests_or_is_too_long_is_refused() {
    let lab = Lab::without_image();
    let daemon = Daemon::start(&lab);
    let status = |length| daemon.request("POST /v1/contents/lacking", &vec![0; length]).0;
    assert_eq!([31, 32 * 8192, 32 * 8193].map(status), [400, 200, 413]);
}
