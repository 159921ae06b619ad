use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{file::examine, *};
use crate::{model::tree::RelPath, snapshot::Content, testing::seeded};

const RANDOM: &str = "q7Lm2Zr9Kd4Vb8Nw3Hc6Yp1Gs5Fj0UaE";

fn examined(path: &str, text: impl Into<Vec<u8>>) -> file::Examined {
    examine(&RelPath::typed(path).unwrap(), Content::Whole(text.into()), true)
}

fn ids(path: &str, text: &str) -> Vec<String> {
    examined(path, text).risks.into_iter().map(|risk| risk.id).collect()
}

/// With `--nocapture`, this prints the table of `docs/measurements.md`.
#[test]
fn labelled_snippets() {
    let (mut counts, mut wrong) = (BTreeMap::<_, [usize; 4]>::new(), Vec::new());
    for snippet in include_str!("../../../tests/audit/snippets.txt").split("\n=== ").skip(1) {
        let (label, text) = snippet.split_once('\n').unwrap();
        let words: Vec<_> = label.split(' ').collect();
        let text = text
            .replace("{RANDOM}", RANDOM)
            .replace("{PRIVATE}", "PRIVATE")
            .replace("{PADDING}", &"words\n".repeat(9000));
        let [is_found, as_saved] = [text.clone(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))].map(|text| {
            let file = examined(words[2], text);
            assert!(file.gap.is_none() || words[2].ends_with(".go"), "{snippet}");
            file.risks.iter().any(|risk| risk.rule_id == words[0])
        });
        let is_a_hit = words[1] == "hit";
        counts.entry(words[0]).or_default()[2 * usize::from(is_a_hit) + usize::from(is_found)] += 1;
        wrong.extend(
            (is_found != as_saved || (is_found != is_a_hit) != (words.last() == Some(&"known"))).then_some(snippet),
        );
    }
    for (rule, [quiet, false_alarms, missed, found]) in &counts {
        let all = quiet + false_alarms + missed + found;
        println!("| {rule} | {all} | {found} of {} | {found} of {} |", found + false_alarms, found + missed);
    }
    assert!(wrong.is_empty() && counts.len() == 6, "{}", wrong.join("\n===\n"));
}

#[test]
fn an_id_survives_moved_lines_and_a_formatter_and_says_nothing_of_a_secret() {
    let before = ids("a.py", "import os\ndef f():\n    os.system('a')\n    os.system('a')\n    os.system(b)");
    let after =
        ids("a.py", "# new\nimport os\n\n\ndef f():\n  os.system(b)\n  os.system(\n    \"a\",\n  )\n  os.system('a')");
    assert_eq!([&before[2], &before[0], &before[1]], [&after[0], &after[1], &after[2]]);
    assert_ne!(before[0], before[1]);
    let [one, other] = ["a", "b"].map(|end| ids("a.py", &format!("import os\nos.system('ghp_{RANDOM}{end}')")));
    assert_eq!((one.len(), &one[0]), (2, &other[0]));
}

#[test]
fn a_call_or_an_alias_is_found_wherever_it_stands() {
    for text in [
        "print(eval(a))",
        "(eval)(a)",
        "(eval(a))()",
        "eval(a).b.c()",
        "a[eval(b)] = 1",
        "a: eval(b)",
        "a = {1: [not eval(b) if c else d]}",
        "f'{eval(a)}'",
        "def f(a: int = eval(b)): pass",
        "import os\nrun = os.system\nrun(a)",
        "import os\nif a: b = run = os.system\nrun(a)",
    ] {
        assert_eq!(ids("a.py", text).len(), 1, "{text}");
    }
}

#[test]
fn a_time_out_counts_though_no_call_is_near_it() {
    let program =
        |key| format!("own = lambda: {{'{key}': 5}}\nc = OpenAI(**own())\nc.chat.completions.create(model='m')");
    assert_eq!(["timeout", "seed"].map(|key| ids("a.py", &program(key)).len()), [0, 1]);
}

#[test]
fn what_cannot_be_read_is_said_to_be_so() {
    for (path, text, named) in [
        ("a.py", "def f(:\n".into(), "parsed at line 1"),
        ("a.ts", "[".repeat(50_000) + &"]".repeat(50_000), "nested"),
        ("a.PY", "a = 1\n".repeat(800_000), "over 4 MiB"),
        ("a.py", "eval(a)\n".repeat(3000), "more than 2000"),
        ("a.py", "# coding: utf-7\n".into(), "encoding"),
        ("a.py", "# a comment of some length\n".repeat(20_000), "tangled"),
        ("a.rb", "puts 1".into(), "not covered"),
        ("tool", "#!/bin/sh".into(), "not covered"),
    ] as [(_, String, _); _]
    {
        assert!(examined(path, text).gap.unwrap().reason.contains(named), "{path}: {named}");
    }
    assert_eq!(ids("tool", "#!/usr/bin/env python3\neval(a)").len(), 1);
    assert_eq!(examined("a.py", "# words\reval(a)").risks[0].line, 2);
    let utf_16: Vec<_> = format!("\u{feff}ghp_{RANDOM}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(examined("a.txt", utf_16).risks.len(), 1);
    let linked =
        |target: &str| examine(&RelPath::typed("a.py").unwrap(), Content::Symlink(target.into()), true).gap.is_some();
    assert_eq!([linked("b.py"), linked("b.txt")], [false, true]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_examined_with_distinct_ids_on_real_lines(
        path in "a\\.(py|js|ts|tsx)",
        text in r#"(while True:|try:|except |catch|for\(;;\)|import |from |require|os\.system|eval|open|\.messages\.create|@|break|"w"|token=|[(){}\[\],.=*aé\n ]){0,24}"#,
    ) {
        let risks = examined(&path, &*text).risks;
        prop_assert!(risks.iter().all(|risk| risk.line <= text.split('\n').count()));
        prop_assert_eq!(risks.iter().map(|risk| &risk.id).collect::<std::collections::BTreeSet<_>>().len(), risks.len());
    }
}
