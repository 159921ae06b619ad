//! What a supervisor does for itself in a Pod, where it is not root and the command has its uid.

use std::{fs, io, path::Path, sync::OnceLock};

use crate::{
    landlock::{self, Ruleset},
    protocol::{RECORD_PIPE, SCRATCH},
    seccomp, sys,
};

/// Not the rest of `/dev`, where the kubelet mounts a file of the node's that anyone may fill.
const WRITABLE: [&str; 9] = [
    RECORD_PIPE,
    "/proc",
    "/dev/full",
    "/dev/null",
    "/dev/pts",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];

/// The limits that a Pod has no field for.
pub struct Limits {
    pub pids: u64,
    pub files: u64,
}

static LIMITS: OnceLock<Limits> = OnceLock::new();

/// None outside a Pod.
pub fn limits() -> Option<&'static Limits> {
    LIMITS.get()
}

pub fn enter(pids: &str, files: &str) -> io::Result<()> {
    let number = |text: &str| text.parse().map_err(io::Error::other);
    let limits = Limits { pids: number(pids)?, files: number(files)? };
    LIMITS.get_or_init(|| limits);
    sys::block_all_signals()?;
    sys::set_dumpable(false)
}

/// For a child, before it executes anything.
pub fn confine(limits: &Limits, also_writable: Option<&str>) -> io::Result<()> {
    sys::limit_processes(limits.pids)?;
    let rules = Ruleset::new()?;
    // Landlock can only allow, so the pipe is kept unreadable by allowing all that lies beside the way to it.
    let pipe = Path::new(RECORD_PIPE);
    for folder in pipe.ancestors().skip(1) {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if !pipe.starts_with(&path) && !path.is_symlink() {
                rules.allow(&path, landlock::READ)?;
            }
        }
    }
    WRITABLE.iter().try_for_each(|path| rules.allow(Path::new(path), landlock::WRITE))?;
    SCRATCH.into_iter().chain(also_writable).try_for_each(|path| rules.allow(Path::new(path), landlock::ALL))?;
    rules.enforce()?;
    seccomp::enforce()
}
