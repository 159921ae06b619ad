//! Bundles, from a real run to the verifier's flags.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::{Daemon, FAILING, Lab, Outcome, PASSING, User, bundle::evidence_in};

const PYTEST: &str = "python -m pytest";
const BUNDLE: [&str; 2] = ["--bundle", "../bundle.json"];

fn project() -> Lab {
    Lab::changed(&[("test_it.py", PASSING), ("code.txt", "1")], &[("code.txt", "2")])
}

fn verify(lab: &Lab, flags: &[&str]) -> Outcome {
    let arguments = [&["bundle", "verify", "--json", BUNDLE[1]], flags].concat();
    // It must need neither an engine nor a state folder.
    Outcome::of(
        lab.command(&arguments).env("DOCKER_HOST", "unix://absent").env("REPROVE_STATE_DIR", "/dev/null/absent"),
    )
}

fn digest(lab: &Lab, bundle: &str) -> String {
    evidence_in(&lab.file(bundle))["trace"]["trace_digest"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs root"]
fn one_claim_has_one_digest_whoever_asks_and_wherever() {
    let labs = [project(), project()];
    labs[1].shell("git commit -q --amend -m other");
    labs[0].configure("socket_mode = 0o666");
    let daemon = Daemon::start(&labs[0]);
    let mut digests = Vec::new();
    for lab in &labs {
        for flags in [BUNDLE.to_vec(), daemon.with(&BUNDLE)].iter().cycle().take(4) {
            lab.check(PYTEST, flags).is("supported", "tests_passed");
            digests.push(digest(lab, BUNDLE[1]));
        }
    }
    for uid in [4001, 4002] {
        let bundle = format!("../home-{uid}/bundle.json");
        User::new(&labs[0], uid, uid).run(&["check", "--command", PYTEST, "--bundle", &bundle]).exits(0);
        digests.push(digest(&labs[0], &bundle));
    }
    assert_eq!(digests, vec![digests[0].clone(); 10]);
    labs[0].write("code.txt", "3");
    labs[0].check(PYTEST, &BUNDLE).exits(0);
    assert_ne!(digest(&labs[0], BUNDLE[1]), digests[0]);
}

#[test]
fn a_run_that_was_started_ahead_or_recalled_is_not_in_the_digest() {
    let lab = Lab::changed(&[("test_it.py", PASSING)], &[("test_more.py", FAILING)]);
    let digests = ["concurrent_runs = 1", "", ""].map(|setting| {
        lab.configure(setting);
        lab.check(PYTEST, &BUNDLE).is("unsupported", "tests_failed");
        verify(&lab, &[]).is("unsupported", "tests_failed");
        digest(&lab, BUNDLE[1])
    });
    assert_eq!([&digests[1], &digests[2]], [&digests[0]; 2]);
}

#[test]
fn repeats_say_whether_the_run_reproduced() {
    let lab = project();
    let reproduced = |flags: &[&str]| {
        lab.check(PYTEST, &[&BUNDLE, flags].concat());
        verify(&lab, &[]).json["reproduced"].clone()
    };
    assert_eq!([reproduced(&[]), reproduced(&["--repeat", "2"])], [json!(null), json!(true)]);
    lab.write(
        "test_it.py",
        "import os, pytest\n@pytest.mark.parametrize('n', [os.urandom(9).hex()])\ndef test_a(n): pass",
    );
    assert_eq!(reproduced(&["--repeat", "2"]), false);
}

#[test]
fn a_true_claim_about_something_else_is_refused() {
    let lab = project();
    lab.commit();
    lab.shell("cp code.txt ../other.toml");
    for out in ["../key", "../other"] {
        lab.run(&["key", "new", "--out", out]).exits(0);
    }
    lab.run(&["key", "new", "--out", "../key"]).is("invalid", "bad_input").says("left alone");
    assert_eq!(lab.file("../key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let signed = [&BUNDLE[..], &["--sign-key", "../key", "--base", "HEAD~"]].concat();
    lab.check(PYTEST, &signed).exits(0);

    let policy = concat!(env!("CARGO_MANIFEST_DIR"), "/policies/default.toml");
    let right = [
        ["--pubkey", "../key.pub"],
        ["--commit", "HEAD"],
        ["--base", "HEAD~"],
        ["--policy", policy],
        ["--image", "Python"],
        ["--command", PYTEST],
    ];
    let verified = verify(&lab, right.as_flattened());
    assert_eq!(verified.is("supported", "tests_passed").json["origin_proven"], true);
    assert_eq!(verified.json["candidate"]["git_tree"], lab.shell("git rev-parse HEAD^{tree}"));
    assert!(verify(&lab, &["--require-signature"]).exits(0).stdout.contains("origin is unproven"));
    for (wrong, named) in [
        (&["--pubkey", "../other.pub"][..], "signed by the key"),
        (&["--commit", "HEAD~"], "Its candidate is"),
        (&["--base", "HEAD"], "Its base is"),
        (&["--policy", "strict"], "Its policy is"),
        (&["--policy", "../other.toml"], "Its policy is"),
        (&["--image", "node"], "Its image is"),
        (&["--held-out", "secret"], "suite is none"),
        (&["--command", PYTEST, "--command", "pytest"], "not `pytest`"),
        (&["--command", PYTEST, "--working-dir", "api"], "in \"api\""),
    ] {
        verify(&lab, wrong).is("invalid", "bundle_mismatch").says(named);
    }
    lab.write("../rules.yaml", "invariants: {red: {assert: {eventually: {where: {tests.failed: {gt: 0}}}}}}");
    verify(&lab, &["--invariants", "../rules.yaml"]).is("unsupported", "invariant_broken");

    lab.check("true", &[&signed[..], &["--exit-code-only"]].concat()).exits(0);
    for flags in [&right[..5], &[["--command", "true"]]] {
        verify(&lab, flags.as_flattened()).is("invalid", "bundle_mismatch").says("--allow-exit-code-only");
    }
    verify(&lab, &["--allow-exit-code-only", "--command", PYTEST]).is("invalid", "bundle_mismatch");
    verify(&lab, &["--allow-exit-code-only"]).is("supported", "exited_zero");
    for flags in [&["--pubkey", "../key.pub"][..], &["--require-signature"]] {
        lab.check(PYTEST, &BUNDLE).exits(0);
        verify(&lab, flags).is("invalid", "bundle_mismatch").says("not signed");
    }
}

#[test]
fn an_image_of_the_callers_own_needs_the_verifiers_word() {
    let lab = project();
    let id = lab.stock_image();
    lab.run(&["image", "pin", "python", &id]).exits(0);
    lab.check(PYTEST, &BUNDLE).exits(0);
    verify(&lab, &["--image", "python"]).is("invalid", "bundle_mismatch").says("its own caller built");
    verify(&lab, &["--image", &id]).exits(0);
    verify(&lab, &["--allow-caller-image"]).exits(0);
}

#[test]
fn every_type_of_claim_is_judged_again() {
    let lab =
        Lab::changed(&[("api/test_it.py", PASSING), (".gitignore", "out/")], &[("out/a.json", "{}"), ("api/b", "")]);
    lab.shell("ln -s api linked");
    let outputs = json!([{"path": "out/a.json"}, {"path": "linked/b"}]);
    let artifacts =
        json!({"commands": [{"cmd": "TOKEN=abcd1234efgh pytest", "working_dir": "linked"}], "outputs": outputs});
    let claims = [
        ("files_changed", json!({"allowed_paths": ["api/", "linked"]})),
        ("artifact_present", json!({"required_outputs": ["linked/b"]})),
        ("schema_match", json!({"output_path": "out/a.json", "schema": {"type": "object"}})),
        ("tests_executed", json!({"required_command_patterns": ["*pytest"]})),
        ("forbidden_paths", json!({"forbidden_paths": ["api/b"]})),
    ];
    for (count, verdict) in [(3, "invalid"), (4, "supported"), (5, "unsupported")] {
        lab.write_claims(artifacts.clone(), &claims[..count]);
        lab.verify_run(&BUNDLE).exits(i32::from(count == 5));
        let verified = verify(&lab, &[]);
        assert_eq!(verified.json["verdict"], verdict, "{}", verified.stdout);
        assert_eq!(verify(&lab, &["--allow-no-command"]).json["judged_again"], true);
    }
    assert!(!evidence_in(&lab.file(BUNDLE[1])).to_string().contains("abcd1234efgh"));
    let digests = ["{}", "{ }"].map(|output| {
        lab.write("out/a.json", output);
        lab.write_claims(artifacts.clone(), &claims[2..4]);
        lab.verify_run(&BUNDLE).exits(0);
        digest(&lab, BUNDLE[1])
    });
    assert_ne!(digests[0], digests[1]);
    verify(&lab, &["--command", "TOKEN=[masked] pytest", "--working-dir", "linked"])
        .is("invalid", "bundle_mismatch")
        .says("could hide");
}

#[test]
fn an_approval_is_in_the_bundle_and_is_judged_again() {
    let masked_alike = "import pytest\n@pytest.mark.parametrize('a', ['password=hunter2abc1', 'password=hunter2abc2'])\ndef test_a(a): pass";
    let lab = Lab::changed(&[("test_it.py", PASSING), ("test_more.py", masked_alike)], &[("test_more.py", "")]);
    let asked = lab.check(PYTEST, &BUNDLE);
    verify(&lab, &[]).is("inconclusive", "needs_approval");
    lab.run(&["approve", asked.id()]).exits(0);
    lab.check(PYTEST, &BUNDLE).exits(0);
    verify(&lab, &[]).is("supported", "tests_passed").says("approved");
    lab.write("more", "");
    lab.check(PYTEST, &BUNDLE).is("inconclusive", "invalidated");
    assert_eq!(verify(&lab, &[]).is("inconclusive", "invalidated").json["judged_again"], true);
}

#[test]
fn git_tree_ids_are_gits_own_with_and_without_conversion() {
    let lab = Lab::with(&[
        ("a.b", ""),
        ("a/b/c", "x"),
        ("a0", "y"),
        ("a-/é", "z"),
        ("lines.txt", "one\r\ntwo\r\n"),
        ("big.bin", "large"),
    ]);
    lab.shell("ln -s a link; chmod +x a0; printf x > \"$(printf 'caf\\351')\"");
    lab.publish();
    let daemon = Daemon::start(&lab);
    let check = || {
        lab.check("true", &daemon.with(&[BUNDLE[0], BUNDLE[1], "--exit-code-only"])).exits(0);
        verify(&lab, &["--allow-exit-code-only", "--commit", "HEAD", "--base", "HEAD"]).exits(0).json["candidate"]
            .clone()
    };
    // The second time, the contents are the daemon's kept ones.
    for tree in [check(), check()] {
        assert_eq!(
            [&tree["git_tree"], &tree["stored"]],
            [&json!(lab.shell("git rev-parse HEAD^{tree}")), &json!(null)]
        );
    }

    lab.write(".gitattributes", "*.txt text eol=crlf\n*.bin filter=lfs -text\n");
    let pointer = "version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 5\\n";
    lab.shell(&format!("printf '{pointer}' $(sha256sum big.bin | cut -c-64) > ../pointer; cp ../pointer big.bin; git add --renormalize ."));
    lab.publish();
    lab.write("big.bin", "large");
    let tree = check();
    assert_eq!(tree["stored"]["git_tree"], lab.shell("git rev-parse HEAD^{tree}"));
    assert_ne!(tree["git_tree"], tree["stored"]["git_tree"]);
    let conversions = &tree["stored"]["conversions"];
    assert_eq!([&conversions["lines.txt"]["by"], &conversions["big.bin"]["by"]], ["line_endings", "lfs"]);
    lab.shell("printf 'three\\r\\n' >> lines.txt; git commit -qm more lines.txt");
    verify(&lab, &["--allow-exit-code-only", "--commit", "HEAD"]).is("invalid", "bundle_mismatch");

    lab.shell("git config core.autocrlf true; printf 'a\\r\\n' > a0; git commit -qm crlf a0");
    lab.shell("git update-ref refs/remotes/origin/main HEAD");
    lab.check("true", &[BUNDLE[0], BUNDLE[1], "--exit-code-only"]).exits(0);
    let flags = ["--allow-exit-code-only", "--commit", "HEAD", "--allow-line-endings"];
    verify(&lab, &flags[..3]).is("invalid", "bundle_mismatch").says("CRLF");
    assert_eq!(
        verify(&lab, &flags).exits(0).json["candidate"]["stored"]["git_tree"],
        lab.shell("git rev-parse HEAD^{tree}")
    );
}

#[test]
fn a_subfolder_does_not_pass_for_its_repository() {
    let lab = Lab::with(&[("api/test_it.py", PASSING), ("test_it.py", FAILING)]);
    lab.commit();
    lab.check(PYTEST, &[BUNDLE[0], BUNDLE[1], "--workspace", "api"]).exits(0);
    verify(&lab, &["--commit", "HEAD"]).is("invalid", "bundle_mismatch").says("the folder api/");
    verify(&lab, &["--commit", "HEAD", "--workspace", "api"]).exits(0);
}

#[test]
fn a_daemon_signs_its_own_verdicts_with_a_key_that_only_it_reads() {
    let lab = project();
    let embedded = lab.check(PYTEST, &[]);
    let daemon = Daemon::start(&lab);
    let own = lab.check(PYTEST, &daemon.flags());
    let key = Outcome::of(&mut lab.command(&daemon.with(&["key", "show"])));
    lab.write("../daemon.pub", key.exits(0).stdout.replace('\n', "\r\n\r\n"));
    let export = |id| lab.run(&daemon.with(&["bundle", "export", id, "--out", BUNDLE[1]]));
    export(own.id()).exits(0);
    verify(&lab, &["--pubkey", "../daemon.pub"]).exits(0);
    export(embedded.id()).exits(0);
    verify(&lab, &["--pubkey", "../daemon.pub"]).is("invalid", "bundle_mismatch").says("not signed");

    let with_a_key = daemon.with(&[BUNDLE[0], BUNDLE[1], "--sign-key", "../state/signing-key.pem"]);
    lab.check(PYTEST, &with_a_key).is("invalid", "bad_input").says("its own key");
    assert_eq!(lab.shell("stat -c%a ../state/signing-key.pem; chmod 640 ../state/signing-key.pem"), "600");
    export(own.id()).is("invalid", "bad_configuration").says("mode 600");
    lab.check(PYTEST, &daemon.with(&BUNDLE)).is("invalid", "bad_configuration").says("files were not written");
    verify(&lab, &[]).is("invalid", "bad_configuration");
}

#[test]
fn a_refusal_replaces_an_earlier_pass_in_every_file() {
    let lab = project();
    lab.run(&["key", "new", "--out", "key"]).exits(0);
    let files = [BUNDLE[0], BUNDLE[1], "--junit", "junit.xml", "--sarif", "a.sarif", "--sign-key", "key"];
    let refusals: [(&[&str], _, _); 4] = [
        (&["--socket", "../absent"], "UNSUPPORTED_ENVIRONMENT", "no_daemon"),
        (&["--image", "absent"], "UNSUPPORTED_ENVIRONMENT", "no_image"),
        (&["--policy", "strict"], "invalid", "not_permitted"),
        (&["--workspace", "absent"], "invalid", "bad_input"),
    ];
    for (flags, verdict, code) in refusals {
        assert_eq!(
            lab.check("ls; pytest -q", &files).exits(0).printed().lines().take(3).collect::<Vec<_>>(),
            ["code.txt", "key.pub", "test_it.py"]
        );
        assert!(!lab.read("work/junit.xml").contains("<error") && !lab.read("work/a.sarif").contains("\"error\""));
        lab.check(PYTEST, &[&files, flags].concat()).is(verdict, code);
        verify(&lab, &["--pubkey", "key.pub"]).is(verdict, code);
        assert!(lab.read("work/junit.xml").contains("<error") && lab.read("work/a.sarif").contains("\"error\""));
    }
    let key = lab.read("work/key");
    lab.check(PYTEST, &["--bundle", "key", "--sign-key", "./key"]).is("invalid", "bad_input").says("two things");
    assert_eq!(lab.read("work/key"), key);
    lab.check(PYTEST, &["--html", "code.txt/page"]).is("invalid", "bad_input").says("Cannot write");
}

#[test]
fn nothing_that_is_held_out_is_in_a_bundle() {
    let lab = project();
    lab.write(
        "../hidden/test_sesame.py",
        "def test_sesame():\n    print('sesame')\n    import value\n    assert value.get() != 3",
    );
    let case = json!({"id": "sesame", "type": "command", "expected": {"command": "pytest test_sesame.py"}});
    lab.write("../suite.json", json!({"suite_id": "s", "run_id": "r", "cases": [case]}).to_string());
    lab.write("../run.json", r#"{"run_id": "r", "workspace": "work"}"#);
    lab.configure("[held_out.exam]\ntests = '../hidden'\nsuite = '../suite.json'\nattempts = 9");
    lab.run(&["key", "new", "--out", "../key"]).exits(0);
    let (check, evaluate) = (["check", "--command", PYTEST], ["evaluate", "--run", "../run.json"]);
    let given = ["--hidden-tests", "../hidden", "--suite", "../suite.json"];
    for (code, exit) in [(3, 1), (2, 0)] {
        lab.shell("git checkout -q code.txt");
        lab.write("value.py", format!("def get():\n    return 1 + {code} - 1\n"));
        for (command, flags) in [
            (check, &given[..2]),
            (check, &["--held-out", "exam"]),
            (evaluate, &given),
            (evaluate, &["--held-out", "exam"]),
        ] {
            lab.run(&[&command[..], flags, &BUNDLE, &["--sign-key", "../key"]].concat()).exits(exit);
            let evidence = evidence_in(&lab.file(BUNDLE[1]));
            assert!(!evidence.to_string().contains("sesame"), "{evidence}");
            let name = evidence["record"]["held_out"].as_str().unwrap();
            let [own, other] =
                if command == evaluate { ["--evaluation", "--held-out"] } else { ["--held-out", "--evaluation"] };
            verify(&lab, &["--pubkey", "../key.pub", own, name]).exits(exit);
            verify(&lab, &["--pubkey", "../key.pub", other, name]).exits(if exit == 0 { 2 } else { exit });
            verify(&lab, &[]).exits(if command == evaluate && exit == 0 { 2 } else { exit });
        }
    }
}

#[test]
fn a_result_of_the_first_store_format_opens_whole_and_has_no_bundle() {
    let lab = project();
    let before = lab.check(PYTEST, &[]);
    let (shown, logs) = (lab.run(&["show"]).json, lab.run(&["logs"]).json);
    let database = rusqlite::Connection::open(lab.path("state/store/store.sqlite")).unwrap();
    let record_at = database.query_row("SELECT record_at FROM verifications", [], |row| row.get(0)).unwrap();
    database.execute_batch("ALTER TABLE verifications DROP COLUMN record_at; PRAGMA user_version = 1").unwrap();
    let result = fs::File::options().write(true).open(lab.path("state/store/results").join(before.id())).unwrap();
    result.set_len(record_at).unwrap();
    assert_eq!((lab.run(&["show"]).json, lab.run(&["logs"]).json), (shown, logs));
    lab.run(&["bundle", "export", "--out", BUNDLE[1]]).is("invalid", "bad_input").says("earlier release");
}

#[test]
fn an_oversized_or_nested_bundle_is_refused_in_little_memory() {
    let lab = Lab::without_image();
    let enveloped = |json: &str| {
        use base64::{Engine, prelude::BASE64_STANDARD};
        json!({"payloadType": "application/vnd.in-toto+json", "payload": BASE64_STANDARD.encode(json), "signatures": []}).to_string()
    };
    lab.shell("truncate -s 50G ../sparse");
    lab.write("../nested", "[".repeat(1 << 20));
    lab.write("../inside", enveloped(&"{\"a\":".repeat(1 << 20)));
    lab.write("../wide", format!("{{\"proof_version\":\"p2\",\"a\":[{}0]}}", "{\"\":0},".repeat(1 << 20)));
    for (file, named) in [
        ("../sparse", "128 MiB"),
        ("/dev/zero", "128 MiB"),
        ("../nested", "nesting"),
        ("../inside", "nesting"),
        ("../wide", "objects"),
    ] {
        let mut limited = std::process::Command::new("prlimit");
        limited.args(["--data=400000000", crate::support::BINARY, "bundle", "verify", "--json", file]);
        Outcome::of(limited.current_dir(lab.path("work"))).is("invalid", "too_large").says(named);
    }
}

#[test]
fn claiming_only_an_exit_status_does_not_lift_the_policys_mutation_rule() {
    let lab = Lab::changed(&[("test_it.py", PASSING)], &[("sums.py", "def f(a):\n    return a < 1\n")]);
    lab.policy("mutation.min_noticed = 0.9");
    lab.check("pytest", &["--exit-code-only"]).is("inconclusive", "weak_tests");
    lab.exits_zero("true").is("supported", "exited_zero");
}
