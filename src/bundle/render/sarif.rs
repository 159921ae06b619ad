//! SARIF 2.1.0. Each claim that is not supported is an error, and so is each thing that was caught at a known line.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Bundle, Row, plain};
use crate::{claim::Status, report::to_json, snapshot::RelPath};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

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
    to_json(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "reprove", "version": bundle.report.tool_version, "rules": rules}},
            "invocations": [{"executionSuccessful": head.verdict < Status::Invalid, "exitCode": head.verdict.exit_code()}],
            "results": results,
            "properties": {
                "verdict": head.verdict,
                "reason_code": head.reason_code,
                "trace_digest": bundle.trace.digests.trace_digest,
                "not_proven": bundle.not_proven,
            },
        }],
    }))
}

fn result(row: &Row, text: &str, location: Value) -> Value {
    // In a message, brackets make a link and braces a placeholder.
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    let text = escapes.iter().fold(plain(text), |text, (special, escaped)| text.replace(special, escaped));
    json!({"ruleId": row.code, "kind": "fail", "level": "error", "message": {"text": text}, "locations": [location]})
}

fn location(path: &RelPath, line: Option<usize>) -> Value {
    let uri = utf8_percent_encode(&path.text(), IN_A_PATH).to_string();
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.unwrap_or(1).max(1)}}})
}
