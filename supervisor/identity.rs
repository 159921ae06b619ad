//! The one way to start a process, so that the probe sees exactly what the command will.

use std::process::{Command, Stdio};

use crate::sys;

pub fn command_as(uid: u32, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    sys::drop_to(&mut command, uid);
    command
}
