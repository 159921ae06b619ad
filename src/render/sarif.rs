//! The parts of SARIF 2.1.0 that verdicts and audits share.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{
    model::{Status, report::Head, tree::RelPath},
    text::{printable, to_json},
};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn document(head: &Head, version: &str, rules: Vec<Value>, results: Vec<Value>, mut properties: Value) -> String {
    (properties["verdict"], properties["reason_code"]) = (json!(head.verdict), json!(head.reason_code));
    to_json(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "reprove", "version": version, "rules": rules}},
            "invocations": [{"executionSuccessful": head.verdict < Status::Invalid, "exitCode": head.verdict.exit_code()}],
            "results": results,
            "properties": properties,
        }],
    }))
}

/// In a message, brackets make a link and braces a placeholder.
pub fn message(text: &str) -> Value {
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    json!({"text": escapes.iter().fold(printable(text), |text, (special, escaped)| text.replace(special, escaped))})
}

pub fn location(path: &RelPath, line: Option<usize>) -> Value {
    let uri = utf8_percent_encode(&path.text(), IN_A_PATH).to_string();
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.unwrap_or(1).max(1)}}})
}
