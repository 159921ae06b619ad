//! A `reprove serve` that one test started.

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::net::UnixStream,
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Lab, eventually};

pub struct Daemon {
    pub process: Child,
    pub socket: String,
}

impl Daemon {
    pub fn start(lab: &Lab) -> Self {
        Self::start_with(lab, |command| command)
    }

    pub fn start_with(lab: &Lab, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let socket = lab.path("daemon.sock").to_str().unwrap().to_owned();
        let log = File::create(lab.path("daemon.log")).unwrap();
        let process = adjust(lab.command(&["serve", "--socket", &socket]).stderr(log)).spawn().unwrap();
        eventually("the daemon listens", || fs::read_to_string(lab.path("daemon.log")).unwrap().contains("listening"));
        Self { process, socket }
    }

    pub fn flags(&self) -> [&str; 2] {
        ["--socket", &self.socket]
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// A value from the kernel's status file for the process.
    pub fn status(&self, key: &str) -> String {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap().trim().to_owned()
    }

    /// Plain HTTP, as a client in any language would speak it.
    pub fn request(&self, route: &str, body: &[u8]) -> (u16, Value) {
        self.request_claiming(route, body.len() as u64, body)
    }

    pub fn request_claiming(&self, route: &str, length: u64, body: &[u8]) -> (u16, Value) {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        write!(stream, "{route} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n").unwrap();
        stream.write_all(body).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
