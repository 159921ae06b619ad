//! Each limit ends in its own explanation, leaves no container, and costs the daemon little.

use serde_json::json;

use crate::support::{Daemon, Lab, Outcome, Proxy};

#[track_caller]
fn under(limits: &str, command: &str) -> Outcome {
    within(100_000_000, limits, command)
}

#[track_caller]
fn within(daemon_bytes: u64, limits: &str, command: &str) -> Outcome {
    let lab = Lab::new();
    lab.policy(&format!("[limits]\n{limits}"));
    let daemon = Daemon::start(&lab);
    let outcome = lab.check(command, &[&daemon.flags()[..], &["--exit-code-only"]].concat());
    assert_eq!(daemon.settled(), lab.containers().len(), "the used sandbox is left");
    println!("the daemon's peak for `{command}`: {} MB", daemon.peak_bytes() / 1_000_000);
    assert!(daemon.peak_bytes() < daemon_bytes);
    outcome
}

#[test]
fn a_time_out_ends_work_that_ignores_signals_and_leaves_its_session() {
    let outcome = under("timeout_seconds = 2", "trap '' TERM; setsid sleep 1000 & sleep 1000");
    outcome.is("inconclusive", "timed_out").says("after 2 s");
}

#[test]
fn running_out_of_memory() {
    under("memory_mib = 64", "python -c 'b\"x\" * (1 << 30)'").is("inconclusive", "out_of_memory").says("64 MiB");
}

#[test]
fn a_childs_oom_is_seen_though_its_parent_exits_zero() {
    let outcome = under("memory_mib = 64", "python -c 'b\"x\" * (1 << 30)'; true");
    outcome.is("inconclusive", "out_of_memory").says("exited 0 all the same");
}

#[test]
fn files_that_fill_memory() {
    under("memory_mib = 64", "head -c 500M /dev/zero > /tmp/big").is("inconclusive", "out_of_memory");
}

#[test]
fn a_full_disk() {
    under("disk_mib = 8", "head -c 20M /dev/zero > big").is("inconclusive", "disk_full").says("8 MiB");
}

#[test]
fn too_many_files() {
    under("files = 50", "cd /tmp; seq 100 | xargs touch").is("inconclusive", "disk_full").says("50 files");
}

#[test]
fn a_process_flood() {
    let outcome = under("pids = 32\ntimeout_seconds = 20", "for i in $(seq 200); do sleep 100 & done");
    outcome.is("inconclusive", "process_limit").says("32 processes");
}

#[test]
fn a_gigabyte_of_output() {
    under("", "head -c 1G /dev/zero").is("inconclusive", "output_limit").says("512 MiB of output");
}

#[test]
fn a_flood_of_results_is_not_held() {
    let record = r#"{"event":"result","session":"s","id":"%.0f","outcome":"passed"}"#;
    // The first 40 MiB of them are kept.
    let outcome = within(150_000_000, "", &format!("seq -f '{record}' 1500000 > /run/reprove/records"));
    outcome.is("inconclusive", "not_determinable");
}

#[test]
fn much_binary_output_gets_a_verdict_that_states_the_cut() {
    let outcome = under("", r"printf '\342\000\377'; head -c 200000000 /dev/zero");
    let stdout = &outcome.is("supported", "exited_zero").first_run()["execution"]["stdout"];
    assert_eq!((stdout["bytes"].as_u64(), stdout["truncated"].as_bool()), (Some(200_000_003), Some(true)));
}

#[test]
fn exit_137_is_not_taken_for_a_limit() {
    under("", "exit 137").is("unsupported", "command_failed").says("exited 137");
    under("", "kill -9 $$").is("unsupported", "command_failed").says("signal 9");
}

#[test]
fn a_workspace_that_does_not_fit_is_not_run() {
    let lab = Lab::new();
    lab.policy("[limits]\ndisk_mib = 1");
    lab.write("big", vec![1; 3 << 20]);
    lab.exits_zero("true").is("inconclusive", "disk_full").says("not started");
}

/// Has the engine give a container these limits on open files unless it asks for others, as `--default-ulimit` does.
fn with_default_open_files(lab: &Lab, soft: u64, hard: u64) -> Proxy {
    Proxy::start(lab, move |request| {
        if request["HostConfig"]["Ulimits"].is_null() {
            request["HostConfig"]["Ulimits"] = json!([{"Name": "nofile", "Soft": soft, "Hard": hard}]);
        }
    })
}

#[test]
fn the_limit_on_open_files_is_the_policys_and_not_the_engines() {
    let lab = Lab::new();
    let limits_through = |proxy: &Proxy| {
        let mut check = lab.check_command("ulimit -Sn; ulimit -Hn", &["--exit-code-only"]);
        let outcome = Outcome::of(check.env("DOCKER_HOST", &proxy.host));
        let limits = outcome.is("supported", "exited_zero").printed().lines().map(|line| line.parse().unwrap());
        limits.collect::<Vec<u64>>()
    };
    let proxy = with_default_open_files(&lab, 1024, 2048);
    let [soft, hard] = limits_through(&proxy)[..] else { panic!("two limits are printed") };
    let own: u64 = lab.shell("ulimit -Hn").parse().unwrap();
    assert!(soft == hard && (own.min(65_536)..=65_536).contains(&soft), "{soft} {hard}");
    lab.policy("limits.open_files = 1500");
    assert_eq!(limits_through(&proxy), [1500, 1500]);
}

#[test]
fn running_out_of_open_files_is_a_limit_under_every_runner() {
    let python = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        \
                  self.files = [open('/dev/null') for _ in range(999)]\n";
    let node = "require('node:test')('it', () => { for (;;) require('node:fs').openSync('/dev/null') })";
    let go = "package a\nimport (\"os\"; \"testing\")\nfunc TestIt(t *testing.T) {\n\tfor {\n\t\t\
              f, err := os.Open(\"/dev/null\")\n\t\tif err != nil { t.Fatal(err) }\n\t\tdefer f.Close()\n\t}\n}\n";
    let rust = "#[test] fn it() { let _all: Vec<_> = (0..999).map(|_| std::fs::File::open(\"/dev/null\").unwrap()).collect(); }";
    let lab = Lab::with(&[
        ("test_it.py", python),
        ("it.test.js", node),
        ("go.mod", "module a\ngo 1.19\n"),
        ("a_test.go", go),
        ("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'"),
        ("src/lib.rs", rust),
    ]);
    lab.policy("limits.open_files = 200");
    for command in ["pytest", "python -m unittest", "node --test", "go test -vet=off", "cargo test --lib"] {
        lab.check(command, &[]).is("inconclusive", "open_file_limit").says("200").says("`limits.open_files`");
    }
    lab.write(
        "test_it.py",
        "def test_it():\n    expected = 'Too many open files'  # EMFILE\n    assert expected == ''",
    );
    lab.check("pytest", &[]).is("unsupported", "tests_failed");
}
