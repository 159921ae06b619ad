//! Reads what the kernel says of this container. The daemon draws the conclusions.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileTypeExt,
    path::Path,
};

use crate::{
    cgroup,
    identity::command_as,
    protocol::{BYTECODE, Frame, RECORD_PIPE, Reply, SUPERVISOR, TERMINATION_LOG},
    sys,
};

type Facts = Vec<(String, String)>;

const FILES: [&str; 10] = [
    "/proc/version",
    "/proc/self/status",
    "/proc/self/limits",
    "/proc/self/mountinfo",
    "/proc/1/status",
    "/proc/1/limits",
    "/proc/net/route",
    "/proc/net/ipv6_route",
    "/proc/meminfo",
    "/etc/hosts",
];

/// The facts as a child with the command's identity sees them.
pub fn facts_as(uid: u32) -> Facts {
    let probed = command_as(uid, SUPERVISOR).arg("probe").output().and_then(|output| {
        match Reply::decode(output.stdout.get(4..).unwrap_or_default())? {
            Reply::Facts(facts) => Ok(facts),
            _ => Err(io::Error::other("the probe sent no facts")),
        }
    });
    probed.unwrap_or_else(|error| vec![("probe_error".into(), error.to_string())])
}

/// A fact that cannot be read is absent, which the daemon counts as a miss.
pub fn own_facts() -> Facts {
    let mut facts = Facts::new();
    let mut note = |name: &str, value: io::Result<String>| facts.extend(value.map(|value| (name.to_owned(), value)));
    for path in FILES {
        note(path, fs::read_to_string(path));
    }
    for name in cgroup::LIMIT_FILES {
        note(name, cgroup::read(name));
    }
    for kind in ["ipc", "uts", "pid", "cgroup"] {
        let link = fs::read_link(format!("/proc/self/ns/{kind}"));
        note(&format!("ns/{kind}"), link.map(|target| target.display().to_string()));
    }
    note("interfaces", interfaces());
    note("devices", devices(Path::new("/dev")));
    note("reached", Ok(reached()));
    let vsock_errno = sys::create_vsock_socket().err().and_then(|error| error.raw_os_error()).unwrap_or(0);
    note("vsock_errno", Ok(vsock_errno.to_string()));
    facts
}

/// One line for each thing of the supervisor's or the node's that was not refused.
fn reached() -> String {
    let open = |path: &str, reads: bool| File::options().read(reads).write(true).open(path).map(drop);
    let attempts = [
        ("its memory", open("/proc/1/mem", true)),
        ("its channel", fs::read_link("/proc/1/fd/1").map(drop)),
        ("its limits", sys::read_supervisors_limits()),
        ("its priority", sys::set_supervisors_priority()),
        ("its files", fs::create_dir(format!("{BYTECODE}/probe"))),
        ("the results", open(RECORD_PIPE, true)),
        (TERMINATION_LOG, open(TERMINATION_LOG, false)),
    ];
    let is_refused =
        |attempt: &io::Result<()>| attempt.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
    attempts.iter().filter(|(_, attempt)| !is_refused(attempt)).map(|(name, _)| format!("{name}\n")).collect()
}

/// One line for each interface: its name and its flags.
fn interfaces() -> io::Result<String> {
    let table = fs::read_to_string("/proc/net/dev")?;
    let names = table.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    names.map(|name| Ok(format!("{name} {}", fs::read_to_string(format!("/sys/class/net/{name}/flags"))?))).collect()
}

/// One line for each device node.
fn devices(folder: &Path) -> io::Result<String> {
    let mut lines = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        // The entry's own type would miss a device that is mounted over a plain file.
        let kind = fs::symlink_metadata(&path)?.file_type();
        if kind.is_dir() {
            lines += &devices(&path)?;
        } else if kind.is_block_device() || kind.is_char_device() {
            lines += &format!("{}\n", path.display());
        }
    }
    Ok(lines)
}
