use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::seeded;

fn events(lines: &str) -> Result<Vec<Event>, String> {
    let mut events = Vec::new();
    read_lines(lines.as_bytes(), |event| events.push(event)).map(|()| events)
}

fn rule(assertion: &str) -> Result<Invariants, String> {
    Invariants::from_yaml(format!("invariants:\n  a:\n    assert: {assertion}\n").as_bytes())
}

#[test]
fn the_published_vector_is_reproduced() {
    let lines = r#"{"seq":0,"ts":5,"type":"start","payload":{"b":1.0,"a":"é"}}
                   {"seq":1,"type":"end","node_id":"n1","payload":{"ok":true}}"#;
    let Digests { trace_digest, event_chain, .. } = Digests::of(&events(lines).unwrap());
    assert_eq!(trace_digest, "c1:sha256:8fb1ea700a95f39c4668d716522ea3afcb8ef87b3ced2a89d36116d30339be42");
    assert_eq!(event_chain, "c1:chain-sha256:fdd5c63879e2bd3c279e1fe740563b35d8a10e707b978b0ff53e1b7983fd201d");
}

#[test]
fn numbers_escapes_and_keys_are_written_as_python_writes_them() {
    let numbers = json!([1e16, 1e15, 0.0001, 0.00001, -0.0, 1.5e300, 7, 0.1]);
    assert_eq!(canonical_json(&numbers), "[1e+16,1000000000000000.0,0.0001,1e-05,-0.0,1.5e+300,7,0.1]");
    let keys = json!({"😀": "/\u{7f}\u{1f}\n", "\u{ffff}": null});
    assert_eq!(canonical_json(&keys), r#"{"\uffff":null,"\ud83d\ude00":"/\u007f\u001f\n"}"#);
}

#[test]
fn each_primitive_and_operator_holds_and_breaks() {
    let trace = events(
        "\u{feff}{\"type\":\"call\",\"tool\":\"read\",\"cost\":1,\"args\":{\"path\":\"e\u{301}\"}}\r\n\r\n\
         {\"type\":\"approve\",\"node_id\":\"gate\",\"payload\":{\"ok\":true,\"answer\":\"y\"}}\n\
         {\"type\":\"call\",\"tool\":\"send\",\"cost\":2.5,\"text\":\" \",\"to\":[\"x\",null]}",
    )
    .unwrap();
    for (assertion, ok, evidence) in [
        ("{never: {type: crash}}", true, vec![]),
        ("{never: {type: call}}", false, vec![0, 2]),
        ("{never: {type: call, after: {type: call}}}", false, vec![2]),
        ("{never: {type: call, after: {type: crash}}}", true, vec![]),
        ("{never: {where: {answer: y, ok: yes}}}", false, vec![1]),
        ("{never: {where: {ok: 'yes'}}}", true, vec![]),
        ("{eventually: {where: {cost: 1.0, args.path: é, args.path.more: null}}}", true, vec![0]),
        ("{eventually: {node_id: gate, where: {ok: 1}}}", true, vec![1]),
        ("{eventually: {where: {to: {contains: \"'x', None\"}}}}", true, vec![2]),
        ("{eventually: {where: {absent: {gt: 0}}}}", false, vec![]),
        ("{every: {match: {type: call}, where: {cost: {gte: 1, lt: 2.5}}}}", false, vec![2]),
        ("{every: {match: {type: call}, where: {tool: {in: [read, send]}, cost: {lte: 2.5}}}}", true, vec![]),
        ("{every: {match: {type: call}, where: {tool: {in: already}}}}", false, vec![2]),
        ("{every: {match: {node_id: gate}, satisfies: nonempty_output}}", true, vec![]),
        ("{every: {match: {type: call}, satisfies: nonempty_output}}", false, vec![0, 2]),
        ("{precedes: {first: {type: approve}, second: {where: {tool: send}}}}", true, vec![]),
        ("{precedes: {first: {type: approve}, second: {type: call}}}", false, vec![0]),
        ("{precedes: {first: {type: call}, second: {type: call}}}", true, vec![]),
    ] {
        let held = rule(assertion).unwrap().check(&trace).unwrap().results.remove(0);
        assert_eq!((held.ok, json!(held.evidence_seq)), (ok, json!(evidence)), "{assertion}");
    }
}

#[test]
fn a_comparison_that_cannot_be_made_decides_nothing() {
    let trace = events(
        r#"{"type": "pay", "node_id": "3", "sum": "75", "live": "True", "id": 7, "args": "{\"to\": 1}", "rows": [{"a": 1}]}"#,
    );
    let check = |assertion| rule(assertion).unwrap().check(trace.as_ref().unwrap());
    for (assertion, named) in [
        ("{never: {where: {sum: {gt: 50}}}}", "`sum` is \"75\", which is not a number"),
        ("{never: {where: {sum: 75}}}", "same type"),
        ("{never: {node_id: 3}}", "same type"),
        ("{never: {where: {id: {in: ['7']}}}}", "same type"),
        ("{never: {where: {live: true}}}", "same type"),
        ("{never: {where: {id: {in: '678'}}}}", "not a string"),
        ("{never: {where: {args.to: 1}}}", "string of JSON"),
        ("{never: {where: {rows.0.a: 1}}}", "a list"),
        ("{every: {match: {where: {sum: {gt: 50}}}, where: {type: ask}}}", "not a number"),
        ("{precedes: {first: {type: ask}, second: {where: {sum: {gte: 1}}}}}", "not a number"),
    ] {
        let problem = check(assertion).unwrap_err();
        assert!(problem.contains(named), "{assertion}: {problem}");
    }
    for assertion in ["{never: {type: ask, where: {sum: {gt: 50}}}}", "{never: {where: {sum: {gt: 50}, id: 8}}}"] {
        assert_eq!(check(assertion).unwrap().failed, 0, "{assertion}");
    }
    assert!(events(r#"{"sum": 75, "sum": 1}"#).unwrap_err().contains("twice"));
}

#[test]
fn a_mistake_is_refused_before_any_event() {
    for (assertion, named) in [
        ("{never: {tpye: a}}", "\"tpye\" is unknown"),
        ("{never: {after: {type: a}}}", "matcher is empty"),
        ("{never: {type: [a, b]}}", "one value"),
        ("{never: {type: }}", "no value"),
        ("{nevr: {type: a}}", "\"nevr\" is unknown"),
        ("{never: {type: a}, eventually: {type: b}}", "exactly one"),
        ("{never: {type: a, type: b}}", "duplicate"),
        ("{never: {where: {a: {above: 1}}}}", "\"above\" is unknown"),
        ("{never: {where: {a: {gt: x}}}}", "takes a number"),
        ("{never: {where: {a: {}}}}", "empty"),
        ("{never: {satisfies: nice}}", "predicate"),
        ("{every: {match: {type: a}}}", "needs `where`"),
        ("{precedes: {first: {type: a}}}", "`second` is missing"),
    ] {
        let problem = rule(assertion).unwrap_err();
        assert!(problem.contains(named), "{assertion}: {problem}");
    }
    assert!(Invariants::from_yaml(b"invariants: {}").is_err());
    for (lines, named) in [("\n", "no events"), ("{}\n[1]", "line 2"), ("{}\n\n{\"a\":", "line 3")] {
        assert!(events(lines).unwrap_err().contains(named), "{lines}");
    }
    let endless = read_lines(std::io::BufReader::new(std::io::repeat(b' ')), drop);
    assert!(endless.unwrap_err().contains("16 MiB"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn canonical_json_is_ascii_and_reads_back(text: String, number in prop::num::f64::NORMAL) {
        let value = json!({&text: [number, &text]});
        let json = canonical_json(&value);
        prop_assert!(json.bytes().all(|byte| (0x20..0x7f).contains(&byte)));
        prop_assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
    }

    #[test]
    fn order_rules_agree_with_a_plain_search(kinds in "[abc]{1,8}") {
        let trace = events(&kinds.chars().map(|kind| format!("{{\"type\":\"{kind}\"}}\n")).collect::<String>()).unwrap();
        let holds = |assertion| rule(assertion).unwrap().check(&trace).unwrap().failed == 0;
        let (before, after) = kinds.split_once('a').unwrap_or((&kinds, ""));
        prop_assert_eq!(holds("{precedes: {first: {type: a}, second: {type: b}}}"), !before.contains('b'));
        prop_assert_eq!(holds("{never: {type: b, after: {type: a}}}"), !after.contains('b'));
    }
}
