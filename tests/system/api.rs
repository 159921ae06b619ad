//! The socket, as a client that is not ours uses it.

use std::fs;

use serde_json::json;

use crate::support::{Daemon, Lab, PASSING, VERIFY};

/// An archive made by `tar`, from the lab's `candidate/` and a request to run pytest.
fn archive(lab: &Lab, arguments: &str) -> Vec<u8> {
    let claim =
        json!({"id": "a", "type": "tests_executed", "statement": "s", "expected": {"required_commands": ["pytest"]}});
    let run = json!({"run_id": "r", "workspace": lab.path("named"), "artifacts": {"commands": [{"cmd": "pytest"}]}});
    lab.write(
        "request.json",
        json!({"version": 1, "run": run, "claims": {"run_id": "r", "claims": [claim]}}).to_string(),
    );
    lab.shell(&format!("tar -cPf ../upload.tar request.json {arguments}"));
    fs::read(lab.path("upload.tar")).unwrap()
}

#[test]
fn the_daemon_judges_the_bytes_it_is_sent_and_opens_no_path_that_is_named() {
    let lab = Lab::with(&[("candidate/test_it.py", PASSING), ("../named/test_other.py", PASSING)]);
    let daemon = Daemon::start(&lab);
    let (status, report) = daemon.request(VERIFY, &archive(&lab, "candidate"));
    assert_eq!((status, &report["verdict"], &report["mode"]), (200, &json!("supported"), &json!("daemon")));
    assert_eq!(report["caller_uid"], rustix::process::geteuid().as_raw());
    assert_eq!(daemon.request(VERIFY, &archive(&lab, "")).1["reason_code"], "not_run");
}

#[test]
fn a_bad_upload_is_refused_with_its_cause_and_the_daemon_goes_on() {
    let lab = Lab::with(&[("candidate/a", ""), ("candidate/sub/b", "")]);
    lab.shell("ln -s sub candidate/link");
    let daemon = Daemon::start(&lab);
    for (upload, named) in [
        (archive(&lab, "candidate/../candidate/a"), "leaves the workspace"),
        (archive(&lab, "candidate/link candidate/link/b"), "through a symlink"),
        (archive(&lab, "candidate")[..1024].to_vec(), "ends early"),
        (archive(&lab, "-z candidate"), "uncompressed"),
        (Vec::new(), "ends early"),
    ] {
        let (status, answer) = daemon.request(VERIFY, &upload);
        assert_eq!((status, &answer["verdict"]), (400, &json!("invalid")), "{named}");
        assert!(answer["reason"].as_str().unwrap().contains(named), "{answer}");
    }
    let (status, answer) = daemon.request_claiming(VERIFY, 1 << 40, b"");
    assert_eq!((status, &answer["reason_code"]), (413, &json!("too_large")));
    assert_eq!(daemon.request("GET /v1/absent", b"").0, 404);
    assert_eq!(daemon.request("GET /v1/health", b"").0, 200);
}

#[test]
fn no_request_can_name_a_mount_or_an_unpinned_image() {
    let lab = Lab::new();
    let daemon = Daemon::start(&lab);
    let (status, answer) = daemon.request("POST /v1/doctor", br#"{"mounts": ["/:/host"]}"#);
    assert!(status == 400 && answer["reason"].as_str().unwrap().contains("unknown field `mounts`"));
    let by_id = json!({"image": lab.stock_image()}).to_string();
    assert_eq!(daemon.request("POST /v1/doctor", by_id.as_bytes()).1["reason_code"], "bad_input");
}
