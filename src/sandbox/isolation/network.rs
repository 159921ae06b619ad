//! Reads interfaces and routes. No packet is sent.

use super::{Facts, Seen, none_of};
use crate::model::run::Check;

const IFF_UP: u32 = 1;

pub fn check(facts: &Facts, remedy: &str) -> Check {
    Check::new("network", "only loopback up or routed", seen(facts), remedy)
}

fn seen(facts: &Facts) -> Seen {
    let is_up =
        |flags: &str| !u32::from_str_radix(flags.trim_start_matches("0x"), 16).is_ok_and(|flags| flags & IFF_UP == 0);
    // The kernel puts tunnel devices into every namespace when their modules are loaded. They stay down.
    let interfaces = facts.get("interfaces")?.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
    let up: Vec<_> = interfaces.filter(|(_, flags)| is_up(flags)).map(|(name, _)| name).collect();
    if !up.contains(&"lo") {
        return Err("no working loopback".into());
    }
    let ipv4 = facts.get("/proc/net/route")?.lines().skip(1).filter_map(|line| line.split_whitespace().next());
    // A kernel without IPv6 has no such table.
    let ipv6 =
        facts.get("/proc/net/ipv6_route").unwrap_or_default().lines().filter_map(|line| line.split_whitespace().last());

    let up = up.into_iter().filter(|name| *name != "lo").map(|name| format!("{name} up"));
    let routed = ipv4.chain(ipv6).filter(|name| *name != "lo").map(|name| format!("a route through {name}"));
    none_of(up.chain(routed).collect(), "lo up, no route out")
}
