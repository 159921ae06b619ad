//! A user's invariants over an agent's log: as a command, and as a claim.

use serde_json::json;

use crate::support::Lab;

const RULES: &str = "invariants:\n  asked-first:\n    assert:\n      precedes: {first: {type: approved}, second: {where: {tool: send}}}\n";
const GOOD: &str = "{\"type\": \"approved\"}\n{\"type\": \"call\", \"tool\": \"send\"}\n";
const BAD: &str = "{\"type\": \"call\", \"tool\": \"send\"}\n{\"type\": \"approved\"}\n";

#[test]
fn the_command_names_the_events_that_break_a_rule() {
    let lab = Lab::without_image();
    let check = |trace: &str, rules: &str| {
        lab.write("log.jsonl", trace);
        lab.write("rules.yaml", rules);
        lab.run(&["trace", "check", "log.jsonl", "--invariants", "rules.yaml"])
    };
    let as_saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    check(&as_saved(GOOD), &as_saved(RULES)).is("supported", "invariants_held");
    assert_eq!(check(BAD, RULES).is("unsupported", "invariant_broken").json["results"][0]["evidence_seq"], json!([0]));
    check(BAD, &RULES.replace("where", "were")).is("invalid", "bad_input").says("\"were\" is unknown");
    let dear = "invariants: {cheap: {assert: {never: {where: {price: {gte: 10}}}}}}";
    check("{\"price\": \"12\"}", dear).is("invalid", "bad_input").says("not a number");
    check("", RULES).is("invalid", "bad_input").says("no events");
    check(&GOOD[..30], RULES).is("invalid", "bad_input").says("line 2");
}

#[test]
fn the_claim_takes_its_rules_from_the_base_and_says_whose_word_it_rests_on() {
    let lab = Lab::changed(
        &[("rules.yaml", RULES), (".gitignore", "*.jsonl")],
        &[("rules.yaml", &RULES.replace("send", "fly"))],
    );
    let claim = |trace: &str, expected| {
        lab.write("log.jsonl", trace);
        lab.write_claims(json!({"outputs": [{"path": "log.jsonl"}]}), &[("trace_invariants", expected)]);
        let outcome = lab.verify_run(&["--bundle", "../bundle.json"]);
        let verified = lab.run(&["bundle", "verify", "../bundle.json", "--allow-no-command"]);
        assert_eq!(
            [&verified.json["reason_code"], &verified.json["judged_again"]],
            [&outcome.json["reason_code"], &json!(true)]
        );
        outcome
    };
    let from = |path| json!({"trace_path": "log.jsonl", "invariants_path": path});
    let held = claim(GOOD, from("rules.yaml"));
    assert_eq!(held.is("supported", "invariants_held").json["results"][0]["truth_source"], "run-artifact");
    assert!(held.json["not_proven"][0].as_str().unwrap().contains("the claimant recorded it"));
    claim(BAD, from("rules.yaml")).is("unsupported", "invariant_broken").says("asked-first");
    claim("", from("rules.yaml")).is("unsupported", "invariant_broken").says("no events");
    lab.write("new.yaml", RULES);
    claim(GOOD, from("new.yaml")).is("invalid", "bad_input").says("the base has no file");

    let inline = |matcher| json!({"trace_path": "log.jsonl", "invariants": {"a": {"assert": {"never": matcher}}}});
    claim(GOOD, inline(json!({"type": "crash"}))).is("supported", "invariants_held");
    claim(GOOD, inline(json!({"tpye": "crash"}))).is("invalid", "bad_input").says("tpye");
}
