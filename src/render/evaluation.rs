//! `evaluate`'s report: agentharness's fields, with weights and a score.

use serde_json::{Value, json};

use super::agentharness::{self, LocalFiles};
use crate::model::{
    Status,
    report::{ClaimResult, Report},
};

fn status_of(result: &ClaimResult) -> &'static str {
    match result.status {
        Status::Supported => "passed",
        Status::Unsupported => "failed",
        Status::Inconclusive => "inconclusive",
        Status::Invalid | Status::UnsupportedEnvironment => "invalid",
    }
}

/// The passed share of the valid cases' weight. The work can make a case inconclusive, so that one stays in.
pub fn score(report: &Report, weights: &[f64]) -> Option<f64> {
    let weight_of = |counts: &dyn Fn(&str) -> bool| {
        let weighted = report.results.iter().zip(weights).filter(|(result, _)| counts(status_of(result)));
        weighted.fold(0.0, |sum, (_, weight)| sum + weight)
    };
    let valid = weight_of(&|status| status != "invalid");
    (valid > 0.0).then(|| weight_of(&|status| status == "passed") / valid)
}

/// A registered suite comes with no weights, and gets no score.
pub fn document(report: &Report, local: &LocalFiles, suite_id: &str, weights: &[f64]) -> Value {
    let mut document = agentharness::verify_run(report, local);
    for (index, result) in report.results.iter().enumerate() {
        let fields = &mut document["results"][index];
        fields["verdict"] = json!(result.status);
        fields["status"] = json!(status_of(result));
        fields["case_id"] = json!(result.claim_id);
        fields["case_type"] = json!(result.claim_type);
        fields["weight"] = json!(weights.get(index));
    }
    let count = |status| (status, report.results.iter().filter(|result| status_of(result) == status).count());
    document["summary"] = ["passed", "failed", "invalid", "inconclusive"].map(count).into_iter().collect();
    document["score"] = json!(score(report, weights));
    document["suite_id"] = json!(suite_id);
    document["suite_path"] = document["claims_path"].clone();
    document["suite_sha256"] = document["claims_sha256"].clone();
    let theirs = ["claims_path", "claims_sha256", "feedback", "audit_trail", "notes"];
    if let Some(fields) = document.as_object_mut() {
        fields.retain(|name, _| !theirs.contains(&name.as_str()));
    }
    document
}
