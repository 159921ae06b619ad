//! The one way to start a process, so that the probe sees exactly what the command will.

use std::{
    process::{Command, Stdio},
    sync::OnceLock,
};

use crate::{pod, sys};

static OPEN_FILES: OnceLock<u64> = OnceLock::new();

/// For each process that is started from now on.
pub fn allow_open_files(most: u64) {
    OPEN_FILES.get_or_init(|| most);
}

pub fn command_as(uid: u32, program: &str) -> Command {
    command_writing_to(None, uid, program)
}

/// The folder's own mode must let it, too.
pub fn command_writing_to(folder: Option<&'static str>, uid: u32, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    sys::set_apart(&mut command, move || {
        if let Some(most) = OPEN_FILES.get() {
            sys::limit_open_files(*most)?;
        }
        match pod::limits() {
            Some(limits) => pod::confine(limits, folder),
            None => sys::become_user(uid),
        }
    });
    command
}
