//! An endless loop that catches failures, and has no way out.

use tree_sitter::Node;

use super::{Rule, Severity, Site, broad_handlers::caught_by};
use crate::analysis::audit::site::{any_inside, callees, last_part};

pub const RULE: Rule = Rule {
    id: "AH-R103",
    severity: Severity::High,
    title: "Retry loop with no way out",
    impact: "A failure that lasts is retried for ever, and paid for each time.",
    remediation: "Count the attempts or set a deadline, and raise when it is reached.",
};

/// These are answers to a look-up or a poll, and no failure.
const NOT_FAILURES: [&str; 6] =
    ["KeyError", "IndexError", "Empty", "QueueEmpty", "StopIteration", "StopAsyncIteration"];
/// `next` and `input` leave by raising, once there is no more.
const LEAVE: [&str; 7] = ["input", "sys.exit", "os._exit", "exit", "process.exit", "next", "anext"];

pub fn look(site: &Site) -> Option<String> {
    if !is_endless(site, site.node) {
        return None;
    }
    let body = site.node.child_by_field_name("body")?;
    let catches_a_failure = any_inside(body, |node, parents| {
        let is_a_failure = || {
            let names = caught_by(site, node);
            names.is_empty() || names.iter().any(|name| !NOT_FAILURES.contains(&last_part(name)))
        };
        // An endless loop inside answers for its own handlers.
        (node.kind() == "catch_clause" || (node.kind() == "except_clause" && is_a_failure()))
            && !parents.iter().any(|parent| is_endless(site, *parent))
    });
    let leaves = any_inside(body, |node, parents| match node.kind() {
        // Whoever consumes a generator decides when it ends.
        "return_statement" | "raise_statement" | "throw_statement" | "yield" | "yield_expression" => true,
        "break_statement" => node.child_by_field_name("label").is_some() || !is_caught_on_the_way(node, parents),
        _ => callees(site.names, node).iter().any(|name| LEAVE.contains(&name.as_str())),
    });
    (catches_a_failure && !leaves).then(|| "endless loop".into())
}

fn is_endless(site: &Site, node: Node) -> bool {
    let is_a_loop = matches!(node.kind(), "while_statement" | "do_statement")
        || (node.kind() == "for_statement" && !site.is_python());
    is_a_loop && {
        let condition = site.source.field(node, "condition");
        let condition = condition.trim_matches(['(', ')', ';', ' ']);
        matches!(condition, "True" | "true" | "") || condition.parse::<i64>().is_ok_and(|number| number != 0)
    }
}

/// Whether an inner loop or a switch takes this `break`. One in a Python loop's `else` belongs to the loop outside.
fn is_caught_on_the_way(node: Node, parents: &[Node]) -> bool {
    let takes_it = |pair: &[Node]| {
        matches!(
            pair[0].kind(),
            "while_statement" | "for_statement" | "for_in_statement" | "do_statement" | "switch_statement"
        ) && pair[1].kind() != "else_clause"
    };
    [parents, &[node]].concat().windows(2).any(takes_it)
}
