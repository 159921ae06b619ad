//! An audit as Markdown for an agent, and as SARIF.

use serde_json::json;

use super::sarif;
use crate::{
    analysis::audit::rules,
    model::{
        audit::{Audit, Severity},
        report::Head,
        tree::RelPath,
    },
    text::code_span,
};

pub fn markdown(head: &Head, audit: &Audit) -> String {
    let mut page = format!("# Audit\n\n{}\n", code_span(&head.reason));
    for rule in rules::all() {
        let own: Vec<_> = audit.findings.iter().filter(|risk| risk.rule_id == rule.id).collect();
        page.extend((!own.is_empty()).then(|| {
            format!(
                "\n## {} ({}): {}\n\n{}\n\n**Change:** {}\n\n",
                rule.id, rule.severity, rule.title, rule.impact, rule.remediation
            )
        }));
        for risk in own {
            let [place, symbol, detail] =
                [&format!("{}:{}", risk.path, risk.line), &risk.symbol, &risk.detail].map(|text| code_span(text));
            page += &format!("- [ ] {place} in {symbol}: {detail} ({})\n", risk.id);
        }
    }
    if !audit.not_examined.is_empty() {
        page.push_str("\n## Not examined\n\n");
    }
    page.extend(audit.not_examined.iter().map(|file| format!("- {}: {}\n", code_span(&file.path), file.reason)));
    page
}

/// `subfolder` is where the audited folder is in its repository.
pub fn sarif(head: &Head, audit: &Audit, subfolder: &RelPath) -> String {
    let level = |severity| match severity {
        Severity::Low => "note",
        Severity::Medium => "warning",
        Severity::High | Severity::Critical => "error",
    };
    let location = |path: &str, line| sarif::location(&subfolder.join(path.as_bytes()).unwrap_or_default(), line);
    let rules = rules::all().map(|rule| {
        json!({
            "id": rule.id, "shortDescription": {"text": rule.title}, "fullDescription": {"text": rule.impact},
            "help": {"text": rule.remediation}, "defaultConfiguration": {"level": level(rule.severity)},
        })
    });
    let rules = rules.chain([json!({"id": "not-examined", "shortDescription": {"text": "The file was not examined"}})]);
    let found = audit.findings.iter().map(|risk| {
        let text = format!("{}: {} in {}. {} {}", risk.title, risk.detail, risk.symbol, risk.impact, risk.remediation);
        json!({
            "ruleId": risk.rule_id, "level": level(risk.severity), "message": sarif::message(&text),
            "locations": [location(&risk.path, Some(risk.line))], "partialFingerprints": {"reprove/v1": risk.id},
        })
    });
    let unexamined = audit.not_examined.iter().map(|file| {
        let message = sarif::message(&format!("Not examined: {}.", file.reason));
        json!({"ruleId": "not-examined", "level": "warning", "message": message, "locations": [location(&file.path, None)]})
    });
    sarif::document(
        head,
        env!("CARGO_PKG_VERSION"),
        rules.collect(),
        found.chain(unexamined).collect(),
        json!({"reason": head.reason}),
    )
}
