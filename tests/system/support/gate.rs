//! A command that lasts until the test lets it end.

use std::process::{Child, Command};

use super::{Daemon, Lab, Outcome, docker, eventually};

pub const GATED: &str = "mkfifo /tmp/gate; id -u; cat /tmp/gate";

pub fn held(lab: &Lab, daemon: &Daemon) -> Child {
    let client = Outcome::start(&mut lab.check_command(GATED, &daemon.with(&["--exit-code-only"])));
    eventually("the command starts", || lab.is_running("cat"));
    client
}

pub fn release(lab: &Lab) {
    eventually("the command starts", || lab.is_running("cat"));
    lab.running("cat").iter().for_each(|id| open_gate(id));
}

pub fn open_gate(container: &str) {
    let uid = docker(&["inspect", "--format", r#"{{index .Config.Labels "reprove.uid"}}"#, container]);
    let open = "until [ -p /tmp/gate ]; do sleep 0.1; done; : > /tmp/gate";
    // The container may be gone before `docker exec` has its answer.
    Command::new("docker").args(["exec", "--user", &uid, container, "sh", "-c", open]).output().unwrap();
}
