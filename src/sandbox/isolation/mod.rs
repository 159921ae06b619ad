//! Decides, from what a process inside the container sees, whether it is isolated.
//!
//! Engines accept and echo settings that they then drop, so only these readings count. A reading that
//! is absent or cannot be parsed is a miss.

mod limits;
mod mounts;
mod network;
mod pod;
mod process;
mod record;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use limits::open_files_granted;
pub use pod::for_a_pod;
pub use process::SUPERVISOR_CAPABILITIES;
pub use record::{as_requested, differing};

use crate::model::{
    Error,
    policy::Limits,
    run::{Aborted, Check, Isolation, Placement},
};

/// What was seen: `Ok` if the property held.
pub type Seen = Result<String, String>;

impl Check {
    pub fn new(property: &str, required: impl Into<String>, seen: Seen, remedy: &str) -> Self {
        Self {
            property: property.into(),
            held: seen.is_ok(),
            required: required.into(),
            seen: seen.unwrap_or_else(|miss| miss),
            remedy: remedy.into(),
        }
    }
}

impl Placement {
    pub fn new(name: String, node: String, facts: &BTreeMap<String, String>) -> Self {
        Self { name, node, weaker_than_docker: pod::weaker(&Facts(facts)) }
    }
}

/// What one container has to show.
pub struct Requirements {
    pub uid: u32,
    pub limits: Limits,
    pub is_pod: bool,
    /// What its host said of it when it made it.
    pub on_record: Isolation,
}

impl Requirements {
    /// Every check, if all held.
    pub fn met_by(&self, facts: &BTreeMap<String, String>) -> Result<Isolation, Aborted> {
        let mut isolation = self.on_record.clone();
        isolation.checks.splice(..0, measure(facts, self.uid, &self.limits, self.is_pod));
        if isolation.held() {
            return Ok(isolation);
        }
        let misses = isolation.checks.iter().filter(|check| !check.held);
        let explain = |check: &Check| {
            format!("{}: required {}, saw {}. {}", check.property, check.required, check.seen, check.remedy)
        };
        let explanations: Vec<_> = misses.map(explain).collect();
        let reason = format!("Isolation was not proved, so the command was not started. {}", explanations.join(" "));
        Err(Aborted { error: Error::isolation_failed(reason), isolation: Some(isolation) })
    }
}

pub(super) const REWRITTEN: &str = "Look for a proxy, plugin or engine default that changes the containers it creates.";

pub fn measure(facts: &BTreeMap<String, String>, uid: u32, limits: &Limits, is_pod: bool) -> Vec<Check> {
    let facts = Facts(facts);
    if let Ok(error) = facts.get("probe_error") {
        return vec![if is_pod { pod::cannot_confine(error) } else { process::cannot_switch_user(uid, error) }];
    }
    // gVisor's kernel gives this fixed date, or its own name. Every other reading would miss, with the wrong remedy.
    if facts
        .get("/proc/version")
        .is_ok_and(|kernel| kernel.contains("Jan 10 15:06:54 PST 2016") || kernel.contains("gvisor"))
    {
        let seen = Err("gVisor, which shows no limits and no system call filter".into());
        let remedy = if is_pod {
            "Use a RuntimeClass whose handler is runc."
        } else {
            "Set the policy's `sandbox.runtime` to `runc`."
        };
        return vec![Check::new("kernel", "one that shows what is in force", seen, remedy)];
    }
    if is_pod {
        return pod::checks(&facts, uid, limits);
    }
    let mut checks = vec![network::check(&facts, REWRITTEN)];
    checks.extend(process::checks(&facts, uid));
    checks.extend(mounts::checks(&facts, limits, false));
    checks.extend(limits::checks(&facts, limits));
    checks
}

struct Facts<'a>(&'a BTreeMap<String, String>);

impl Facts<'_> {
    fn get(&self, name: &str) -> Result<&str, String> {
        self.0.get(name).map(|value| value.trim()).ok_or_else(|| format!("no readable {name}"))
    }

    /// A value from a file of `Key: value` lines.
    fn field(&self, file: &str, key: &str) -> Result<&str, String> {
        let mut rows = self.get(file)?.lines().filter_map(|line| line.split_once(':'));
        rows.find(|(name, _)| *name == key).map(|(_, value)| value.trim()).ok_or_else(|| format!("no {key} in {file}"))
    }
}

fn held_if(held: bool, seen: String) -> Seen {
    if held { Ok(seen) } else { Err(seen) }
}

/// Holds if there are no offenders, and otherwise names them.
fn none_of(offenders: Vec<impl std::fmt::Display>, otherwise: &str) -> Seen {
    if offenders.is_empty() { Ok(otherwise.into()) } else { Err(crate::text::abbreviated_list(offenders)) }
}
