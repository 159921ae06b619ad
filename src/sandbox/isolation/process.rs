//! Who the command is, and what the kernel lets it ask for.

use caps::Capability;

use super::{Facts, REWRITTEN, Seen, held_if, none_of};
use crate::{model::run::Check, protocol::VSOCK_ERRNO};

/// Enough to start the command as another user, and to stop it.
pub const SUPERVISOR_CAPABILITIES: [Capability; 3] =
    [Capability::CAP_KILL, Capability::CAP_SETGID, Capability::CAP_SETUID];

pub(super) const OWN: &str = "/proc/self/status";
const SUPERVISOR: &str = "/proc/1/status";
/// The kernel gives its first namespaces fixed numbers.
pub(super) const HOST_NAMESPACES: [(&str, u32); 4] =
    [("ipc", 0xEFFF_FFFF), ("uts", 0xEFFF_FFFE), ("pid", 0xEFFF_FFFC), ("cgroup", 0xEFFF_FFFB)];

pub fn checks(facts: &Facts, uid: u32) -> [Check; 5] {
    let [capabilities, no_new_privileges] = privileges(facts);
    [
        user_check(uid, user(facts, uid, 0)),
        capabilities,
        no_new_privileges,
        Check::new(
            "seccomp",
            "reprove's filter, which denies vsock",
            seccomp(facts),
            "Use a kernel and a runtime with seccomp, and an engine that applies the profile it is given.",
        ),
        Check::new("namespaces", "its own pid, ipc, uts and cgroup", namespaces(facts, &HOST_NAMESPACES), REWRITTEN),
    ]
}

pub fn privileges(facts: &Facts) -> [Check; 2] {
    let no_new_privileges =
        facts.field(OWN, "NoNewPrivs").and_then(|flag| held_if(flag == "1", format!("NoNewPrivs {flag}")));
    [
        Check::new("capabilities", "none, and none to gain", capabilities(facts), REWRITTEN),
        Check::new("no_new_privileges", "NoNewPrivs 1", no_new_privileges, REWRITTEN),
    ]
}

pub fn cannot_switch_user(uid: u32, error: &str) -> Check {
    user_check(uid, Err(format!("that the supervisor cannot start a process as that user ({error})")))
}

fn user_check(uid: u32, seen: Seen) -> Check {
    let remedy = "Let the container start as root with SETUID and SETGID, and keep `first_sandbox_uid` among the ids that the engine maps.";
    Check::new("user", format!("uid {uid}, apart from the supervisor"), seen, remedy)
}

pub fn user(facts: &Facts, uid: u32, supervisor_uid: u32) -> Seen {
    let all_are = |ids: &str, id: u32| ids.split_whitespace().map(str::parse).eq([Ok(id), Ok(id), Ok(id), Ok(id)]);
    let (uids, gids, groups) = (facts.field(OWN, "Uid")?, facts.field(OWN, "Gid")?, facts.field(OWN, "Groups")?);
    let supervisor = facts.field(SUPERVISOR, "Uid")?;
    let has_no_other_group = groups.is_empty() || groups.parse() == Ok(uid);
    if uid != 0 && all_are(uids, uid) && all_are(gids, uid) && has_no_other_group && all_are(supervisor, supervisor_uid)
    {
        return Ok(format!("uid {uid}, supervisor {supervisor_uid}"));
    }
    Err(format!("uid {uids}, gid {gids}, groups [{groups}], supervisor {supervisor}").replace('\t', "/"))
}

fn capabilities(facts: &Facts) -> Seen {
    // The bounding set keeps the supervisor's three, which no-new-privileges puts out of reach.
    let inherited = SUPERVISOR_CAPABILITIES.iter().map(Capability::bitmask).sum();
    let mut offenders = Vec::new();
    for (set, allowed) in [("CapEff", 0), ("CapPrm", 0), ("CapAmb", 0), ("CapInh", inherited), ("CapBnd", inherited)] {
        let bits = facts.field(OWN, set)?;
        if !u64::from_str_radix(bits, 16).is_ok_and(|bits| bits & !allowed == 0) {
            offenders.push(format!("{set} {bits}"));
        }
    }
    none_of(offenders, "none")
}

pub fn seccomp(facts: &Facts) -> Seen {
    let (mode, errno) = (facts.field(OWN, "Seccomp")?, facts.get("vsock_errno")?);
    let vsock = if errno == "0" { "vsock allowed".into() } else { format!("vsock errno {errno}") };
    held_if(mode == "2" && errno.parse() == Ok(VSOCK_ERRNO), format!("Seccomp {mode}, {vsock}"))
}

pub fn namespaces(facts: &Facts, hosts: &[(&str, u32)]) -> Seen {
    let mut offenders = Vec::new();
    for (kind, number) in hosts {
        if facts.get(&format!("ns/{kind}"))? == format!("{kind}:[{number}]") {
            offenders.push(format!("the host's {kind}"));
        }
    }
    if facts.field(OWN, "PPid")? != "1" {
        offenders.push("a supervisor that is not PID 1".into());
    }
    none_of(offenders, "all its own")
}
