//! The one way to start a process, so that the probe sees exactly what the command will.

use std::process::{Command, Stdio};

use crate::{pod, sys};

pub fn command_as(uid: u32, program: &str) -> Command {
    command_writing_to(None, uid, program)
}

/// The folder's own mode must let it, too.
pub fn command_writing_to(folder: Option<&'static str>, uid: u32, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    sys::set_apart(&mut command, move || match pod::limits() {
        Some(limits) => pod::confine(limits, folder),
        None => sys::become_user(uid),
    });
    command
}
