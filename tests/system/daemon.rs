//! `reprove serve`: concurrency, stopping and crashing.

use rustix::process::Signal;

use crate::support::{Daemon, GATED, Lab, Outcome, Proxy, eventually, held, release};

#[test]
fn requests_run_side_by_side_under_different_uids() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    let first = held(&lab, &daemon);
    let second = lab.check("id -u", &[&daemon.flags()[..], &["--exit-code-only"]].concat());
    assert_eq!(second.is("supported", "exited_zero").json["mode"], "daemon");
    release(&lab);
    assert_ne!(Outcome::wait(first).is("supported", "exited_zero").printed(), second.printed());
    assert!(lab.read("daemon.log").contains("verdict=supported"));
}

#[test]
fn the_daemon_holds_no_capability() {
    let lab = Lab::without_image();
    let daemon = Daemon::start(&lab);
    assert_eq!(["CapEff", "CapPrm"].map(|set| daemon.status(set)), ["0000000000000000"; 2]);
    assert_eq!(daemon.status("NoNewPrivs"), "1");
}

#[test]
fn stopping_lets_running_work_finish() {
    let lab = Lab::new();
    let mut daemon = Daemon::start(&lab);
    let client = held(&lab, &daemon);
    daemon.signal(Signal::TERM);
    eventually("the socket goes", || !lab.path("daemon.sock").exists());
    release(&lab);
    Outcome::wait(client).is("supported", "exited_zero");
    assert!(daemon.process.wait().unwrap().success());
}

#[test]
fn work_that_outlasts_the_grace_period_or_has_not_started_is_left_for_the_next_start() {
    let lab = Lab::new();
    lab.configure("shutdown_grace_seconds = 0\nconcurrent_runs = 1");
    let mut daemon = Daemon::start(&lab);
    let client = held(&lab, &daemon);
    let queued = lab.check("true", &daemon.with(&["--exit-code-only", "--detach"]));
    daemon.signal(Signal::INT);
    assert!(daemon.process.wait().unwrap().success());
    assert_eq!(lab.containers(), [""; 0]);
    assert_eq!(lab.run(&["list"]).listed("state"), ["queued"; 2]);

    let restarted = Daemon::start(&lab);
    release(&lab);
    Outcome::wait(client).is("supported", "exited_zero");
    lab.run(&restarted.with(&["show", queued.id(), "--wait"])).is("supported", "exited_zero");
}

#[test]
fn a_caller_that_leaves_stops_its_run() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    let mut client = held(&lab, &daemon);
    client.kill().and_then(|()| client.wait()).unwrap();
    lab.run(&daemon.with(&["show", "--wait"])).is("inconclusive", "cancelled");
    assert_eq!(lab.containers(), [""; 0]);
}

#[test]
fn a_killed_daemon_leaves_nothing_running_and_its_restart_finishes_the_work_and_spares_a_neighbour() {
    let [lab, neighbour] = [Lab::new(), Lab::new()];
    let [daemon, other] = [Daemon::start(&lab), Daemon::start(&neighbour)];
    let [client, bystander] = [held(&lab, &daemon), held(&neighbour, &other)];
    drop(daemon);
    eventually("the container goes", || lab.containers().is_empty());

    let restarted = Daemon::start(&lab);
    release(&lab);
    Outcome::wait(client).is("supported", "exited_zero");
    assert_eq!(lab.run(&restarted.with(&["list"])).json["verifications"][0]["starts"], 2);
    release(&neighbour);
    Outcome::wait(bystander).is("supported", "exited_zero");
}

#[test]
fn a_container_that_was_created_and_never_started_is_removed_on_restart() {
    // With no record of the runtime layer, the first container is the one that makes it.
    for (has_layer, stalled) in [(true, "/start"), (false, "/archive")] {
        let lab = Lab::new();
        lab.shell(if has_layer { "true" } else { "rm -r ../state/layers" });
        let proxy = Proxy::start(&lab, |_| {});
        proxy.stall(Some(stalled));
        let daemon = Daemon::start_with(&lab, |command| command.env("DOCKER_HOST", &proxy.host));
        lab.check(GATED, &daemon.with(&["--detach"])).is("inconclusive", "pending");
        eventually("a container is created", || !lab.containers().is_empty());
        drop(daemon);
        assert_eq!(lab.containers().len(), 1);
        lab.shell("rm ../state/store/uploads/*");
        let restarted = Daemon::start(&lab);
        eventually("the container goes", || lab.containers().is_empty());
        lab.run(&restarted.with(&["show", "--wait"])).is("inconclusive", "interrupted").says("cannot be read");
    }
}

#[test]
fn a_live_socket_and_a_plain_file_are_never_replaced() {
    let lab = Lab::without_image();
    let daemon = Daemon::start(&lab);
    lab.run(&[&["serve"], &daemon.flags()[..]].concat()).is("invalid", "bad_configuration").says("already answering");
    lab.write("file", "precious");
    lab.run(&["serve", "--socket", "file"]).is("invalid", "bad_configuration");
    assert_eq!(lab.shell("cat file"), "precious");
}
