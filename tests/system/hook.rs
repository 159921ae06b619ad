//! The stop hook, whose protocol fails open.

use serde_json::{Value, json};

use crate::support::{FAILING, Lab, Outcome, PASSING};

fn ask(lab: &Lab, input: &str, flags: &[&str]) -> Value {
    lab.write("../input", input);
    let mut hook = lab.command(&[&["hook"], flags].concat());
    Outcome::of(hook.current_dir("/").stdin(std::fs::File::open(lab.path("input")).unwrap())).exits(0).json.clone()
}

fn event(lab: &Lab, name: &str, has_blocked: bool) -> String {
    json!({"hook_event_name": name, "session_id": "../s", "cwd": lab.file("sub"), "stop_hook_active": has_blocked, "more": 1}).to_string()
}

/// What it answers at first, and once it has blocked.
fn answers(lab: &Lab, flags: &[&str], named: &str) -> [&'static str; 2] {
    [false, true].map(|has_blocked| {
        let answer = ask(lab, &event(lab, "Stop", has_blocked), flags);
        assert!(answer.to_string().contains(named) && answer.to_string().len() < 10_000, "{answer}");
        match (answer["decision"].as_str(), answer["systemMessage"].as_str()) {
            (Some("block"), None) => "block",
            (None, Some(text)) if text.contains("NOT verified") => "warn",
            _ if answer == json!({}) => "pass",
            _ => panic!("{answer}"),
        }
    })
}

fn project() -> Lab {
    Lab::changed(&[("test_it.py", PASSING), ("test_more.py", PASSING), ("sub/a", "")], &[("new.py", "")])
}

#[test]
fn each_verdict_has_its_answer() {
    let lab = project();
    assert_eq!(answers(&lab, &[], ""), ["pass"; 2]);
    assert_eq!(answers(&lab, &["--command", "pytest -k none"], "not_run"), ["block", "warn"]);
    assert_eq!(answers(&lab, &["--policy", "absent"], "invalid"), ["warn"; 2]);
    assert_eq!(answers(&lab, &["--socket", "/dev/null/absent"], "UNSUPPORTED_ENVIRONMENT"), ["warn"; 2]);
    lab.write("test_more.py", "");
    assert_eq!(answers(&lab, &[], "needs_approval"), ["warn"; 2]);
    lab.write("test_more.py", FAILING);
    assert_eq!(answers(&lab, &[], "test_fails at test_more.py:1"), ["block"; 2]);
}

#[test]
fn a_time_out_and_malformed_input_are_never_silent() {
    let lab = project();
    assert_eq!(answers(&lab, &["--command", "sleep 99", "--timeout", "1"], "timed_out"), ["block", "warn"]);
    for input in ["", "{", "[]", "{\"cwd\": 5}", "{\"hook_event_name\": \"PreToolUse\"}"] {
        assert!(ask(&lab, input, &[])["systemMessage"].as_str().unwrap().contains("bad_input"), "{input}");
    }
}

#[test]
fn the_base_is_where_the_agent_started_whatever_it_commits() {
    let lab = Lab::changed(&[("test_it.py", PASSING), ("test_more.py", FAILING), ("sub/a", "")], &[("mine", "")]);
    assert_eq!(ask(&lab, &event(&lab, "SessionStart", false), &[]), json!({}));
    // An agent that only answered a question is not held to tests that it found failing.
    assert_eq!(answers(&lab, &[], "tests_failed"), ["warn"; 2]);
    lab.shell("rm test_more.py");
    lab.commit();
    ask(&lab, &event(&lab, "SessionStart", false), &[]);
    assert_eq!(answers(&lab, &[], "failure_hidden"), ["block"; 2]);
}
