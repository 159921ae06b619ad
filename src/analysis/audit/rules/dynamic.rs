//! Code that is chosen at run time, which no reading can follow.

use super::{Rule, Severity, Site};
use crate::analysis::audit::site::arguments;

pub const RULE: Rule = Rule {
    id: "AH-U101",
    severity: Severity::Low,
    title: "Code chosen at run time",
    impact: "What this reaches cannot be audited, and a model that chooses the name could reach anything.",
    remediation: "Look the name up in a table of what is allowed.",
};

pub fn look(site: &Site) -> Option<String> {
    let is_computed = |place: usize| arguments(site.node).get(place).is_some_and(|own| site.literal(*own).is_none());
    if site.node.kind() == "subscript_expression" {
        let owner = site
            .node
            .child_by_field_name("object")
            .filter(|owner| owner.kind() == "identifier")
            .map(|own| site.source.text(own))?;
        let is_global = matches!(&*owner, "globalThis" | "global" | "window");
        return (is_global && site.literal(site.node.child_by_field_name("index")?).is_none())
            .then(|| format!("{owner}[]"));
    }
    site.calls(|name| match (site.is_python(), name) {
        (true, "getattr") => is_computed(1),
        (true, "__import__" | "importlib.import_module") | (false, "require" | "import") => is_computed(0),
        (true, "globals" | "locals" | "eval" | "exec") | (false, "eval" | "Function") => true,
        _ => false,
    })
}
