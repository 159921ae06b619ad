//! Stored requests: coming back for them, repeating them, and what an outage or a full disk does to them.

use std::process::Command;

use crate::support::{BINARY, Daemon, GATED, Lab, Outcome, Proxy, VERIFY, eventually, release};

const DETACH: [&str; 2] = ["--exit-code-only", "--detach"];

#[test]
fn a_request_is_submitted_listed_collected_and_removed() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    let run = |arguments: &[&str]| lab.run(&daemon.with(arguments));
    lab.check("true", &DETACH).is("invalid", "bad_input").says("needs a daemon");
    let submitted = lab.check(&format!(r"printf 'one\033[2J\n' >&2; {GATED}"), &daemon.with(&DETACH));
    let id = submitted.is("inconclusive", "pending").id();
    run(&["show", id]).is("inconclusive", "pending");
    assert_eq!(run(&["gc", "--older-than", "0"]).json["verifications"], 0);

    release(&lab);
    let waited = run(&["show", "--wait", &id.to_uppercase()]);
    assert_eq!(waited.is("supported", "exited_zero").json, run(&["show"]).json);
    let logs = Outcome::of(&mut lab.command(&daemon.with(&["logs", id, "--only", "stderr"])));
    assert!(
        logs.exits(0).stdout.ends_with("\n| one\\u{1b}[2J\n") && !logs.stdout.contains("stdout"),
        "{}",
        logs.stdout
    );

    let later = lab.check("false", &daemon.with(&["--exit-code-only"]));
    assert_eq!(run(&["list"]).listed("verdict"), ["unsupported", "supported"]);
    assert_eq!(run(&["list", "--before", later.id()]).listed("id"), [id]);
    assert_eq!(run(&["gc"]).json["verifications"], 0);
    assert_eq!(run(&["gc", "--older-than", "0"]).json["verifications"], 2);
    run(&["show", id]).is("invalid", "not_found");
    assert_eq!(
        ["store/uploads", "store/results", "evidence"].map(|name| lab.count_files(&format!("state/{name}"))),
        [0; 3]
    );
}

#[test]
fn cancelling_ends_queued_and_running_work_and_leaves_a_verdict_alone() {
    let lab = Lab::new();
    lab.configure("concurrent_runs = 1");
    let daemon = Daemon::start(&lab);
    let finished = lab.check("true", &daemon.with(&["--exit-code-only"]));
    let [running, queued] = [(); 2].map(|()| lab.check(GATED, &daemon.with(&DETACH)));
    eventually("the command starts", || lab.is_running("cat"));
    for (outcome, code) in [(queued, "cancelled"), (running, "cancelled"), (finished, "exited_zero")] {
        assert_eq!(lab.run(&daemon.with(&["cancel", outcome.id()])).listed("reason_code"), [code]);
    }
    assert_eq!((daemon.settled(), lab.count_files("state/store/uploads")), (lab.containers().len(), 0));
}

#[test]
fn a_key_gives_one_run_and_is_refused_for_other_files() {
    let lab = Lab::with(&[("file", "1")]);
    lab.configure("per_caller.queued = 1");
    let daemon = Daemon::start(&lab);
    let flags = daemon.with(&["--exit-code-only", "--idempotency-key", "job-7"]);
    let mut leaver = Outcome::start(&mut lab.check_command(GATED, &flags));
    eventually("the command starts", || lab.is_running("cat"));
    leaver.kill().and_then(|()| leaver.wait()).unwrap();
    let again = lab.check(GATED, &[&flags[..], &["--detach"]].concat());
    release(&lab);
    assert_eq!(lab.check(GATED, &flags).is("supported", "exited_zero").id(), again.id());
    lab.write("file", "2");
    lab.check(GATED, &flags).is("invalid", "bad_input").says("new key");
    lab.write("file", "1");
    lab.policy("limits.pids = 99");
    daemon.signal(rustix::process::Signal::HUP);
    eventually("it reloads", || lab.read("daemon.log").contains("reloaded"));
    lab.check(GATED, &flags).is("invalid", "bad_input").says("new key");
    assert_eq!(lab.run(&daemon.with(&["list"])).listed("id"), [again.id()]);
}

#[test]
fn a_key_whose_result_is_lost_gives_a_new_run() {
    let lab = Lab::new();
    let ask = |command| lab.check(command, &["--exit-code-only", "--idempotency-key", "job-8"]);
    let mut id = ask("true").id().to_owned();
    for damage in ["rm", "truncate --size 40", "truncate --size -9", "sed -i s/^./x/"] {
        lab.shell(&format!("{damage} ../state/store/results/{id}"));
        ask("true # another").is("invalid", "bad_input").says("new key");
        let again = ask("true").is("supported", "exited_zero").id().to_owned();
        assert!(again != id && again == ask("true").id(), "{damage}");
        id = again;
    }
    lab.shell(&format!("truncate --size 40 ../state/store/results/{id}"));
    lab.run(&["show", &id]).is("invalid", "instrument_fault").says("cut short");
}

#[test]
fn a_request_that_the_daemon_always_dies_on_ends_with_that_reason() {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab, |_| {});
    proxy.stall(Some("/images/"));
    let start = || Daemon::start_with(&lab, |command| command.env("DOCKER_HOST", &proxy.host));
    for death in 0..8 {
        let daemon = start();
        (death == 0).then(|| daemon.detach(&lab.archive("true", 1)));
        eventually("it starts", || lab.read("daemon.log").contains("started"));
    }
    lab.run(&start().with(&["show", "--wait"])).is("inconclusive", "interrupted").says("8 times");
}

#[test]
fn an_engine_that_comes_back_in_time_costs_no_verdict() {
    let lab = Lab::new();
    let host = format!("unix://{}", lab.path("engine.sock").display());
    let start = || Daemon::start_with(&lab, |command| command.env("DOCKER_HOST", &host));
    lab.configure("engine_wait_seconds = 1");
    lab.check("true", &start().with(&["--exit-code-only"])).is("UNSUPPORTED_ENVIRONMENT", "no_engine");

    lab.configure("");
    let daemon = start();
    assert_eq!(daemon.request("GET /v1/readiness", b"").0, 503);
    daemon.detach(&lab.archive("true", 1));
    eventually("it starts", || lab.read("daemon.log").contains("waiting for the engine"));
    let _engine = Proxy::start(&lab, |_| {});
    lab.run(&daemon.with(&["show", "--wait"])).is("supported", "exited_zero");
    assert_eq!(daemon.request("GET /v1/readiness", b"").0, 200);
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_is_a_clear_refusal_and_corrupts_nothing() {
    let lab = Lab::new();
    lab.configure("min_free_mib = 1");
    // The small disk exists for this daemon alone.
    let script = "mkdir state/store; mount -t tmpfs -o size=8m none state/store; exec $0 serve --socket daemon.sock";
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", script, BINARY]).current_dir(lab.path(""));
    let daemon = Daemon::spawn(&lab, command.env("REPROVE_STATE_DIR", "state").env("XDG_CONFIG_HOME", lab.path("")));
    let store = format!("/proc/{}/cwd/state/store", daemon.process.id());
    let check = |command| lab.check(command, &daemon.with(&["--exit-code-only"]));
    let before = check("true");
    assert_eq!(daemon.request(VERIFY, &lab.archive("true", 9 << 20)).0, 507);
    lab.write("big", vec![1; 9 << 20]);
    check("true").is("invalid", "store_full").says("reprove gc");
    lab.shell("rm big");

    let running = Outcome::start(&mut lab.check_command(GATED, &daemon.with(&["--exit-code-only"])));
    eventually("the command starts", || lab.is_running("cat"));
    lab.shell(&format!("! cat /dev/zero > {store}/filler"));
    check("true").is("invalid", "store_full");
    release(&lab);
    Outcome::wait(running).is("invalid", "store_full");
    lab.run(&daemon.with(&["show", before.id()])).is("supported", "exited_zero");

    lab.shell(&format!("rm {store}/filler"));
    check("true").is("supported", "exited_zero");
    eventually("every request has ended", || lab.run(&daemon.with(&["list"])).listed("state") == ["finished"; 3]);
    lab.shell(&format!("cp {store}/store.sqlite* ..; test -z \"$(ls {store}/uploads)\""));
    let copy = rusqlite::Connection::open(lab.path("store.sqlite")).unwrap();
    assert_eq!(copy.query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
}

#[test]
fn embedded_commands_share_a_new_state_folder_and_account_for_one_that_is_killed() {
    let lab = Lab::new();
    let start = |command| Outcome::start(&mut lab.check_command(command, &["--exit-code-only"]));
    let mut killed = start(GATED);
    for other in ["true"; 6].map(start) {
        Outcome::wait(other).is("supported", "exited_zero");
    }
    eventually("the command starts", || lab.is_running("cat"));
    let count = |code| lab.run(&["list"]).listed("reason_code").iter().filter(|each| **each == code).count();
    assert_eq!(["exited_zero", "pending"].map(count), [6, 1]);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_eq!((count("interrupted"), lab.count_files("state/store/uploads")), (1, 0));
}
