//! The filter that goes on top of a container runtime's default one, since a Pod cannot bring a profile of its own.
#![allow(unsafe_code)]

use std::{ffi::c_ulong, io};

use crate::{
    protocol::VSOCK_ERRNO,
    sys::{checked, prctl},
};

/// What differs between architectures.
struct Numbers {
    audit: u32,
    ptrace: u32,
    setpriority: u32,
    socket: u32,
    /// `prlimit64`, and `sched_set` with `param`, `scheduler`, `affinity` and `attr`. Each takes a pid first.
    adjusting: [u32; 5],
}

const NATIVE: Numbers = if cfg!(target_arch = "aarch64") {
    Numbers { audit: 0xC000_00B7, ptrace: 117, setpriority: 140, socket: 198, adjusting: [261, 118, 119, 122, 274] }
} else {
    Numbers { audit: 0xC000_003E, ptrace: 101, setpriority: 141, socket: 41, adjusting: [302, 142, 144, 203, 314] }
};
const PRIO_USER: u32 = 2;
const IO_URING_SETUP: u32 = 425;
const X32_CALLS: u32 = 0x4000_0000;
/// Unix, IPv4, IPv6 and netlink.
const FAMILIES: [u32; 4] = [1, 2, 10, 16];
const AF_VSOCK: u32 = 40;

/// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const SECOND_ARGUMENT: u32 = 24;

const ALLOW: u32 = 0x7FFF_0000;
const KILL_PROCESS: u32 = 0x8000_0000;
const ERRNO: u32 = 0x0005_0000;
const EPERM: u32 = ERRNO | 1;
const IF_EQUAL: u16 = 0x15;
const IF_AT_LEAST: u16 = 0x35;
const PR_SET_SECCOMP: i32 = 22;
const MODE_FILTER: c_ulong = 2;

/// The operation, how many steps to skip if it holds and if not, and its operand.
#[repr(C)]
struct Step(u16, u8, u8, u32);

#[repr(C)]
struct Program(u16, *const Step);

fn load(offset: u32) -> Vec<Step> {
    vec![Step(0x20, 0, 0, offset)]
}

fn answer(action: u32) -> Vec<Step> {
    vec![Step(0x06, 0, 0, action)]
}

fn when(test: u16, value: u32, then: impl IntoIterator<Item = Vec<Step>>) -> Vec<Step> {
    let mut steps: Vec<_> = then.into_iter().flatten().collect();
    steps.insert(0, Step(test, 0, steps.len() as u8, value));
    steps
}

pub fn enforce() -> io::Result<()> {
    let Numbers { audit, ptrace, setpriority, socket, adjusting } = NATIVE;
    let on = |value, action| when(IF_EQUAL, value, [answer(action)]);
    let families = FAMILIES.into_iter().flat_map(|family| on(family, ALLOW)).collect();
    let unless_on_pid_1 =
        |argument| [load(argument), on(1, EPERM), answer(ALLOW)].into_iter().flatten().collect::<Vec<_>>();
    let native = [
        load(NUMBER),
        when(IF_AT_LEAST, X32_CALLS, [answer(KILL_PROCESS)]),
        on(ptrace, EPERM),
        on(IO_URING_SETUP, EPERM),
        // These could break or starve the supervisor, and a broken sandbox earns another try.
        adjusting.into_iter().flat_map(|call| when(IF_EQUAL, call, [unless_on_pid_1(FIRST_ARGUMENT)])).collect(),
        when(IF_EQUAL, setpriority, [load(FIRST_ARGUMENT), on(PRIO_USER, EPERM), unless_on_pid_1(SECOND_ARGUMENT)]),
        when(IF_EQUAL, socket, [load(FIRST_ARGUMENT), families, on(AF_VSOCK, ERRNO | VSOCK_ERRNO), answer(EPERM)]),
        answer(ALLOW),
    ];
    let steps: Vec<_> =
        [load(ARCHITECTURE), when(IF_EQUAL, audit, native), answer(KILL_PROCESS)].into_iter().flatten().collect();
    let program = Program(steps.len() as u16, steps.as_ptr());
    // SAFETY: `program` describes `steps`, and both outlive the call.
    checked(unsafe { prctl(PR_SET_SECCOMP, MODE_FILTER, &raw const program) }).map(drop)
}
