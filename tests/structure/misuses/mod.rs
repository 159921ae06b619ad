//! The ways to a false `supported`, or to a run with no isolation, do not compile.

use std::{collections::BTreeSet, env, process::Command};

use serde_json::Value;

#[test]
fn each_misuse_is_refused_by_the_compiler_and_nothing_else_is() {
    let marked = (1..)
        .zip(include_str!("cases.rs").lines())
        .filter_map(|(number, line)| line.split_once(" // E").map(|(_, code)| format!("cases.rs:{number} E{code}")));

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "rustc",
        "--offline",
        "--profile=test",
        "--bin=reprove",
        "--message-format=json",
        "--",
        "--cfg=misuses",
    ]);
    // Build scripts watch some of what cargo sets for a test, and would all run again.
    for (name, _) in env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") || name == "OUT_DIR" {
            cargo.env_remove(name);
        }
    }
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();

    let mut refused = BTreeSet::new();
    for line in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = &line.unwrap()["message"];
        let Some(code) = message["code"]["code"].as_str().filter(|_| message["level"] == "error") else { continue };
        let span = message["spans"].as_array().unwrap().iter().find(|span| span["is_primary"] == true).unwrap();
        let file = span["file_name"].as_str().unwrap().rsplit('/').next().unwrap();
        refused.insert(format!("{file}:{} {code}", span["line_start"]));
    }
    assert!(!refused.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(refused, marked.collect());
}
