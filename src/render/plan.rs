//! A plan's report and trace, with agentharness's field names.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::agentharness::LocalFiles;
use crate::{model::report::plan::PlanReport, secrets::mask_json};

impl PlanReport {
    pub fn document(&self, local: &LocalFiles) -> Value {
        let shown = |path: Option<&Path>| json!(path.map(Path::to_string_lossy));
        let mut document: Value = serde_json::from_str(&mask_json(self)).unwrap_or_default();
        let steps = document["steps"].as_array_mut().into_iter().flatten();
        for attempt in steps.filter_map(|step| step["attempts"].as_array_mut()).flatten() {
            for stream in ["stdout_path", "stderr_path"] {
                let saved =
                    local.evidence.as_ref().zip(attempt[stream].as_str()).map(|(folder, name)| folder.join(name));
                attempt[stream] = shown(saved.as_deref());
            }
        }
        document["plan_path"] = shown(local.run.as_ref().and_then(|plan| plan.path.as_deref()));
        document["plan_sha256"] = json!(local.run.as_ref().map(|plan| &plan.sha256));
        for (field, path) in [
            ("workspace", &local.workspace),
            ("artifact_dir", &local.evidence),
            ("report_written", &local.report_written),
            ("trace_path", &local.trace_path),
        ] {
            document[field] = shown(path.as_deref());
        }
        document
    }

    /// One JSON object a line.
    pub fn trace(&self, started_at: Timestamp) -> String {
        let mut events = vec![(started_at, "plan_started", json!({"plan_id": self.plan_id}))];
        for step in &self.steps {
            let now = |events: &[(Timestamp, _, _)]| events.last().map_or(started_at, |event| event.0);
            events.push((now(&events), "step_started", json!({"step_id": step.step_id})));
            for own in &step.attempts {
                let mut payload =
                    json!({"step_id": step.step_id, "target_name": own.target_name, "attempt": own.attempt});
                events.push((own.started_at, "attempt_started", payload.clone()));
                (payload["exit_code"], payload["succeeded"]) = (json!(own.exit_code), json!(own.succeeded));
                payload["retry_scheduled"] = json!(own.retry_scheduled);
                events.push((own.finished_at, "attempt_finished", payload));
            }
            events.push((
                now(&events),
                "step_finished",
                json!({"step_id": step.step_id, "ok": step.ok, "winner": step.winner}),
            ));
        }
        events.push((Timestamp::now(), "plan_finished", json!(self.head)));
        super::agentharness::trace_lines(
            &self.plan_id,
            events.into_iter().map(|(ts, event, payload)| (ts, format!("resilience_{event}"), payload)),
        )
    }
}
