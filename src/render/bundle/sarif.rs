//! SARIF 2.1.0. Each claim that is not supported is an error, and so is each thing that was caught at a known line.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Bundle, Row};
use crate::{
    model::{Status, tree::RelPath},
    render::sarif::{self, location},
};

pub fn render(bundle: &Bundle) -> String {
    let (mut rows, head) = (bundle.rows(), &bundle.report.head);
    rows.retain(|row| row.status != Status::Supported);
    let subfolder = bundle.record.grounds.as_ref().and_then(|grounds| grounds.notes.subfolder.as_deref());
    let workspace = RelPath::typed(subfolder.unwrap_or_default()).unwrap_or_default();
    let mut results = Vec::new();
    for row in &rows {
        let mut located = row.caught.iter().filter_map(|caught| {
            let path = workspace.join(RelPath::typed(caught.path.as_ref()?).ok()?.as_bytes()).ok()?;
            Some((&caught.text, location(&path, caught.line)))
        });
        let first = located.next().map_or_else(|| location(&workspace, None), |(_, location)| location);
        results.push(result(row, &format!("{} is {}. {}", row.id, row.status, row.reason), first));
        results.extend(located.map(|(text, location)| result(row, text, location)));
    }
    let rule = |row: &Row| {
        let description = format!("The claim is {}: {}", row.status, row.code.to_string().replace('_', " "));
        (row.code.to_string(), json!({"id": row.code, "shortDescription": {"text": description}}))
    };
    let rules: Vec<_> = rows.iter().map(rule).collect::<BTreeMap<_, _>>().into_values().collect();
    let properties = json!({"trace_digest": bundle.trace.digests.trace_digest, "not_proven": bundle.not_proven});
    sarif::document(head, &bundle.report.tool_version, rules, results, properties)
}

fn result(row: &Row, text: &str, location: Value) -> Value {
    json!({"ruleId": row.code, "kind": "fail", "level": "error", "message": sarif::message(text), "locations": [location]})
}
