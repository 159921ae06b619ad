//! Another Unix user, with no right to the engine, calling a lab's daemon. It takes root to be one.

use std::{ffi::OsStr, process::Command};

use serde_json::Value;

use super::{BINARY, Lab, Outcome, output_of};

pub struct User<'a> {
    lab: &'a Lab,
    pub uid: u32,
    group: u32,
}

impl<'a> User<'a> {
    /// `group` is a supplementary one.
    pub fn new(lab: &'a Lab, uid: u32, group: u32) -> Self {
        lab.shell(&format!("cp -n {BINARY} ../binary || true; install -d -o {uid} ../home-{uid}; chmod 755 .."));
        let user = Self { lab, uid, group };
        assert!(!user.command("test").args(["-w", "/var/run/docker.sock"]).status().unwrap().success());
        user
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let Self { lab, uid, group } = self;
        let mut command = Command::new("setpriv");
        command.args([format!("--reuid={uid}"), format!("--regid={uid}"), format!("--groups={group}")]).arg(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", lab.path(&format!("home-{uid}")));
        command.env("REPROVE_SOCKET", lab.path("daemon.sock")).current_dir(lab.path("work"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(self.lab.path("binary")).args(arguments).arg("--json"))
    }

    pub fn request(&self, method: &str, path: &str) -> (u16, Value) {
        let mut curl = self.command("curl");
        curl.args(["--silent", "--write-out", "\n%{http_code}", "--request", method, "--unix-socket"]);
        let printed = output_of(curl.arg(self.lab.path("daemon.sock")).arg(format!("http://reprove{path}")));
        let (body, status) = printed.rsplit_once('\n').unwrap();
        (status.parse().unwrap(), serde_json::from_str(body).unwrap_or(body.into()))
    }
}
