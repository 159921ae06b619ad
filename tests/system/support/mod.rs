//! What the system tests share.

pub mod bundle;
pub mod cluster;
mod daemon;
mod gate;
mod lab;
mod node_image;
mod outcome;
mod proxy;
mod user;

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

pub use daemon::{Daemon, VERIFY};
pub use gate::{GATED, held, open_gate, release};
pub use lab::{BINARY, Lab};
pub use node_image::NodeImage;
pub use outcome::Outcome;
pub use proxy::Proxy;
pub use user::User;

pub const PASSING: &str = "def test_passes():\n    assert 1 + 1 == 2\n";
pub const FAILING: &str = "def test_fails():\n    assert 1 + 1 == 3\n";

/// Runs a helper program that must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[track_caller]
pub fn docker(arguments: &[&str]) -> String {
    output_of(Command::new("docker").args(arguments))
}

/// The deadline only turns a hang into a failure. It measures nothing.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(45);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        thread::sleep(Duration::from_millis(30));
    }
}
