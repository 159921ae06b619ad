//! landlock(7): which files a process may open, whoever owns them. It also closes `/proc` on those outside.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_long},
    fs::File,
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::fs::OpenOptionsExt,
    },
    path::Path,
};

use crate::sys::checked;

pub const READ: u64 = 1 << 2;
/// Writing and truncating.
pub const WRITE: u64 = 1 << 1 | 1 << 14;
/// Every right of ABI 3, which came with Linux 6.2, but executing a file and listing a folder.
pub const ALL: u64 = 0x7FFF & !(1 | 1 << 3);

const CREATE_RULESET: c_long = 444;
const ADD_RULE: c_long = 445;
const RESTRICT_SELF: c_long = 446;
const RULE_PATH_BENEATH: c_long = 1;
const NO_FLAGS: c_long = 0;
const O_PATH: c_int = 0o10_000_000;

#[repr(C, packed)]
struct PathBeneath {
    rights: u64,
    parent: c_int,
}

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

pub struct Ruleset(OwnedFd);

impl Ruleset {
    pub fn new() -> io::Result<Self> {
        let handled = ALL;
        // SAFETY: the pointer and the size describe `handled`.
        let fd = checked(unsafe { syscall(CREATE_RULESET, &raw const handled, size_of::<u64>(), NO_FLAGS) } as c_int)?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    pub fn allow(&self, beneath: &Path, rights: u64) -> io::Result<()> {
        let parent = File::options().read(true).custom_flags(O_PATH).open(beneath)?;
        let rule = PathBeneath { rights, parent: parent.as_raw_fd() };
        // SAFETY: `rule` has the kernel's layout, and outlives the call.
        checked(unsafe { syscall(ADD_RULE, self.number(), RULE_PATH_BENEATH, &raw const rule, NO_FLAGS) } as c_int)
            .map(drop)
    }

    pub fn enforce(self) -> io::Result<()> {
        // SAFETY: it takes plain integers.
        checked(unsafe { syscall(RESTRICT_SELF, self.number(), NO_FLAGS) } as c_int).map(drop)
    }

    fn number(&self) -> c_long {
        self.0.as_raw_fd().into()
    }
}
