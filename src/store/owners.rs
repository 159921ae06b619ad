//! Tells whether the process that owns some work is still alive.
//!
//! Each process locks one byte of a shared file, at a random offset that is also its name. The kernel ends the
//! lock with the process, so nothing needs cleaning up, and no name is reused as a pid would be.

use std::{fs::File, io, path::Path};

use nix::{
    fcntl::{FcntlArg, fcntl},
    libc,
};

pub const FILE: &str = "owners";

/// This process's lock, and a way to test those of others.
pub struct Owners {
    file: File,
    pub own: i64,
}

impl Owners {
    pub fn join(folder: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(folder.join(FILE))?;
        let own = (super::random()? >> 2).cast_signed();
        fcntl(&file, FcntlArg::F_OFD_SETLK(&byte(own)))?;
        Ok(Self { file, own })
    }

    /// When in doubt, the owner is alive, and its work is left alone.
    pub fn is_dead(&self, owner: i64) -> bool {
        let mut lock = byte(owner);
        owner != self.own
            && fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok()
            && i32::from(lock.l_type) == libc::F_UNLCK
    }
}

fn byte(offset: i64) -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: offset, l_len: 1, l_pid: 0 }
}
