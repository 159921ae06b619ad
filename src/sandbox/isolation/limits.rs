//! The limits in force, under cgroup v2 or v1.

use std::collections::BTreeMap;

use super::{Facts, REWRITTEN, Seen, held_if};
use crate::model::{policy::Limits, run::Check};

pub fn checks(facts: &Facts, limits: &Limits) -> [Check; 5] {
    let remedy = |controller| {
        format!(
            "Enable the `{controller}` cgroup controller; a rootless engine needs cgroup v2, and systemd's `Delegate=`."
        )
    };
    let memory = limits.memory_mib << 20;
    let seen_memory = at_most(facts, ["memory.max", "memory/memory.limit_in_bytes"], memory);
    let seen_pids = at_most(facts, ["pids.max", "pids/pids.max"], limits.pids);
    [
        Check::new("memory", format!("at most {memory} bytes"), seen_memory, &remedy("memory")),
        Check::new(
            "swap",
            "none",
            swap(facts, memory),
            "Boot with swap accounting (swapaccount=1), or turn the host's swap off.",
        ),
        Check::new("pids", format!("at most {}", limits.pids), seen_pids, &remedy("pids")),
        Check::new("cpu", format!("at most {} cores", limits.cpus), cpu(facts, limits.cpus), &remedy("cpu")),
        Check::new(
            "open_files",
            format!("{}, or the host's most", limits.open_files()),
            open_files(facts, limits.open_files()),
            REWRITTEN,
        ),
    ]
}

/// The hard limit that the container itself has, which is the most that its supervisor can hand on.
pub fn open_files_granted(facts: &BTreeMap<String, String>) -> Option<u64> {
    open_file_limits(&Facts(facts), "/proc/1/limits").ok().map(|[_, hard]| hard)
}

/// A limit that is too low would be blamed on the work, so it must be exact.
fn open_files(facts: &Facts, wanted: u64) -> Seen {
    let [soft, hard] = open_file_limits(facts, "/proc/self/limits")?;
    let [_, granted] = open_file_limits(facts, "/proc/1/limits")?;
    let seen = if soft == hard { soft.to_string() } else { format!("{soft}, which may be raised to {hard}") };
    held_if([soft, hard] == [wanted.min(granted); 2], seen)
}

/// The soft limit and the hard one. The kernel lets neither be unlimited.
fn open_file_limits(facts: &Facts, file: &str) -> Result<[u64; 2], String> {
    let row = facts.get(file)?.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap_or_default();
    let numbers: Vec<u64> = row.split_whitespace().map_while(|number| number.parse().ok()).collect();
    numbers.try_into().map_err(|_| format!("no limit on open files in {file}"))
}

fn at_most(facts: &Facts, [v2, v1]: [&str; 2], most: u64) -> Seen {
    let value = facts.get(v2).or_else(|_| facts.get(v1)).map_err(|_| "no limit".to_owned())?;
    held_if(value.parse::<u64>().is_ok_and(|value| value <= most), value.into())
}

/// Judged by its effect: where the host has no swap, a dropped limit takes nothing away.
fn swap(facts: &Facts, memory: u64) -> Seen {
    let with_memory = facts.get("memory/memory.memsw.limit_in_bytes").ok().and_then(|value| value.parse::<u64>().ok());
    if facts.get("memory.swap.max") == Ok("0") || with_memory.is_some_and(|limit| limit <= memory) {
        return Ok("none allowed".into());
    }
    match facts.field("/proc/meminfo", "SwapTotal")? {
        "0 kB" => Ok("the host has none".into()),
        total => Err(format!("{total} of swap, and no limit on it")),
    }
}

fn cpu(facts: &Facts, cores: f64) -> Seen {
    let v2 = facts.get("cpu.max").ok().and_then(|pair| pair.split_once(' '));
    let v1 = || facts.get("cpu/cpu.cfs_quota_us").ok().zip(facts.get("cpu/cpu.cfs_period_us").ok());
    let share = v2
        .or_else(v1)
        .and_then(|(quota, period)| Some(f64::from(quota.parse::<u32>().ok()?) / period.parse::<f64>().ok()?));
    // systemd rounds a quota up to the next hundredth of a core.
    share.map_or(Err("no limit".into()), |share| held_if(share <= cores + 0.011, share.to_string()))
}
