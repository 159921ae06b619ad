//! A handler that catches every error, and never raises one.

use super::{Rule, Severity, Site};
use crate::{
    analysis::audit::site::{any_inside, arguments, callees, last_part},
    syntax::children,
};

pub const RULE: Rule = Rule {
    id: "AH-R102",
    severity: Severity::Medium,
    title: "Every error is swallowed",
    impact: "A bug or an outage here looks like success to the caller.",
    remediation: "Catch only the errors that you expect, or raise again once you have logged it.",
};

/// How JavaScript hands an error on without throwing it.
const HANDS_ON: [&str; 6] = ["reject", "rej", "next", "callback", "cb", "done"];

pub fn look(site: &Site) -> Option<String> {
    let is_broad = |name: &str| ["Exception", "BaseException"].contains(&name.trim_start_matches("builtins."));
    let caught = match site.node.kind() {
        "except_clause" => match caught_by(site, site.node) {
            names if names.is_empty() => "except".into(),
            names => format!("except {}", names.into_iter().find(|name| is_broad(name))?),
        },
        "catch_clause" => "catch".into(),
        "call" => {
            let is_all = |argument: &_| site.names.of(*argument).iter().any(|name| is_broad(name));
            return site.calls(|name| name == "contextlib.suppress" && arguments(site.node).iter().any(is_all));
        }
        _ => {
            let does_nothing = |handler: &tree_sitter::Node| {
                handler.child_by_field_name("body").is_some_and(|body| {
                    matches!(body.kind(), "null" | "undefined")
                        || (body.kind() == "statement_block"
                            && children(body).iter().all(|own| own.kind() == "comment"))
                })
            };
            return site
                .calls(|name| name.ends_with(".catch") && arguments(site.node).iter().any(does_nothing))
                .map(|_| ".catch".into());
        }
    };
    let passes_it_on = any_inside(site.node, |node, _| {
        let hands_on = |name: &String| {
            let has_an_error =
                arguments(node).first().is_some_and(|first| !matches!(first.kind(), "null" | "undefined"));
            has_an_error
                && (["sys.exit", "process.exit"].contains(&name.as_str())
                    || (!site.is_python() && HANDS_ON.contains(&last_part(name))))
        };
        matches!(node.kind(), "raise_statement" | "throw_statement") || callees(site.names, node).iter().any(hands_on)
    });
    (!passes_it_on).then_some(caught)
}

/// The exceptions that an `except` names.
pub fn caught_by(site: &Site, clause: tree_sitter::Node) -> Vec<String> {
    let named = children(clause).into_iter().filter(|part| !matches!(part.kind(), "block" | "comment"));
    let bare = named.filter_map(|part| if part.kind() == "as_pattern" { part.named_child(0) } else { Some(part) });
    bare.flat_map(|part| if part.kind() == "tuple" { children(part) } else { vec![part] })
        .flat_map(|part| site.names.of(part))
        .collect()
}
