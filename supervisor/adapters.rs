//! Sets out what the test runners' adapters need, and fetches result files for runners that have none.

use std::{
    env,
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use crate::{
    channel::Channel,
    protocol::{CHUNK, CONTROL, Job, RECORD_PIPE, Reply, SHIM, SHIM_FOLDER, SHIMMED},
    sys,
};

pub fn prepare(job: &Job) -> io::Result<()> {
    for (name, text) in &job.orders {
        fs::write(Path::new(CONTROL).join(name), text)?;
    }
    // Tests look for a tool to decide whether to skip, so one that the image lacks gets no link.
    fs::create_dir(SHIM_FOLDER)?;
    let path = job.environment.iter().find(|(name, _)| name == "PATH").map_or("", |(_, value)| value);
    for tool in SHIMMED.iter().filter(|tool| env::split_paths(path).any(|folder| folder.join(tool).is_file())) {
        symlink(SHIM, Path::new(SHIM_FOLDER).join(tool))?;
    }
    Ok(())
}

/// Before the probe, which has to find it unreadable.
pub fn make_records() -> io::Result<()> {
    sys::make_fifo(RECORD_PIPE)
}

/// The command can write to this pipe but not read it, so a reported failure cannot be taken back.
pub fn open_records() -> io::Result<File> {
    // For each run, since in a Pod a plan's last step may have changed it.
    fs::set_permissions(RECORD_PIPE, Permissions::from_mode(0o622))?;
    // Holding a write end too keeps the pipe open between test runners.
    File::options().read(true).write(true).open(RECORD_PIPE)
}

/// Every other process has ended, so a file cannot turn into something else once it has been looked at.
pub fn collect(job: &Job, uid: u32, channel: &mut Channel) -> io::Result<()> {
    if job.collect.is_empty() {
        return Ok(());
    }
    sys::create_files_as(uid);
    let is_xml = |path: &PathBuf| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("xml"));
    let files = match fs::read_dir(&job.collect) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).filter(is_xml).collect(),
        Err(_) => vec![PathBuf::from(&job.collect)],
    };
    let mut room = job.collect_limit;
    for path in files.iter().filter(|path| path.is_file()) {
        // A file that is cut short, or cannot be read, is then no whole document, and the daemon says so.
        let (file, before) = (File::open(path), room);
        loop {
            let mut part = Vec::new();
            let _ = file.as_ref().map(|file| file.take(room.min(CHUNK as u64)).read_to_end(&mut part));
            room -= part.len() as u64;
            let is_the_end = part.is_empty();
            channel.send(&Reply::Collected(part))?;
            if is_the_end {
                break;
            }
        }
        if room == before {
            break;
        }
    }
    Ok(())
}
