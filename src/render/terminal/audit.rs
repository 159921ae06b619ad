//! An audit, by rule.

use std::collections::BTreeMap;

use super::{Page, style_of};
use crate::model::{
    Status,
    audit::{Audit, Risk, Severity},
    report::Head,
};

pub fn audit(head: &Head, audit: &Audit) -> String {
    let (mut page, mut by_rule) = (Page::default(), BTreeMap::<_, Vec<_>>::new());
    audit
        .findings
        .iter()
        .for_each(|risk| by_rule.entry((std::cmp::Reverse(risk.severity), &risk.rule_id)).or_default().push(risk));
    for risks in by_rule.values() {
        let Risk { rule_id, severity, title, impact, remediation, .. } = risks[0];
        let status = if *severity >= Severity::High { Status::Unsupported } else { Status::Inconclusive };
        page.styled(&style_of(status), &format!("{severity} "), &format!("{rule_id}: {title}"));
        page.fact("  Why", impact);
        page.fact("  Change", remediation);
        for Risk { path, line, symbol, detail, id, .. } in risks {
            page.line(&format!("  - {path}:{line} in {symbol}: {detail} ({id})"));
        }
        page.blank();
    }
    for file in &audit.not_examined {
        page.fact("Not examined ", &format!("{}: {}", file.path, file.reason));
    }
    audit
        .expired
        .iter()
        .for_each(|own| page.fact("Expired", &format!("the suppression of {} in {}", own.rule_id, own.path)));
    if !audit.suppressed.is_empty() {
        page.fact("Suppressed", &format!("{}, which --json lists", audit.suppressed.len()));
    }
    page.0 += &Page::headed(head).0;
    page.finish()
}
