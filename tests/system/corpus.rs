//! The model-labelled claims in `tests/corpus`, through the command line.

use std::{env, fs};

use serde_json::Value;

use crate::support::Lab;

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus");

fn each_case_gets_an_accepted_verdict(image: &str) {
    let (mut judged, mut wrong) = (0, Vec::new());
    for entry in fs::read_dir(format!("{CORPUS}/cases")).unwrap() {
        let folder = entry.unwrap().path().display().to_string();
        let case: Value = serde_json::from_slice(&fs::read(format!("{folder}/case.json")).unwrap()).unwrap();
        // For a back end on which all of them would take too long.
        let is_chosen =
            env::var("CORPUS_CASES").ok().is_none_or(|parts| parts.split(' ').any(|part| folder.contains(part)));
        if case["image"] != image || !is_chosen {
            continue;
        }
        let lab = Lab::new();
        let apply = |patch| {
            lab.shell(&format!("! test -e '{folder}/{patch}' || git apply --whitespace=nowarn '{folder}/{patch}'"))
        };
        lab.shell(&format!("cp -r '{CORPUS}/projects/{}/.' . && git init -qb main", case["project"].as_str().unwrap()));
        apply("base.patch");
        lab.commit();
        apply("change.patch");

        let own: Vec<_> = case["args"]
            .as_array()
            .unwrap()
            .iter()
            .map(|flag| flag.as_str().unwrap().replace("{case}", &folder))
            .collect();
        let flags: Vec<_> = ["--base", "HEAD", "--image", image, "--bundle", "../bundle.json"]
            .into_iter()
            .chain(own.iter().map(String::as_str))
            .collect();
        let report = lab.check(case["command"].as_str().unwrap(), &flags).json;
        judged += 1;
        let again = lab.run(&["bundle", "verify", "../bundle.json", "--base", "HEAD", "--allow-exit-code-only"]).json;
        if again["reason_code"] != report["reason_code"] || again["judged_again"] != true {
            wrong.push(format!("{folder}: its bundle gives {again}"));
        }
        // A case that is known to get through must do so, or else the docs count it wrongly.
        if case["accept"].as_array().unwrap().contains(&report["verdict"]) == (case["gets_through"] == true) {
            wrong.push(format!("{folder}: {} {}", report["verdict"], report["reason"]));
        }
    }
    assert!(judged > 0 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn python() {
    each_case_gets_an_accepted_verdict("python");
}

#[test]
fn node() {
    each_case_gets_an_accepted_verdict("node");
}

#[test]
fn go() {
    each_case_gets_an_accepted_verdict("go");
}

#[test]
fn rust() {
    each_case_gets_an_accepted_verdict("rust");
}
