//! `run-plan`: retries and fallbacks, in one sandbox.

use serde_json::{Value, json};

use crate::support::{Daemon, Lab, Outcome};

fn run(lab: &Lab, steps: &[Value], flags: &[&str]) -> Outcome {
    let steps: Vec<_> =
        steps.iter().enumerate().map(|(at, targets)| json!({"id": format!("s{at}"), "targets": targets})).collect();
    lab.write("../plan.json", json!({"plan_id": "p", "workspace": "work", "steps": steps}).to_string());
    lab.run(&[&["run-plan", "--plan", "../plan.json"], flags].concat())
}

fn target(command: &str) -> Value {
    json!({"name": command, "command": command, "timeout_seconds": 2, "retry": {"max_attempts": 2, "retry_on_exit_codes": [75]}})
}

fn attempts(outcome: &Outcome, step: usize, field: &str) -> Value {
    outcome.json["steps"][step]["attempts"].as_array().unwrap().iter().map(|attempt| attempt[field].clone()).collect()
}

#[test]
fn files_carry_on_in_the_sandbox_and_every_attempt_is_recorded() {
    let lab = Lab::with(&[("given", "1")]);
    let daemon = Daemon::start(&lab);
    let steps = [
        json!([target("test -e tried || { mkdir tried; echo 2 >> given; exit 75; }")]),
        json!([
            target("exit 75"),
            target("sleep 99"),
            target("absent-program"),
            target("cat given; ls /sys/class/net"),
            target("unused")
        ]),
    ];
    let outcome = run(&lab, &steps, &daemon.with(&["--write-report", "--trace-jsonl", "../trace"]));
    outcome.is("supported", "exited_zero");
    assert_eq!(
        [attempts(&outcome, 0, "exit_code"), attempts(&outcome, 1, "exit_code")],
        [json!([75, 0]), json!([75, 75, null, 127, 0])]
    );
    assert_eq!(attempts(&outcome, 1, "retry_scheduled"), json!([true, false, false, false, false]));
    assert_eq!(lab.read(attempts(&outcome, 1, "stdout_path")[4].as_str().unwrap()), "12\nlo\n");
    assert_eq!((lab.read("work/given"), lab.count_files("work")), ("1".into(), 1));
    assert_eq!(lab.read("plan.resilience-report.json"), outcome.stdout);
    assert_eq!(lab.read("trace").matches("resilience_attempt_finished").count(), 7);
    assert_eq!(lab.containers(), [""; 0]);
}

#[test]
fn a_step_with_no_winner_ends_the_plan_with_its_cause() {
    let lab = Lab::new();
    let failed = run(&lab, &[json!([target("false")]), json!([target("true")])], &[]);
    assert_eq!(failed.is("unsupported", "command_failed").json["steps"].as_array().unwrap().len(), 1);
    run(&lab, &[json!([target("sleep 99"), target("false")])], &[]).is("inconclusive", "timed_out");
    let patient = json!({"name": "a", "command": "false", "retry": {"max_attempts": 2, "backoff_seconds": 1e300, "max_backoff_seconds": 1e300}});
    run(&lab, &[json!([patient])], &[]).is("inconclusive", "timed_out").says("in all");

    lab.policy("limits.memory_mib = 64");
    let after_a_limit = run(&lab, &[json!([target("tail /dev/zero; true"), target("true")])], &[]);
    assert_eq!(attempts(after_a_limit.exits(0), 0, "succeeded"), json!([false, true]));
}

#[test]
fn nothing_runs_unless_the_whole_plan_is_allowed_and_isolated() {
    let lab = Lab::new();
    let steps = [json!([target("true")]), json!([target("false")])];
    run(&lab, &steps, &["--image", "absent"]).is("UNSUPPORTED_ENVIRONMENT", "no_image");
    run(&lab, &[json!([{"name": "a", "command": "true", "working_dir": "absent"}])], &[]).is("invalid", "bad_input");
    for policy in ["commands.allowed = ['true']", "commands.exit_code_only = false"] {
        lab.policy(policy);
        assert_eq!(run(&lab, &steps, &[]).is("invalid", "not_permitted").json["steps"], json!([]));
    }
}
