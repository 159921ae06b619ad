//! `reprove serve`: callers, concurrency, stopping and crashing.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Command},
};

use rustix::process::Signal;

use crate::support::{BINARY, Daemon, Lab, Outcome, Proxy, docker, eventually};

/// Starts a claim that lasts until `release`.
fn held(lab: &Lab, daemon: &Daemon) -> Child {
    let flags = [&daemon.flags()[..], &["--exit-code-only"]].concat();
    let client = Outcome::start(&mut lab.check_command("mkfifo /tmp/gate; id -u; cat /tmp/gate", &flags));
    eventually("the command starts", || lab.is_running("cat"));
    client
}

fn release(lab: &Lab) {
    for id in lab.containers() {
        let uid = docker(&["inspect", "--format", r#"{{index .Config.Labels "reprove.uid"}}"#, &id]);
        // The container may be gone before `docker exec` has its answer.
        Command::new("docker").args(["exec", "--user", &uid, &id, "sh", "-c", ": > /tmp/gate"]).output().unwrap();
    }
}

#[test]
fn requests_run_side_by_side_under_different_uids() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    let first = held(&lab, &daemon);
    let second = lab.check("id -u", &[&daemon.flags()[..], &["--exit-code-only"]].concat());
    assert_eq!(second.is("supported", "exited_zero").json["mode"], "daemon");
    release(&lab);
    assert_ne!(Outcome::wait(first).is("supported", "exited_zero").printed(), second.printed());
    assert!(fs::read_to_string(lab.path("daemon.log")).unwrap().contains("verdict=supported"));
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
fn work_that_outlasts_the_grace_period_is_interrupted_and_removed() {
    let lab = Lab::new();
    lab.configure("shutdown_grace_seconds = 0");
    let mut daemon = Daemon::start(&lab);
    let client = held(&lab, &daemon);
    daemon.signal(Signal::INT);
    Outcome::wait(client).is("inconclusive", "interrupted");
    assert!(daemon.process.wait().unwrap().success());
    assert_eq!(lab.containers(), [""; 0]);
}

#[test]
fn a_caller_that_leaves_stops_its_run() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    let mut client = held(&lab, &daemon);
    client.kill().and_then(|()| client.wait()).unwrap();
    eventually("the container goes", || lab.containers().is_empty());
}

#[test]
fn a_killed_daemon_leaves_nothing_running_and_its_restart_spares_a_neighbour() {
    let [lab, neighbour] = [Lab::new(), Lab::new()];
    let [daemon, other] = [Daemon::start(&lab), Daemon::start(&neighbour)];
    let [client, bystander] = [held(&lab, &daemon), held(&neighbour, &other)];
    drop(daemon);
    Outcome::wait(client).is("invalid", "instrument_fault");
    eventually("the container goes", || lab.containers().is_empty());

    let restarted = Daemon::start(&lab);
    lab.run(&[&["doctor"], &restarted.flags()[..]].concat()).exits(0);
    release(&neighbour);
    Outcome::wait(bystander).is("supported", "exited_zero");
}

#[test]
fn a_container_that_was_created_and_never_started_is_removed_on_restart() {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab, |_| {});
    proxy.stall(Some("/attach"));
    let daemon = Daemon::start_with(&lab, |command| command.env("DOCKER_HOST", &proxy.host));
    proxy.stall(Some("/start"));
    let client = Outcome::start(&mut lab.check_command("true", &daemon.flags()));
    eventually("a container is created", || !lab.containers().is_empty());
    drop(daemon);
    Outcome::wait(client).is("invalid", "instrument_fault");
    assert_eq!(lab.containers().len(), 1);
    let _restarted = Daemon::start(&lab);
    eventually("the container goes", || lab.containers().is_empty());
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

#[test]
#[ignore = "needs root"]
fn a_stranger_with_no_right_to_the_engine_gets_a_verdict_and_cannot_pin() {
    const STRANGER: u32 = 635_438_412;
    let lab = Lab::with(&[("private", "")]);
    lab.configure("socket_mode = 0o666");
    let daemon = Daemon::start(&lab);
    lab.shell(&format!(
        "cp {BINARY} ../binary; mkdir ../home; chmod 755 ..; chmod 600 private; chown -R {STRANGER} . ../home"
    ));
    let as_stranger = |arguments: &[&str]| {
        let mut command = Command::new(lab.path("binary"));
        command.args(arguments).args(daemon.flags()).arg("--json").current_dir(lab.path("work"));
        Outcome::of(command.env_clear().env("HOME", lab.path("home")).uid(STRANGER).gid(STRANGER))
    };
    let check = ["check", "--exit-code-only", "--command", "cat private"];
    assert_eq!(as_stranger(&check).is("supported", "exited_zero").report()["caller_uid"], STRANGER);
    as_stranger(&["image", "pin", "mine", &lab.stock_image()]).is("invalid", "not_permitted");
    as_stranger(&["image", "build", "python"]).is("invalid", "not_permitted");

    // The daemon could read this file. The caller cannot, so it must not be read for them.
    lab.shell("chown 0 private");
    as_stranger(&check).is("invalid", "bad_input").says("Cannot read private");
}
