//! Starts the image's runner once while the sandbox waits, so that the command finds its files read and its adapters
//! compiled. Anything else that this leaves behind ends the sandbox.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    process::Stdio,
    time::{Duration, Instant},
};

use crate::{
    cgroup,
    channel::Channel,
    identity::command_writing_to,
    protocol::{BYTECODE, SCRATCH},
    sys,
};

const LONGEST: Duration = Duration::from_secs(5);
const LOOK_EVERY_MS: i32 = 10;

pub fn run(command: &str, environment: Vec<(String, String)>, uid: u32, channel: &Channel) -> io::Result<()> {
    fs::set_permissions(BYTECODE, Permissions::from_mode(0o777))?;
    let mut shell = command_writing_to(Some(BYTECODE), uid, "/bin/sh");
    shell.args(["-c", command]).current_dir("/").envs(environment).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, started) = (shell.spawn()?, Instant::now());
    while child.try_wait()?.is_none() && started.elapsed() < LONGEST && !channel.is_called(LOOK_EVERY_MS)? {}
    sys::kill_all();
    while sys::reap(true).is_some() {}
    seal_bytecode()?;

    // The command would be blamed for any of these.
    let has_files = |folder: &&str| fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_some());
    if cgroup::oom_kills()? + cgroup::forks_refused()? > 0 || SCRATCH.iter().any(has_files) {
        return Err(io::Error::other("warming up hit a limit, or left a file"));
    }
    Ok(())
}

/// Each file becomes the supervisor's, so that the command cannot change its adapters.
fn seal_bytecode() -> io::Result<()> {
    fs::set_permissions(BYTECODE, Permissions::from_mode(0o755))?;
    for entry in fs::read_dir(BYTECODE)?.collect::<io::Result<Vec<_>>>()? {
        let content = entry.file_type()?.is_file().then(|| fs::read(entry.path())).transpose()?;
        fs::remove_file(entry.path())?;
        content.map_or(Ok(()), |content| fs::write(entry.path(), content))?;
    }
    Ok(())
}
