//! What a command finds inside. With `limits`, this is the contract that both back ends keep.

use std::{io::ErrorKind, net::TcpListener};

use crate::support::{Lab, Outcome};

#[test]
fn a_listener_outside_is_out_of_reach_and_the_report_says_why() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let test = format!("import socket\ndef test_calls():\n    socket.create_connection(('127.0.0.1', {port}))\n");
    Lab::with(&[("test_it.py", &test)]).check("pytest", &[]).is("inconclusive", "network_denied");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn ordinary_tests_find_an_ordinary_system() {
    let lab = Lab::with(&[("test_it.py", include_str!("ordinary_system.py"))]);
    lab.check("pytest", &[]).is("supported", "tests_passed").says("8 passed");
}

#[test]
fn the_command_cannot_reach_the_supervisor_or_write_outside_its_scratch_folders() {
    let attempts = [
        "echo > /proc/1/fd/1",
        "cat /proc/1/environ",
        "prlimit --pid 1 --nofile=0",
        "chrt --idle --pid 0 1",
        "taskset --pid 1 1 > /dev/null",
        "renice 5 --pid 1",
        "touch /etc/a",
        "touch /reprove/python/a",
        "touch /run/reprove/a",
        "touch /run/reprove/bytecode/a",
        "rm /run/reprove/bin/git",
        "echo > /run/reprove/plant",
        "echo > /dev/termination-log",
        "head -c0 /run/reprove/records",
        "exec 3> /run/reprove/records; head -c0 /proc/self/fd/3",
        "unshare --user true",
    ];
    let script: String = attempts.iter().map(|attempt| format!("({attempt}) && echo '{attempt}';")).collect();
    assert_eq!(Lab::new().exits_zero(&(script + "echo end")).is("supported", "exited_zero").printed(), "end\n");
}

#[test]
fn no_signal_disturbs_the_supervisor() {
    Lab::new().exits_zero("for n in $(seq 31); do kill -$n 1; sleep 0.01; done; exit 7").says("exited 7");
}

#[test]
fn output_can_be_opened_by_name_and_a_command_that_reads_it_back_is_still_timed() {
    let lab = Lab::new();
    assert_eq!(lab.exits_zero("echo a > /dev/stdout && nice -n 5 echo b > /dev/stderr").exits(0).printed(), "a\n");
    let thief = "cat /proc/$$/fd/1 > /dev/null & while :; do echo; sleep 0.001; done";
    lab.check(thief, &["--exit-code-only", "--timeout", "2"]).is("inconclusive", "timed_out");
}

#[test]
fn git_finds_a_repository() {
    Lab::with(&[("file", "")]).exits_zero("git ls-files --error-unmatch file").is("supported", "exited_zero");
}

#[test]
fn only_the_policys_environment_enters() {
    let lab = Lab::new();
    lab.policy("[environment]\nFROM_POLICY = 'yes'");
    let outcome = Outcome::of(lab.check_command("env", &["--exit-code-only"]).env("FROM_HOST", "secret"));
    assert!(outcome.printed().contains("FROM_POLICY=yes") && !outcome.printed().contains("FROM_HOST"));
}

#[test]
fn nothing_carries_over_between_runs_or_back_to_the_workspace() {
    let lab = Lab::with(&[("private", "1")]);
    lab.shell("chmod 600 private");
    let before = lab.shell("ls -lAR --full-time; cat private");
    lab.exits_zero("echo 2 >> private && touch /tmp/m ~/m m && mkdir -m 000 locked").is("supported", "exited_zero");
    lab.exits_zero("test ! -e /tmp/m -a ! -e ~/m -a ! -e m").is("supported", "exited_zero");
    assert_eq!(lab.shell("ls -lAR --full-time; cat private"), before);
}

#[test]
fn a_background_process_does_not_hold_the_verdict_up() {
    Lab::new().check("sleep 1000 & true", &["--exit-code-only", "--timeout", "60"]).is("supported", "exited_zero");
}
