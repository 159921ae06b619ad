//! JavaScript that changes Node's `assert`, under whatever name it holds the module. Calling it is ordinary.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use tree_sitter::Node;

use crate::{
    model::analysis::{Trip, Tripped},
    syntax::{Source, line_of, walk},
    text::{first_characters, pattern},
};

static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"(node:)?assert(/strict)?"$"#));

pub fn changes_to_assert(source: &Source) -> Vec<Tripped> {
    let (mut names, mut found) = (HashSet::new(), Vec::new());
    // Declarations come first in practice, so one pass in order sees each name before its uses.
    walk(source.root(), |node, parents| {
        let start = match (node.kind(), parents) {
            ("string", [.., import]) if import.kind() == "import_statement" && MODULE.is_match(&source.head(node)) => {
                bind(source, *import, &mut names);
                return false;
            }
            ("string", [.., call, _]) if loads_a_module(source, *call) && MODULE.is_match(&source.head(node)) => {
                parents.len() - 2
            }
            ("identifier", _) if names.contains(&*source.text(node)) => parents.len(),
            _ => return true,
        };
        let (mut value, mut is_whole) = (parents.get(start).copied().unwrap_or(node), true);
        for parent in parents[..start].iter().rev() {
            let is_its = |field| parent.child_by_field_name(field) == Some(value);
            match parent.kind() {
                "parenthesized_expression" | "await_expression" => {}
                "as_expression" | "satisfies_expression" | "non_null_expression" | "type_assertion" => {}
                "member_expression" | "subscript_expression" if is_its("object") => {
                    is_whole &= matches!(&*source.field(*parent, "property"), "strict" | "default");
                }
                "variable_declarator" if is_whole && is_its("value") => {
                    if let Some(name) = parent.child_by_field_name("name") {
                        bind(source, name, &mut names);
                    }
                    break;
                }
                kind => {
                    let is_assigned = kind.contains("assignment") && is_its("left") && !is_whole;
                    let is_handed_on = is_whole && matches!(kind, "arguments" | "array" | "assignment_expression");
                    if is_assigned || is_handed_on {
                        let code = first_characters(&source.head(value), 60);
                        found.push(Tripped { trip: Trip::Patches, code, line: line_of(node) });
                    }
                    break;
                }
            }
            value = *parent;
        }
        false
    });
    found
}

fn loads_a_module(source: &Source, call: Node) -> bool {
    let callee = call.child_by_field_name("function").map(|callee| source.head(callee)).unwrap_or_default();
    callee == "import" || callee.contains("equire") || callee.ends_with("getBuiltinModule")
}

fn bind(source: &Source, pattern: Node, names: &mut HashSet<String>) {
    walk(pattern, |node, parents| {
        let picked = parents.last().filter(|parent| matches!(parent.kind(), "import_specifier" | "pair_pattern"));
        let picked =
            picked.and_then(|parent| parent.named_child(0)).or(node.kind().starts_with("shorthand").then_some(node));
        if node.kind().contains("identifier")
            && picked.is_none_or(|name| matches!(&*source.text(name), "strict" | "default"))
        {
            names.insert(source.text(node).into());
        }
        true
    });
}
