//! The container's own cgroup files. Names with a folder are cgroup v1's, and the others v2's.

use std::{fs, io};

pub const LIMIT_FILES: [&str; 9] = [
    "memory.max",
    "memory.swap.max",
    "pids.max",
    "cpu.max",
    "memory/memory.limit_in_bytes",
    "memory/memory.memsw.limit_in_bytes",
    "pids/pids.max",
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
    counter(["pids.events", "pids/pids.events"], "max")
}

fn counter([v2, v1]: [&str; 2], key: &str) -> io::Result<u64> {
    let table = read(v2).or_else(|_| read(v1))?;
    let mut rows = table.lines().filter_map(|line| line.split_once(' '));
    let value = rows.find(|(name, _)| *name == key).and_then(|(_, value)| value.parse().ok());
    value.ok_or_else(|| io::Error::other(format!("the kernel keeps no `{key}` counter in {v2}")))
}
