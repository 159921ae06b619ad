//! The filter that goes on top of a container runtime's default one, since a Pod cannot bring a profile of its own.
#![allow(unsafe_code)]

use std::{ffi::c_ulong, io};

use crate::{
    protocol::VSOCK_ERRNO,
    sys::{checked, prctl},
};

/// The audit number of the architecture, and its numbers for `ptrace`, `prlimit64` and `socket`.
const NATIVE: [u32; 4] =
    if cfg!(target_arch = "aarch64") { [0xC000_00B7, 117, 261, 198] } else { [0xC000_003E, 101, 302, 41] };
const IO_URING_SETUP: u32 = 425;
const X32_CALLS: u32 = 0x4000_0000;
/// Unix, IPv4, IPv6 and netlink.
const FAMILIES: [u32; 4] = [1, 2, 10, 16];
const AF_VSOCK: u32 = 40;

/// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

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
    let [architecture, ptrace, prlimit, socket] = NATIVE;
    let on = |value, action| when(IF_EQUAL, value, [answer(action)]);
    let families = FAMILIES.into_iter().flat_map(|family| on(family, ALLOW)).collect();
    let native = [
        load(NUMBER),
        when(IF_AT_LEAST, X32_CALLS, [answer(KILL_PROCESS)]),
        on(ptrace, EPERM),
        on(IO_URING_SETUP, EPERM),
        // Lowering the supervisor's limits would break it, and a broken sandbox earns another try.
        when(IF_EQUAL, prlimit, [load(FIRST_ARGUMENT), on(1, EPERM), answer(ALLOW)]),
        when(IF_EQUAL, socket, [load(FIRST_ARGUMENT), families, on(AF_VSOCK, ERRNO | VSOCK_ERRNO), answer(EPERM)]),
        answer(ALLOW),
    ];
    let steps: Vec<_> = [load(ARCHITECTURE), when(IF_EQUAL, architecture, native), answer(KILL_PROCESS)]
        .into_iter()
        .flatten()
        .collect();
    let program = Program(steps.len() as u16, steps.as_ptr());
    // SAFETY: `program` describes `steps`, and both outlive the call.
    checked(unsafe { prctl(PR_SET_SECCOMP, MODE_FILTER, &raw const program) }).map(drop)
}
