//! The container's own cgroup files. Names with a folder are cgroup v1's, and the others v2's.

use std::{fs, io};

use crate::pod;

pub const LIMIT_FILES: [&str; 11] = [
    "memory.max",
    "memory.swap.max",
    "pids.max",
    "pids.peak",
    "cpu.max",
    "memory/memory.limit_in_bytes",
    "memory/memory.memsw.limit_in_bytes",
    "pids/pids.max",
    "pids/pids.peak",
    "cpu/cpu.cfs_quota_us",
    "cpu/cpu.cfs_period_us",
];

pub fn read(name: &str) -> io::Result<String> {
    fs::read_to_string(format!("/sys/fs/cgroup/{name}"))
}

pub fn oom_kills() -> io::Result<u64> {
    counter(["memory.events", "memory/memory.oom_control"], "oom_kill")
}

pub fn forks_refused() -> io::Result<u64> {
    let refused = counter(["pids.events", "pids/pids.events"], "max")?;
    let Some(limits) = pod::limits() else { return Ok(refused) };
    // Nothing counts what RLIMIT_NPROC refuses, so reaching it counts as one. The Pod's pause process takes a place.
    let peak = read("pids.peak").or_else(|_| read("pids/pids.peak"))?;
    Ok(refused + u64::from(peak.trim().parse::<u64>().map_err(io::Error::other)? + 1 >= limits.pids))
}

fn counter([v2, v1]: [&str; 2], key: &str) -> io::Result<u64> {
    let table = read(v2).or_else(|_| read(v1))?;
    let mut rows = table.lines().filter_map(|line| line.split_once(' '));
    let value = rows.find(|(name, _)| *name == key).and_then(|(_, value)| value.parse().ok());
    value.ok_or_else(|| io::Error::other(format!("the kernel keeps no `{key}` counter in {v2}")))
}
