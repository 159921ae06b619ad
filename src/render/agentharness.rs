//! The report with agentharness's fields added, so that programs written for it keep working.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{
    evidence,
    model::{
        Status,
        report::{ClaimResult, Report, RunReport},
        run::Role,
    },
    protocol::WORKSPACE,
};

/// What only the client knows.
#[derive(Default)]
pub struct LocalFiles {
    pub workspace: Option<PathBuf>,
    pub run: Option<Input>,
    pub claims: Option<Input>,
    pub evidence: Option<PathBuf>,
    pub report_written: Option<PathBuf>,
    pub trace_path: Option<PathBuf>,
    pub never_rerun: bool,
}

/// A file that the caller gave, with its digest.
pub struct Input {
    pub path: Option<PathBuf>,
    pub sha256: String,
}

fn shown(path: Option<impl AsRef<Path>>) -> Value {
    json!(path.map(|path| path.as_ref().to_string_lossy().into_owned()))
}

fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

pub fn verify_run(report: &Report, local: &LocalFiles) -> Value {
    let mut document = json!(report);
    for (index, result) in report.results.iter().enumerate() {
        document["results"][index]["audit"] = audit(result, report, local);
    }
    let digest = |input: &Option<Input>| json!(input.as_ref().map(|input| &input.sha256));
    let path = |input: &Option<Input>| shown(input.as_ref().and_then(|input| input.path.as_ref()));
    let blocking = report.results.iter().filter(|result| result.status != Status::Supported);
    let items: Vec<_> = blocking.map(feedback).collect();
    let policy = report.policy.as_ref();
    let added = json!({
        "workspace": shown(local.workspace.as_ref()),
        "artifact_dir": shown(local.evidence.as_ref()),
        "run_path": path(&local.run),
        "claims_path": path(&local.claims),
        "run_sha256": digest(&local.run),
        "claims_sha256": digest(&local.claims),
        "feedback": {"summary": document["summary"], "blocking_claim_ids": report.blocking_claim_ids, "items": items},
        "notes": report.gating_errors,
        "report_written": shown(local.report_written.as_ref()),
        "trace_path": shown(local.trace_path.as_ref()),
        "audit_trail": {
            "run_sha256": digest(&local.run),
            "claims_sha256": digest(&local.claims),
            "policy": {
                "mode": if local.never_rerun { "never" } else { "auto" },
                "timeout_seconds": policy.map(|policy| policy.limits.timeout_seconds),
                "working_dir_mode": "workspace-relative",
                "allowed_command_prefixes": policy.map(|policy| &policy.allowed_commands),
                "allowed_env_names": policy.map(|policy| &policy.environment_names),
            },
        },
    });
    extend(&mut document, added);
    document
}

pub fn check(report: &Report, local: &LocalFiles, command: &str, verification: Value) -> Value {
    let isolated = report.runs().next().is_some() && report.runs().all(RunReport::was_isolated);
    let mut document = json!(report.head);
    let shared = [
        "error",
        "run_id",
        "verification_id",
        "mode",
        "base_commit",
        "base_source",
        "changed_files",
        "not_proven",
        "artifact_dir",
        "run_path",
        "claims_path",
    ];
    for field in shared {
        document[field] = verification[field].clone();
    }
    ["caught", "failures", "split", "mutation"]
        .into_iter()
        .for_each(|field| document[field] = verification["results"][0][field].clone());
    let added = json!({
        "command": as_reported(command, report),
        "original_workspace": shown(local.workspace.as_ref()),
        "snapshot_workspace": WORKSPACE,
        "report_path": shown(local.evidence.as_ref().map(|folder| folder.join(evidence::REPORT))),
        "isolation": {
            "mode": "container",
            "command_cwd_is_snapshot": true,
            "original_workspace_write_protected": true,
            "network_isolated": isolated,
            "host_filesystem_isolated": isolated,
            "warning": (!isolated).then_some("No sandbox was proved, so no command was started."),
        },
    });
    extend(&mut document, added);
    document["verification"] = verification;
    document
}

/// The daemon also masks values that only it knows, so its wording of the command is the one to show.
fn as_reported(command: &str, report: &Report) -> String {
    let is_its_masking = |reported: &&String| {
        let parts: Vec<_> = reported.split(crate::secrets::MASK).map(regex::escape).collect();
        let whole = regex::Regex::new(&format!("(?s)^{}$", parts.join(".+")));
        parts.len() > 1 && whole.is_ok_and(|whole| whole.is_match(command.trim()))
    };
    crate::secrets::mask_text(
        report.runs().map(|run| &run.command).find(is_its_masking).map_or(command, String::as_str),
    )
}

/// One JSON object a line. Events are named after the command and what it judges.
pub fn trace(report: &Report, started_at: jiff::Timestamp, [command, item]: [&str; 2]) -> String {
    let event = |ts, event: &str, payload| (ts, format!("{command}_{event}"), payload);
    let claims =
        report.results.iter().map(|result| event(report.evaluated_at, &format!("{item}_finished"), feedback(result)));
    let started = event(started_at, "started", json!({format!("{item}_count"): report.results.len()}));
    trace_lines(
        &report.run_id,
        [started].into_iter().chain(claims).chain([event(report.evaluated_at, "finished", json!(report.head))]),
    )
}

pub fn trace_lines(run_id: &str, events: impl Iterator<Item = (jiff::Timestamp, String, Value)>) -> String {
    let trace_id = format!("{:032x}", fastrand::u128(..));
    let line = |(ts, event_type, payload)| {
        format!(
            "{}\n",
            json!({"ts": ts, "trace_id": trace_id, "run_id": run_id, "event_type": event_type, "payload": payload})
        )
    };
    events.map(line).collect()
}

fn feedback(result: &ClaimResult) -> Value {
    let ClaimResult { claim_id, claim_type, statement, status, reason_code, reason, evidence, truth_source, .. } =
        result;
    json!({
        "claim_id": claim_id,
        "claim_type": claim_type,
        "statement": statement,
        "status": status,
        "reason_code": reason_code,
        "reason": reason,
        "evidence": evidence,
        "truth_source": truth_source,
    })
}

fn audit(result: &ClaimResult, report: &Report, local: &LocalFiles) -> Value {
    if !report.gating_errors.is_empty() {
        json!({"gating_errors": report.gating_errors})
    } else if result.runs.is_empty() {
        json!({})
    } else {
        let own = result.runs.iter().filter(|run| run.role == Role::Candidate);
        json!({"commands": own.map(|run| command(run, result, report, local)).collect::<Vec<_>>()})
    }
}

fn command(run: &RunReport, result: &ClaimResult, report: &Report, local: &LocalFiles) -> Value {
    let execution = run.execution.as_ref();
    let streams = execution.iter().flat_map(|execution| [("stdout", &execution.stdout), ("stderr", &execution.stderr)]);
    let log = |name: &str| shown(local.evidence.as_ref().map(|folder| folder.join(name)));
    let evidence: Vec<_> = streams
        .map(|(role, output)| json!({"role": role, "path": log(&output.log), "sha256": output.sha256}))
        .collect();
    let of_stream = |index: usize, field: &str| evidence.get(index).map(|stream| &stream[field]);
    let finished_at =
        execution.and_then(|ran| ran.started_at.checked_add(std::time::Duration::from_millis(ran.duration_ms)).ok());
    json!({
        "command": run.command,
        "declared_exit_code": run.declared_exit_code,
        "evidence": evidence,
        "reexecution": {
            "attempted": run.was_isolated(),
            "allowed": true,
            "completed": execution.is_some_and(|execution| execution.exit_code.is_some()),
            "command": run.command,
            "command_tokens": ["sh", "-c", run.command],
            "reason": result.reason,
            "exit_code": execution.and_then(|execution| execution.exit_code),
            "stdout_path": of_stream(0, "path"),
            "stderr_path": of_stream(1, "path"),
            "stdout_sha256": of_stream(0, "sha256"),
            "stderr_sha256": of_stream(1, "sha256"),
            "cwd": Path::new(WORKSPACE).join(&run.working_dir).components().collect::<PathBuf>(),
            "timeout_seconds": report.policy.as_ref().map(|policy| policy.limits.timeout_seconds),
            "timed_out": execution.is_some_and(|execution| execution.timed_out),
            "started_at": execution.map(|execution| execution.started_at),
            "finished_at": finished_at,
            "duration_ms": execution.map(|execution| execution.duration_ms),
        },
    })
}
