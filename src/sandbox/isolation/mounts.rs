//! What the command can reach and write.

use super::{Facts, REWRITTEN, Seen, held_if, none_of};
use crate::{
    model::{policy::Limits, run::Check},
    protocol::{CONTROL, SCRATCH, TERMINATION_LOG},
};

const DEVICES: [&str; 7] =
    ["/dev/full", "/dev/null", "/dev/pts/ptmx", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];

struct Mount<'a> {
    /// The part of the file system that is mounted: not `/` for a bind of something inside it.
    root: &'a str,
    point: &'a str,
    read_only: bool,
    file_system: &'a str,
    options: &'a str,
}

pub fn checks(facts: &Facts, limits: &Limits, is_pod: bool) -> [Check; 4] {
    let mounts =
        facts.get("/proc/self/mountinfo").and_then(|table| table.lines().map(parse).collect::<Result<Vec<_>, _>>());
    let seen = |judge: &dyn Fn(&[Mount]) -> Seen| mounts.as_deref().map_err(Clone::clone).and_then(judge);
    let strangers = |nodes: &str| none_of(nodes.lines().filter(|node| !DEVICES.contains(node)).collect(), "no other");
    [
        Check::new("read_only_root", "/ read-only", seen(&root), REWRITTEN),
        Check::new(
            "mounts",
            "nothing of the host's, and no volume",
            seen(&|mounts| foreign(mounts, is_pod)),
            "Use an image without VOLUME, and an engine that adds no mounts of its own.",
        ),
        Check::new("devices", "null, zero, full, random and tty", facts.get("devices").and_then(strangers), REWRITTEN),
        Check::new("disk", disk_terms(limits, is_pod), seen(&|mounts| disk(mounts, limits, is_pod)), REWRITTEN),
    ]
}

/// One line of proc_pid_mountinfo(5).
fn parse(line: &str) -> Result<Mount<'_>, String> {
    let (before, after) = line.split_once(" - ").unwrap_or_default();
    match (before.split(' ').collect::<Vec<_>>().as_slice(), after.split(' ').collect::<Vec<_>>().as_slice()) {
        ([_, _, _, root, point, flags, ..], [file_system, _, options, ..]) => {
            Ok(Mount { root, point, read_only: flags.split(',').any(|flag| flag == "ro"), file_system, options })
        }
        _ => Err(format!("the unreadable mount {line:?}")),
    }
}

/// Of several mounts at one point, the last is the one that shows.
fn visible<'a>(mounts: &'a [Mount], point: &str) -> Result<&'a Mount<'a>, String> {
    mounts.iter().rfind(|mount| mount.point == point).ok_or_else(|| format!("no mount at {point}"))
}

fn root(mounts: &[Mount]) -> Seen {
    let read_only = visible(mounts, "/")?.read_only;
    held_if(read_only, if read_only { "read-only" } else { "writable" }.into())
}

fn foreign(mounts: &[Mount], is_pod: bool) -> Seen {
    if !visible(mounts, "/proc/sys")?.read_only {
        return Err("a writable /proc/sys".into());
    }
    // Another check shows that the command cannot write to that one.
    let offenders = mounts.iter().filter(|mount| !(is_expected(mount) || is_pod && mount.point == TERMINATION_LOG));
    none_of(offenders.map(|mount| format!("{} ({})", mount.point, mount.file_system)).collect(), "only its own")
}

fn is_expected(mount: &Mount) -> bool {
    let is_fresh_tmpfs = mount.file_system == "tmpfs" && mount.root == "/";
    let is_kernel_view = ["/proc/", "/sys/"].iter().any(|top| mount.point.starts_with(top));
    match (mount.point, mount.file_system) {
        ("/", _) | ("/proc", "proc") | ("/dev/pts", "devpts") | ("/dev/mqueue", "mqueue") => true,
        ("/etc/hosts" | "/etc/hostname" | "/etc/resolv.conf", _) | ("/sys", "sysfs") => mount.read_only,
        (point, _) if point == "/dev" || point == CONTROL || SCRATCH.contains(&point) => is_fresh_tmpfs,
        // In a user namespace, the runtime binds device nodes because it cannot create them.
        (point, "devtmpfs" | "tmpfs") if DEVICES.contains(&point) => point.strip_prefix("/dev") == Some(mount.root),
        // The runtime masks a file with /dev/null, and a folder with an empty tmpfs.
        (_, "devtmpfs" | "tmpfs") if is_kernel_view => mount.root == "/null" || is_fresh_tmpfs,
        (_, "proc" | "sysfs" | "cgroup" | "cgroup2") => is_kernel_view && mount.read_only,
        _ => false,
    }
}

fn disk_terms(limits: &Limits, is_pod: bool) -> String {
    let files = if is_pod { String::new() } else { format!(" and {} files", limits.files) };
    format!("{} MiB{files} a folder", limits.disk_mib)
}

fn disk(mounts: &[Mount], limits: &Limits, is_pod: bool) -> Seen {
    let mut offenders = Vec::new();
    for point in SCRATCH {
        let options = visible(mounts, point)?.options;
        let option = |key: &str| {
            options.split(',').find_map(|option| option.strip_prefix(key)?.trim_end_matches('k').parse::<u64>().ok())
        };
        // The kernel leaves out a value that is its default, and that is then no limit of ours.
        let is_limited = if is_pod {
            // The kubelet makes none larger than the Pod's memory.
            option("size=").is_some_and(|size| size <= limits.disk_mib << 10)
        } else {
            option("size=") == Some(limits.disk_mib << 10) && option("nr_inodes=") == Some(limits.files)
        };
        if !is_limited {
            offenders.push(format!("{point} with {options}"));
        }
    }
    none_of(offenders, &disk_terms(limits, is_pod))
}
