//! `batch`: one verdict for each line, through a restart of the daemon and a resumption.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Daemon, Lab, Outcome, eventually};

pub fn write_claims(lab: &Lab, claims: impl IntoIterator<Item = Value>) {
    lab.write("../claims.jsonl", claims.into_iter().map(|claim| format!("{claim}\r\n\r\n")).collect::<String>());
}

fn claim(id: impl ToString, command: &str) -> Value {
    json!({"id": id.to_string(), "workspace": "work", "command": command, "exit_code_only": true, "timeout_seconds": 5})
}

/// Each claim's line by its id, and the summary.
pub fn lines(printed: &str) -> (BTreeMap<String, Value>, Value) {
    let mut lines: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (summary, count) = (lines.pop().unwrap()["summary"].take(), lines.len());
    let by_id: BTreeMap<_, _> = lines.into_iter().map(|line| (line["id"].as_str().unwrap().into(), line)).collect();
    assert_eq!(by_id.len(), count);
    (by_id, summary)
}

#[test]
fn the_five_verdicts_stay_apart_and_only_what_is_unchanged_is_resumed() {
    let lab = Lab::with(&[("flag", "")]);
    let batch = |flags: &[&str]| Outcome::of(&mut lab.command(&[&["batch", "../claims.jsonl"], flags].concat()));
    let no_image = json!({"id": "e", "workspace": "work", "command": "true", "image": "absent"});
    write_claims(
        &lab,
        [claim("a", "test -e flag"), claim("b", "false"), claim("c", "absent-program"), claim("d", " "), no_image],
    );
    batch(&["--resume"]).exits(2).says("no batch to resume");
    let (first, summary) = lines(&batch(&[]).exits(4).stdout);
    assert_eq!(
        summary,
        json!({"supported": 1, "unsupported": 1, "inconclusive": 1, "invalid": 1, "UNSUPPORTED_ENVIRONMENT": 1})
    );
    let resumed = lines(&batch(&["--resume"]).stdout).0;
    assert_eq!(["a", "b", "c"].map(|id| resumed[id] == first[id]), [true, true, false]);
    lab.shell("rm flag");
    assert_eq!(lines(&batch(&["--resume"]).stdout).0["a"]["verdict"], "unsupported");

    write_claims(&lab, [claim("a", "true"), claim("a", "true")]);
    batch(&[]).exits(2).says("line 3");
    write_claims(&lab, []);
    batch(&[]).exits(2).says("no claims");
}

#[test]
fn each_claim_gets_its_own_verdict_once_though_the_daemon_is_killed() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    write_claims(&lab, (0..12).map(|number| claim(number, &format!("exit {}", number % 2))));
    let running = Outcome::start(&mut lab.command(&daemon.with(&["batch", "../claims.jsonl", "--json"])));
    eventually("some are judged", || lab.read("daemon.log").matches("judged").count() >= 2);
    drop(daemon);
    let _daemon = Daemon::start(&lab);
    let verdicts = lines(&Outcome::wait(running).exits(1).stdout).0;
    assert!((0..12).all(|number| verdicts[&number.to_string()]["ok"] == (number % 2 == 0)), "{verdicts:?}");
    assert_eq!(verdicts.values().filter(|line| line["verdict"] == "unsupported").count(), 6);
}
