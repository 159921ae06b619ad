//! What an operator relies on: reloading, logs, metrics, systemd's protocols and the generated files.

mod doctor;
mod leftovers;

use std::{
    os::{
        fd::OwnedFd,
        unix::net::{UnixDatagram, UnixListener},
    },
    process::Command,
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{BINARY, Daemon, Lab, Outcome, PASSING, eventually};

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_reload_takes_good_files_and_keeps_the_old_ones_over_bad() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    for (policy, logged) in
        [("commands.allowed = ['true']", " reloaded"), ("commands.alowed = ['*']", "unknown field `alowed`")]
    {
        lab.policy(policy);
        daemon.signal(Signal::HUP);
        eventually("it reloads", || lab.read("daemon.log").contains(logged));
        let check = |command| lab.check(command, &daemon.with(&["--exit-code-only"]));
        check("false").is("invalid", "not_permitted");
        check("true").is("supported", "exited_zero");
    }
    lab.run(&["serve", "--check"]).is("invalid", "bad_configuration").says("alowed");
}

#[test]
fn the_logs_and_metrics_say_who_asked_for_what_and_how_it_ended() {
    let lab = Lab::new();
    let daemon = Daemon::start_with(&lab, |command| command.arg("--json"));
    let outcome = lab.check("true\n# \"quoted\"", &daemon.with(&["--exit-code-only"]));
    lab.run(&daemon.with(&["show", "0123456789abcdef"])).is("invalid", "not_found");

    let audit = json_lines(&lab.read("state/store/audit.jsonl"));
    assert_eq!(audit.iter().map(|line| &line["event"]).collect::<Vec<_>>(), ["submitted", "finished", "refused"]);
    assert!(audit.iter().all(|line| line["uid"] == rustix::process::geteuid().as_raw()));
    assert_eq!([&audit[0]["detail"]["command"], &audit[1]["detail"]["id"]], ["true\n# \"quoted\"", outcome.id()]);
    let log = json_lines(&lab.read("daemon.log"));
    assert!(log.iter().any(|line| line["verdict"] == "supported" && line["span"]["id"] == outcome.id()));
    let metrics = daemon.request("GET /v1/metrics", b"").1;
    for sample in [
        r#"verdicts_total{verdict="supported"} 1"#,
        r#"refusals_total{reason_code="not_found"} 1"#,
        "run_seconds_count 1",
    ] {
        assert!(metrics.as_str().unwrap().contains(&format!("\nreprove_{sample}\n")), "{metrics}");
    }
}

#[test]
fn a_socket_from_the_service_manager_is_served_and_left_in_place() {
    let lab = Lab::without_image();
    let (socket, manager) =
        (UnixListener::bind(lab.path("daemon.sock")).unwrap(), UnixDatagram::bind(lab.path("notify")).unwrap());
    let mut command = Command::new("sh");
    command
        .args(["-c", "LISTEN_PID=$$ LISTEN_FDS=1 exec $0 serve 3<&0 < /dev/null", BINARY])
        .stdin(OwnedFd::from(socket));
    command.envs([
        ("NOTIFY_SOCKET", lab.path("notify")),
        ("REPROVE_STATE_DIR", lab.path("state")),
        ("XDG_CONFIG_HOME", lab.path("")),
    ]);
    let mut daemon = Daemon::spawn(&lab, &mut command);
    assert_eq!(daemon.request("GET /v1/health", b"").0, 200);
    daemon.signal(Signal::TERM);
    assert!(daemon.process.wait().unwrap().success() && lab.path("daemon.sock").exists());
    manager.set_nonblocking(true).unwrap();
    for said in ["READY=1\n", "STOPPING=1\n"] {
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        assert_eq!(&message[..length], said.as_bytes());
    }
}

#[test]
fn the_published_description_is_current_and_real_answers_fit_it() {
    let lab = Lab::changed(&[("test_it.py", PASSING), ("test_old.py", PASSING)], &[("test_old.py", "")]);
    let daemon = Daemon::start(&lab);
    let published: Value = serde_json::from_str(include_str!("../../docs/openapi.json")).unwrap();
    assert!(
        daemon.request("GET /v1/openapi.json", b"").1 == published,
        "run `reprove generate openapi > docs/openapi.json`"
    );

    let outcome = lab.check("pytest", &daemon.flags());
    let one = "/v1/verifications/{id}";
    for (path, status) in
        [(one, "200"), ("/v1/verifications", "200"), ("/v1/images", "200"), (&format!("{one}/approval"), "default")]
    {
        let answer = daemon.request(&format!("GET {}", path.replace("{id}", outcome.id())), b"").1;
        let mut schema =
            published["paths"][path]["get"]["responses"][status]["content"]["application/json"]["schema"].clone();
        schema["components"] = published["components"].clone();
        assert!(jsonschema::is_valid(&schema, &answer) && !jsonschema::is_valid(&schema, &json!({})), "{path}");
    }
}

#[test]
fn man_pages_and_completions_cover_the_commands() {
    let lab = Lab::without_image();
    lab.run(&["generate", "man", "man"]).exits(0);
    assert!(lab.read("work/man/reprove-image-pin.1").contains("REFERENCE"));
    lab.write("completions", &Outcome::of(&mut lab.command(&["generate", "completions", "bash"])).stdout);
    let complete =
        "source completions; COMP_WORDS=(reprove ap); COMP_CWORD=1; _reprove reprove ap reprove; echo $COMPREPLY";
    assert_eq!(lab.shell(&format!("bash -c '{complete}'")), "approve");
}
