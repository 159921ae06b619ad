//! Starts the contract's services and runs its set-up commands, before the command itself.

use std::{
    fs::File,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{
    json::quoted,
    orders,
    records::{Failure, Session},
    tool,
};

const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub fn run() -> io::Result<Option<u8>> {
    // Open from the start, so that tests which a set-up command runs are not taken for the command's.
    let _session = Session::join(String::new())?;
    let services = orders::list("services");
    let mut started = Vec::new();
    for [name, command, ready] in services.as_chunks().0 {
        let log = log_file(started.len());
        // In a group of its own, so that a test which signals its own group leaves the service alone.
        started.push((name, shell(command, &log)?.process_group(0).spawn()?, ready, log));
    }
    for (name, mut server, ready, log) in started {
        if let Some(problem) = wait_for(&mut server, ready)? {
            let cause = format!("{{\"kind\":\"service\",\"name\":{}}}", quoted(name));
            return fail(problem, &log, &cause).map(|()| Some(1));
        }
    }
    for command in orders::list("setup") {
        let log = log_file(services.len());
        if !shell(&command, &log)?.status()?.success() {
            let cause = format!("{{\"kind\":\"set_up\",\"command\":{}}}", quoted(&command));
            fail(format!("The set-up command `{command}` failed."), &log, &cause)?;
            // A tree that is only surveyed still shows which tests it has.
            return Ok(Some(u8::from(!orders::survey())));
        }
    }
    Ok(Some(0))
}

fn log_file(number: usize) -> PathBuf {
    format!("/var/tmp/.prepare-{number}.log").into()
}

/// A file, since a pipe would be waited on for as long as anything that the command left running.
fn shell(command: &str, log: &Path) -> io::Result<Command> {
    let (log, mut shell) = (File::create(log)?, Command::new("/bin/sh"));
    shell.args(["-c", "--", command]).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    Ok(shell)
}

/// Why the service cannot be used, if it cannot.
fn wait_for(server: &mut Child, ready: &str) -> io::Result<Option<String>> {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(10));
    let mut probe = shell(ready, Path::new("/dev/null"))?.spawn()?;
    while Instant::now() < deadline {
        // One that exits 0 may have left a daemon behind.
        if let Some(status) = server.try_wait()?.filter(|status| !status.success()) {
            return Ok(Some(format!("it exited {}", tool::code_of(status))));
        }
        match probe.try_wait()? {
            Some(status) if status.success() => return Ok(None),
            Some(_) => {
                thread::sleep(pause);
                pause = LONGEST_PAUSE.min(pause + pause / 4);
                probe = shell(ready, Path::new("/dev/null"))?.spawn()?;
            }
            None => thread::sleep(Duration::from_millis(2)),
        }
    }
    Ok(Some(format!("it was not ready within {} s", PATIENCE.as_secs())))
}

fn fail(message: String, log: &Path, cause: &str) -> io::Result<()> {
    let failure = Failure { detail: tool::text_of(log), message, ..Failure::default() };
    eprintln!("{}\n{}", failure.detail, failure.message);
    let session = Session::start("install")?;
    session.result_with("build", "load_failed", &failure, &format!(",\"cause\":{cause}"))?;
    session.finish(true)
}
