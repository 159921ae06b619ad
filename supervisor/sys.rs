//! The C library calls that `std` lacks. The constants are the same on x86-64 and AArch64.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_ulong},
    fs::File,
    io,
    os::{
        fd::{AsRawFd, FromRawFd, RawFd},
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Command, ExitStatus},
};

const SIGKILL: c_int = 9;
const SIGCHLD: c_int = 17;
const SIG_BLOCK: c_int = 0;
const SIG_SETMASK: c_int = 2;
const WNOHANG: c_int = 1;
const POLLIN: i16 = 1;
const F_SETFL: c_int = 4;
const NONBLOCK: c_int = 0o4000;
const CLOEXEC: c_int = 0o2_000_000;
const AF_VSOCK: c_int = 40;
const SOCK_STREAM: c_int = 1;
const RLIMIT_CORE: c_int = 4;
const RLIMIT_NPROC: c_int = 6;
const RLIMIT_NOFILE: c_int = 7;
const PR_SET_DUMPABLE: c_int = 4;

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
    safe fn getrlimit(resource: c_int, limits: &mut [u64; 2]) -> c_int;
    safe fn setrlimit(resource: c_int, limits: &[u64; 2]) -> c_int;
    safe fn sigprocmask(how: c_int, set: &SignalSet, old: Option<&mut SignalSet>) -> c_int;
    safe fn signalfd(fd: c_int, set: &SignalSet, flags: c_int) -> c_int;
    safe fn prlimit(pid: c_int, resource: c_int, new: Option<&[u64; 2]>, old: &mut [u64; 2]) -> c_int;
    safe fn setpriority(which: c_int, who: u32, nice: c_int) -> c_int;
    fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    fn setgroups(count: usize, groups: *const u32) -> c_int;
    fn poll(fds: *mut PollFd, count: c_ulong, timeout_ms: c_int) -> c_int;
    fn mkfifo(path: *const c_char, mode: u32) -> c_int;
    fn statvfs(path: *const c_char, into: &mut [u64; 16]) -> c_int;
}

pub fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Has the child give up its rights with `confine`, before it executes anything.
pub fn set_apart(command: &mut Command, confine: impl Fn() -> io::Result<()> + Send + Sync + 'static) {
    let prepare = move || {
        checked(sigprocmask(SIG_SETMASK, &[0; 16], None))?;
        checked(setsid())?;
        checked(setrlimit(RLIMIT_CORE, &[0, 0]))?;
        // Otherwise its files in /proc would be root's.
        set_dumpable(true)?;
        // When memory runs out, the kernel must pick the command rather than the supervisor.
        std::fs::write("/proc/self/oom_score_adj", "1000")?;
        confine()
    };
    // SAFETY: the supervisor has one thread, so no lock is held across the fork.
    unsafe { command.pre_exec(prepare) };
}

/// Leaves root, and with it every capability.
pub fn become_user(uid: u32) -> io::Result<()> {
    // SAFETY: with a count of zero the pointer is not read.
    checked(unsafe { setgroups(0, std::ptr::null()) })?;
    checked(setgid(uid))?;
    checked(setuid(uid)).map(drop)
}

/// Whether other processes of this uid may open this one's memory and descriptors.
pub fn set_dumpable(is_dumpable: bool) -> io::Result<()> {
    // SAFETY: it takes plain integers.
    checked(unsafe { prctl(PR_SET_DUMPABLE, c_ulong::from(is_dumpable)) }).map(drop)
}

/// The kernel drops the two that cannot be blocked, when they come to PID 1 from inside.
pub fn block_all_signals() -> io::Result<()> {
    checked(sigprocmask(SIG_BLOCK, &[u64::MAX; 16], None)).map(drop)
}

pub fn limit_processes(most: u64) -> io::Result<()> {
    checked(setrlimit(RLIMIT_NPROC, &[most, most])).map(drop)
}

/// Sets the soft and the hard limit alike. Nothing in a sandbox may raise the hard one that it was given.
pub fn limit_open_files(most: u64) -> io::Result<()> {
    let mut limits = [0; 2];
    checked(getrlimit(RLIMIT_NOFILE, &mut limits))?;
    let [_, hard] = limits;
    checked(setrlimit(RLIMIT_NOFILE, &[most.min(hard); 2])).map(drop)
}

/// Reading another process's limits takes the same right as setting them.
pub fn read_supervisors_limits() -> io::Result<()> {
    checked(prlimit(1, RLIMIT_CORE, None, &mut [0; 2])).map(drop)
}

/// To what it is already.
pub fn set_supervisors_priority() -> io::Result<()> {
    checked(setpriority(0, 1, 0)).map(drop)
}

pub fn never_block(file: &File) -> io::Result<()> {
    // SAFETY: it takes plain integers.
    checked(unsafe { fcntl(file.as_raw_fd(), F_SETFL, NONBLOCK) }).map(drop)
}

pub fn create_files_as(uid: u32) {
    setfsgid(uid);
    setfsuid(uid);
}

/// A file that is readable whenever a child has ended.
pub fn child_endings() -> io::Result<File> {
    let mut set: SignalSet = [0; 16];
    set[0] = 1 << (SIGCHLD - 1);
    checked(sigprocmask(SIG_BLOCK, &set, None))?;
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

/// Whether the file system has no free block or no free inode, or has this many files.
pub fn is_full(path: &str, most_files: u64) -> io::Result<bool> {
    let path = CString::new(path)?;
    let mut fields = [0; 16];
    // SAFETY: `path` is a C string, and `fields` is larger than `struct statvfs`.
    checked(unsafe { statvfs(path.as_ptr(), &mut fields) })?;
    let [_, _, blocks, _, free_blocks, inodes, _, free_inodes, ..] = fields;
    Ok((blocks > 0 && free_blocks == 0) || (inodes > 0 && free_inodes == 0) || inodes - free_inodes >= most_files)
}

/// Creates a vsock socket and connects it to nothing. The probe's exit closes it.
pub fn create_vsock_socket() -> io::Result<()> {
    checked(socket(AF_VSOCK, SOCK_STREAM | CLOEXEC, 0)).map(drop)
}
