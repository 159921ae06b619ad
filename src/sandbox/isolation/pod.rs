//! The checks for a Pod, in which the supervisor makes up for what the `restricted` level does not let it ask for.

use super::{
    Facts, Seen, held_if, limits, mounts, network, none_of,
    process::{self, HOST_NAMESPACES, OWN},
};
use crate::model::{policy::Limits, run::Check};

const REWRITTEN: &str = "Look for an admission webhook or a runtime setting that changes Pods.";
const NO_NETWORK: &str = "Set `kubernetes.runtime_class` to a class whose handler makes no interface, as in \
    packaging/kubernetes. A NetworkPolicy is not proof.";
const KERNEL: &str = "Use nodes with Linux 6.2 or later, with Landlock among their security modules.";
const ALWAYS_WEAKER: [&str; 5] = [
    "The command has its supervisor's uid. Landlock keeps them apart, but lets it change the modes of the supervisor's files.",
    "System calls are filtered by the runtime's default profile and a few more denials, not by reprove's own list.",
    "The process limit counts everything on the node that has this uid.",
    "The number of files is watched, not capped.",
    "The node's container log holds the run's output, unmasked, until the Pod is removed.",
];

pub fn checks(facts: &Facts, uid: u32, limits: &Limits) -> Vec<Check> {
    let reached = facts.get("reached").and_then(|lines| none_of(lines.lines().collect(), "nothing reached"));
    let mut checks = vec![
        network::check(facts, NO_NETWORK),
        Check::new("user", format!("uid {uid}"), process::user(facts, uid, uid), REWRITTEN),
        supervisor(reached),
    ];
    checks.extend(process::privileges(facts).map(for_a_pod));
    checks.extend([
        Check::new("seccomp", "the runtime's filter, and reprove's", seccomp(facts), REWRITTEN),
        Check::new(
            "namespaces",
            "its own pid, ipc and uts",
            process::namespaces(facts, &HOST_NAMESPACES[..3]),
            REWRITTEN,
        ),
    ]);
    checks.extend(mounts::checks(facts, limits, true).map(for_a_pod));
    let [memory, swap, pids, cpu, open_files] = limits::checks(facts, limits).map(for_a_pod);
    checks.extend([
        no_less(memory, (limits.memory_mib << 20) as f64),
        swap,
        Check::new("pids", pids.required, processes(facts, limits.pids), KERNEL),
        no_less(cpu, limits.cpus - 0.011),
        open_files,
    ]);
    checks
}

pub fn for_a_pod(check: Check) -> Check {
    Check { remedy: REWRITTEN.into(), ..check }
}

/// A limit that the cluster lowered would be blamed on the work.
fn no_less(check: Check, least: f64) -> Check {
    let held = check.held && check.seen.parse().is_ok_and(|seen: f64| seen >= least);
    Check { held, required: check.required.replace("at most ", ""), ..check }
}

pub fn cannot_confine(error: &str) -> Check {
    supervisor(Err(format!("that it cannot confine a process ({error})")))
}

pub fn weaker(facts: &Facts) -> Vec<String> {
    // Under cgroup v1, Kubernetes gives a Pod none of its own.
    let shares_cgroups = process::namespaces(facts, &HOST_NAMESPACES[3..]).is_err();
    let sometimes = shares_cgroups.then_some("The command sees the names of its cgroups on the node.");
    ALWAYS_WEAKER.into_iter().chain(sometimes).map(Into::into).collect()
}

fn supervisor(seen: Seen) -> Check {
    Check::new("supervisor", "out of the command's reach", seen, KERNEL)
}

fn seccomp(facts: &Facts) -> Seen {
    let count = facts.field(OWN, "Seccomp_filters")?;
    held_if(count.parse().is_ok_and(|count: u32| count >= 2), format!("{count} filters"))?;
    process::seccomp(facts)
}

fn processes(facts: &Facts, most: u64) -> Seen {
    // Without it, a run that met the limit would pass for one that failed by itself.
    facts.get("pids.peak").or_else(|_| facts.get("pids/pids.peak"))?;
    let mut limits = facts.get("/proc/self/limits")?.lines();
    let hard =
        limits.find_map(|line| line.strip_prefix("Max processes")?.split_whitespace().nth(1)).unwrap_or("no limit");
    held_if(hard.parse().is_ok_and(|hard: u64| hard <= most), hard.into())
}
