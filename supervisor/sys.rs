//! The C library calls that `std` lacks. The constants are the same on x86-64 and AArch64.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_ulong},
    fs::File,
    io,
    os::{
        fd::{FromRawFd, RawFd},
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Command, ExitStatus},
};

const SIGKILL: c_int = 9;
const SIGCHLD: c_int = 17;
const SIG_SETMASK: c_int = 2;
const WNOHANG: c_int = 1;
const POLLIN: i16 = 1;
const CLOEXEC: c_int = 0o2_000_000;
const AF_VSOCK: c_int = 40;
const SOCK_STREAM: c_int = 1;
const RLIMIT_CORE: c_int = 4;

type SignalSet = [u64; 16];

#[repr(C)]
struct PollFd {
    fd: c_int,
    events: i16,
    revents: i16,
}

unsafe extern "C" {
    safe fn setfsuid(uid: u32) -> c_int;
    safe fn setfsgid(gid: u32) -> c_int;
    safe fn setuid(uid: u32) -> c_int;
    safe fn setgid(gid: u32) -> c_int;
    safe fn setsid() -> c_int;
    safe fn kill(pid: c_int, signal: c_int) -> c_int;
    safe fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    safe fn waitpid(pid: c_int, status: &mut c_int, options: c_int) -> c_int;
    safe fn setrlimit(resource: c_int, limits: &[u64; 2]) -> c_int;
    safe fn sigprocmask(how: c_int, set: &SignalSet, old: Option<&mut SignalSet>) -> c_int;
    safe fn signalfd(fd: c_int, set: &SignalSet, flags: c_int) -> c_int;
    fn setgroups(count: usize, groups: *const u32) -> c_int;
    fn poll(fds: *mut PollFd, count: c_ulong, timeout_ms: c_int) -> c_int;
    fn mkfifo(path: *const c_char, mode: u32) -> c_int;
    fn statvfs(path: *const c_char, into: &mut [u64; 16]) -> c_int;
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Makes the child leave root, and with it every capability, before it executes anything.
pub fn drop_to(command: &mut Command, uid: u32) {
    let become_user = move || {
        checked(sigprocmask(SIG_SETMASK, &[0; 16], None))?;
        checked(setsid())?;
        checked(setrlimit(RLIMIT_CORE, &[0, 0]))?;
        // When memory runs out, the kernel must pick the command rather than the supervisor.
        std::fs::write("/proc/self/oom_score_adj", "1000")?;
        // SAFETY: with a count of zero the pointer is not read.
        checked(unsafe { setgroups(0, std::ptr::null()) })?;
        checked(setgid(uid))?;
        checked(setuid(uid)).map(drop)
    };
    // SAFETY: the supervisor has one thread, so no lock is held across the fork.
    unsafe { command.pre_exec(become_user) };
}

pub fn create_files_as(uid: u32) {
    setfsgid(uid);
    setfsuid(uid);
}

/// A file that is readable whenever a child has ended.
pub fn child_endings() -> io::Result<File> {
    let mut set: SignalSet = [0; 16];
    set[0] = 1 << (SIGCHLD - 1);
    checked(sigprocmask(SIG_SETMASK, &set, None))?;
    let fd = checked(signalfd(-1, &set, CLOEXEC))?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}

/// Collects one ended child, orphans included. With `wait`, `None` means that no child is left.
pub fn reap(wait: bool) -> Option<(u32, ExitStatus)> {
    let mut status = 0;
    let pid = waitpid(-1, &mut status, if wait { 0 } else { WNOHANG });
    (pid > 0).then(|| (pid.unsigned_abs(), ExitStatus::from_raw(status)))
}

/// Kills every other process in the container.
pub fn kill_all() {
    // Outside a PID namespace of its own, this would reach the whole host.
    assert_eq!(std::process::id(), 1);
    kill(-1, SIGKILL);
}

/// Which descriptors can be read without blocking. Negative ones never can.
pub fn readable<const N: usize>(fds: [RawFd; N], timeout_ms: i32) -> io::Result<[bool; N]> {
    let mut polled = fds.map(|fd| PollFd { fd, events: POLLIN, revents: 0 });
    // SAFETY: the pointer and the count describe `polled`.
    checked(unsafe { poll(polled.as_mut_ptr(), N as c_ulong, timeout_ms) })?;
    Ok(polled.map(|entry| entry.revents != 0))
}

pub fn make_fifo(path: &str) -> io::Result<()> {
    let path = CString::new(path)?;
    // SAFETY: `path` is a C string that outlives the call.
    checked(unsafe { mkfifo(path.as_ptr(), 0o600) }).map(drop)
}

/// Whether the file system has no free block or no free inode.
pub fn is_full(path: &str) -> io::Result<bool> {
    let path = CString::new(path)?;
    let mut fields = [0; 16];
    // SAFETY: `path` is a C string, and `fields` is larger than `struct statvfs`.
    checked(unsafe { statvfs(path.as_ptr(), &mut fields) })?;
    let [_, _, blocks, _, free_blocks, inodes, _, free_inodes, ..] = fields;
    Ok((blocks > 0 && free_blocks == 0) || (inodes > 0 && free_inodes == 0))
}

/// Creates a vsock socket and connects it to nothing. The probe's exit closes it.
pub fn create_vsock_socket() -> io::Result<()> {
    checked(socket(AF_VSOCK, SOCK_STREAM | CLOEXEC, 0)).map(drop)
}
