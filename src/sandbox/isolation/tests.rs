use std::collections::BTreeMap;

use super::measure;
use crate::model::policy::Policy;

const STATUS: &str = "PPid:\t1\nUid:\t5000\t5000\t5000\t5000\nGid:\t5000\t5000\t5000\t5000\nGroups:\t \n\
    CapInh:\t00\nCapPrm:\t00\nCapEff:\t00\nCapBnd:\te0\nCapAmb:\t00\nNoNewPrivs:\t1\nSeccomp:\t2\n";
const MOUNTS: &str = "1 0 0:1 / / ro,relatime - overlay overlay rw
2 1 0:2 / /proc rw - proc proc rw
3 2 0:2 /sys /proc/sys ro - proc proc rw
4 2 0:3 /null /proc/kcore rw - tmpfs tmpfs rw
5 1 0:4 / /sys/fs/cgroup ro - cgroup2 cgroup rw
6 1 8:1 /state/hosts /etc/hosts ro - ext4 /dev/sda rw
";

fn isolated() -> BTreeMap<String, String> {
    let scratch = crate::protocol::SCRATCH
        .map(|point| format!("7 1 0:5 / {point} rw - tmpfs tmpfs rw,size=2097152k,nr_inodes=500000\n"));
    [
        ("/proc/self/status", STATUS),
        ("/proc/1/status", "Uid:\t0\t0\t0\t0\n"),
        ("/proc/self/mountinfo", &(MOUNTS.to_owned() + &scratch.concat())),
        ("/proc/self/limits", "Max open files  65536  65536  files\n"),
        ("/proc/1/limits", "Max open files  1024  524288  files\n"),
        ("/proc/net/route", "Iface\tDestination"),
        ("/proc/meminfo", "SwapTotal:  1024 kB"),
        ("interfaces", "lo 0x9\ntunl0 0x80\n"),
        ("devices", "/dev/null\n"),
        ("vsock_errno", "94"),
        ("ns/ipc", "ipc:[4026532001]"),
        ("ns/uts", "uts:[4026532002]"),
        ("ns/pid", "pid:[4026532003]"),
        ("ns/cgroup", "cgroup:[4026532004]"),
        ("memory.max", "4294967296\n"),
        ("memory.swap.max", "0\n"),
        ("pids.max", "1024\n"),
        ("cpu.max", "200000 100000\n"),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()))
    .into()
}

fn isolated_pod() -> BTreeMap<String, String> {
    let mut facts = isolated();
    facts.remove("pids.max");
    let mounts = facts["/proc/self/mountinfo"].replace(",nr_inodes=500000", "");
    let own = [
        ("/proc/self/status", STATUS.replace("Groups:\t ", "Groups:\t5000 ") + "Seccomp_filters:\t2\n"),
        ("/proc/1/status", "Uid:\t5000\t5000\t5000\t5000\n".into()),
        ("/proc/self/mountinfo", mounts + "8 1 8:1 /pods/a /dev/termination-log rw - ext4 /dev/sda rw\n"),
        ("/proc/self/limits", "Max processes  1024  1024  processes\nMax open files  65536  65536  files\n".into()),
        ("pids.peak", "7".into()),
        ("reached", "\n".into()),
    ];
    facts.extend(own.map(|(name, value)| (name.into(), value)));
    facts
}

fn misses(facts: &BTreeMap<String, String>) -> Vec<String> {
    misses_as(false, facts)
}

fn misses_as(is_pod: bool, facts: &BTreeMap<String, String>) -> Vec<String> {
    let checks = measure(facts, 5000, &Policy::built_in("default").rules.limits, is_pod);
    checks.into_iter().filter(|check| !check.held).map(|check| check.property).collect()
}

#[test]
fn an_isolated_container_passes() {
    assert_eq!(misses(&isolated()), [""; 0]);
}

#[test]
fn no_reading_can_be_missing() {
    for name in isolated().keys().filter(|name| *name != "/proc/meminfo") {
        let mut facts = isolated();
        facts.remove(name);
        assert!(!misses(&facts).is_empty(), "{name}");
    }
}

#[test]
fn each_weakness_misses_its_own_property() {
    for (good, bad, property) in [
        ("tunl0 0x80", "eth0 0x1003", "network"),
        ("lo 0x9", "lo 0x8", "network"),
        ("Iface\tDestination", "Iface\ntunl0\t00000000", "network"),
        ("Uid:\t5000\t5000\t5000", "Uid:\t5000\t5000\t0", "user"),
        ("Groups:\t ", "Groups:\t0 ", "user"),
        ("Uid:\t0\t0\t0\t0", "Uid:\t5000\t5000\t5000\t5000", "user"),
        ("CapEff:\t00", "CapEff:\t80", "capabilities"),
        ("CapBnd:\te0", "CapBnd:\t10e0", "capabilities"),
        ("NoNewPrivs:\t1", "NoNewPrivs:\t0", "no_new_privileges"),
        ("Seccomp:\t2", "Seccomp:\t0", "seccomp"),
        ("ipc:[4026532001]", "ipc:[4026531839]", "namespaces"),
        ("PPid:\t1", "PPid:\t7", "namespaces"),
        ("/ / ro,", "/ / rw,", "read_only_root"),
        ("/etc/hosts ro", "/etc/hosts rw", "mounts"),
        ("/etc/hosts ro", "/run/docker.sock ro", "mounts"),
        ("/etc/hosts ro", "/proc/host ro", "mounts"),
        ("/proc/sys ro", "/proc/sys rw", "mounts"),
        ("/sys/fs/cgroup ro", "/sys/fs/cgroup rw", "mounts"),
        ("/ /tmp rw", "/shared /tmp rw", "mounts"),
        ("/dev/null\n", "/dev/sda\n", "devices"),
        ("size=2097152k,", "", "disk"),
        ("4294967296", "max", "memory"),
        ("1024\n", "1025\n", "pids"),
        ("65536  65536", "1024  65536", "open_files"),
        ("65536  65536", "65536  524288", "open_files"),
        ("65536  65536", "20000  20000", "open_files"),
        ("200000 100000", "max 100000", "cpu"),
    ] {
        let facts = isolated().into_iter().map(|(name, value)| (name, value.replace(good, bad))).collect();
        assert_eq!(misses(&facts), [property], "{bad}");
    }
}

#[test]
fn a_dropped_swap_limit_matters_only_on_a_host_with_swap() {
    let mut facts = isolated();
    facts.insert("memory.swap.max".into(), "max".into());
    assert_eq!(misses(&facts), ["swap"]);
    facts.insert("/proc/meminfo".into(), "SwapTotal:   0 kB".into());
    assert_eq!(misses(&facts), [""; 0]);
}

#[test]
fn a_host_that_grants_fewer_open_files_passes_with_all_of_those() {
    let lowered = |(name, value): (String, String)| (name, value.replace("65536", "4096").replace("524288", "4096"));
    assert_eq!(misses(&isolated().into_iter().map(lowered).collect()), [""; 0]);
}

#[test]
fn a_pod_passes_only_as_a_pod_and_with_every_reading() {
    assert_eq!(misses_as(true, &isolated_pod()), [""; 0]);
    assert_eq!(misses(&isolated_pod()), ["user", "mounts", "disk", "pids"]);
    for name in isolated_pod().keys().filter(|name| !["/proc/meminfo", "ns/cgroup"].contains(&name.as_str())) {
        let mut facts = isolated_pod();
        facts.remove(name);
        assert!(!misses_as(true, &facts).is_empty(), "{name}");
    }
}

#[test]
fn each_weakness_of_a_pod_misses_its_own_property() {
    for (fact, good, bad, property) in [
        ("interfaces", "tunl0 0x80", "eth0 0x1003", "network"),
        ("reached", "\n", "the results\n", "supervisor"),
        ("/proc/self/status", "Groups:\t5000", "Groups:\t0 5000", "user"),
        ("/proc/self/status", "filters:\t2", "filters:\t1", "seccomp"),
        ("vsock_errno", "94", "1", "seccomp"),
        ("ns/pid", "4026532003", "4026531836", "namespaces"),
        ("/proc/self/mountinfo", "/dev/termination-log", "/var/run/secrets", "mounts"),
        ("/proc/self/mountinfo", "2097152k", "2097156k", "disk"),
        ("/proc/self/limits", "1024  processes", "unlimited  processes", "pids"),
        ("/proc/self/limits", "65536  65536", "1024  65536", "open_files"),
        ("memory.max", "4294967296", "max", "memory"),
        ("memory.max", "4294967296", "4096", "memory"),
        ("cpu.max", "200000 ", "50000 ", "cpu"),
    ] {
        let mut facts = isolated_pod();
        facts.insert(fact.into(), facts[fact].replace(good, bad));
        assert_eq!(misses_as(true, &facts), [property], "{bad}");
    }
}
