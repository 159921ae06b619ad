//! Bad input is `invalid`, with its cause named in a JSON report.

use std::fs;

use serde_json::json;

use crate::support::{Lab, Outcome};

#[test]
fn a_bad_run_file() {
    let lab = Lab::without_image();
    lab.write_claims(json!({}), &[("forbidden_paths", json!({"forbidden_paths": ["a"]}))]);
    for (content, named) in [
        (&br#"{"run_id": "r", "#[..], "not valid JSON"),
        (b"", "not valid JSON"),
        (b"[]", "must be an object"),
        (b"{\"run_id\": \"caf\xe9\"}", "save it as UTF-8"),
        (br#"{"run_id": "r", "artifacts": {"commands": "pytest"}}"#, "`artifacts.commands` must be a list"),
        (br#"{"run_id": "r", "workspace": "absent"}"#, "Name a folder that exists"),
        (br#"{"run_id": "other", "workspace": "work"}"#, "about run \"r\""),
        (br#"{"run_id": "r", "workspace": "work", "artifacts": {"changed_files": ["../a"]}}"#, "leaves the workspace"),
        ("[".repeat(100_000).as_bytes(), "recursion limit"),
    ] {
        lab.write("../run.json", content);
        lab.verify_run(&[]).is("invalid", "bad_input").says(named);
    }
    lab.write("../run.json", " ".repeat(2 << 20));
    lab.verify_run(&[]).is("invalid", "too_large").says("over 1 MiB");
    fs::remove_file(lab.path("run.json")).unwrap();
    lab.verify_run(&[]).is("invalid", "bad_input").says("Cannot read ../run.json");
}

#[test]
fn no_claims() {
    let lab = Lab::without_image();
    lab.write_claims(json!({}), &[]);
    lab.verify_run(&[]).is("invalid", "bad_input").says("no claims");
}

#[test]
fn bad_flags() {
    let lab = Lab::without_image();
    lab.shell("git init -q; ln -s .. up");
    for (flags, named) in [
        (["--working-dir", ".."], "leaves the workspace"),
        (["--working-dir", "up"], "through a symlink"),
        (["--working-dir", "absent"], "is absent"),
        (["--workspace", "absent"], "Name a folder that exists"),
        (["--base", "absent"], "is not in this repository"),
        (["--timeout", "0"], "1 second or more"),
        (["--timeout", "soon"], "Bad usage"),
        (["--run-id", "../a"], "--run-id"),
        (["--output-dir", "out"], "inside the workspace"),
        (["--allowed-path", "../*"], "leaves the workspace"),
    ] {
        let outcome = lab.check("true", &flags);
        let gravest = outcome.report()["results"].get(1).unwrap_or(&outcome.json);
        assert_eq!(gravest["reason_code"], "bad_input", "{flags:?}");
        assert!(gravest["reason"].as_str().unwrap().contains(named), "{gravest}");
    }
    lab.check(" ", &[]).is("invalid", "bad_input").says("blank");
    lab.check("true", &["--policy", "absent"]).is("invalid", "not_permitted").says("default, strict");
    lab.check("true", &["--timeout", "601"]).is("invalid", "not_permitted").says("600 s or less");
    assert_eq!(lab.shell("ls"), "up");
}

#[test]
fn an_oversized_workspace_is_refused_before_it_is_read() {
    let lab = Lab::without_image();
    lab.shell("truncate -s 3G huge");
    lab.check("true", &[]).is("invalid", "too_large").says("2 GiB at huge");
}

#[test]
fn an_unknown_policy_key_is_named_with_its_line() {
    let lab = Lab::without_image();
    lab.policy("[limits]\npids = 99\nnetwork = true\n");
    lab.check("true", &[]).is("invalid", "bad_configuration").says("default.toml: line 3: unknown field `network`");
    assert!(Outcome::of(&mut lab.command(&["serve"])).exits(2).stderr.contains("line 3"));
}

#[test]
fn a_torn_input_replaces_an_earlier_report_and_a_planted_symlink_is_not_followed() {
    let lab = Lab::without_image();
    lab.write("../run.json", "{");
    lab.write("../run.verify-report.json", r#"{"ok": true}"#);
    lab.verify_run(&["--write-report"]).is("invalid", "bad_input");
    assert!(lab.shell("cat ../run.verify-report.json").contains(r#""ok": false"#));

    lab.shell("echo precious > ../precious; ln -sf precious ../run.verify-report.json");
    lab.verify_run(&["--write-report"]).is("invalid", "bad_input").says("Cannot write");
    assert_eq!(lab.shell("cat ../precious"), "precious");
}

#[test]
fn a_value_of_the_wrong_kind_is_explained_by_its_key() {
    let lab = Lab::without_image();
    lab.check("true", &["--repeat", "x"]).exits(2).says("`--repeat` is \"x\", and must be a whole number");
    lab.run(&["list", "--limit", "70000"]).exits(2).says("must be a whole number from 0 to 65535");
    let plain = Outcome::of(&mut lab.command(&["batch", "claims", "--jobs", "0"]));
    assert!(plain.exits(2).stderr.contains("`--jobs` is \"0\", and must be 1 or more"), "{}", plain.stderr);
    lab.write("claims", r#"{"id": "a", "workspace": ".", "timeout_seconds": "9"}"#);
    lab.run(&["batch", "claims"]).exits(2).says("`timeout_seconds` is the text \"9\", and must be a whole number");
    lab.run(&["list", "--config", "absent"]).exits(2).says("No such file or directory. Name a file");

    lab.write("reprove.toml", "version = 1\nchecks.tests = 'pytest'");
    lab.run(&["contract", "check"]).exits(2).says("`checks.tests` is the text \"pytest\", and must be a table");
    lab.policy("limits.cpus = true");
    lab.run(&["list"]).exits(2).says("`limits.cpus` is true, and must be a number");
    lab.configure("concurrent_runs = 0");
    lab.run(&["list"]).exits(2).says("line 1: `concurrent_runs` is 0, and must be a whole number, 1 or more");
}
