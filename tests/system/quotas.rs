//! Each limit on a caller, just under and far over.

use std::io::{Read, Write};

use serde_json::Value;

use crate::support::{Daemon, GATED, Lab, VERIFY, eventually, release};

const HEALTH: &str = "GET /v1/health";

fn daemon_with(settings: &str) -> (Lab, Daemon) {
    let lab = Lab::new();
    lab.configure(settings);
    let daemon = Daemon::start(&lab);
    (lab, daemon)
}

#[track_caller]
fn is_over(key: &str, (status, answer): (u16, Value)) {
    assert_eq!((status, answer["reason_code"].as_str()), (429, Some("over_limit")), "{answer}");
    assert!(answer["reason"].as_str().unwrap().contains(key) && answer["retry_after_seconds"].as_u64() > Some(0));
}

#[test]
fn queued_and_running_work() {
    let (lab, daemon) = daemon_with("[per_caller]\nqueued = 3\nrunning = 1");
    let archive = lab.archive(GATED, 1);
    (0..3).for_each(|_| assert_eq!(daemon.detach(&archive).0, 202));
    (0..300).for_each(|_| is_over("per_caller.queued", daemon.detach(&archive)));
    assert_eq!(lab.check("true", &daemon.flags()).is("inconclusive", "over_limit").json["retry_after_seconds"], 5);
    eventually("one starts", || lab.is_running("cat"));
    assert_eq!(lab.run(&daemon.with(&["list"])).listed("state"), ["queued", "queued", "running"]);
    release(&lab);
    eventually("there is room again", || daemon.detach(&archive).0 == 202);
}

#[test]
fn the_hosts_memory() {
    for (memory_mib, states) in [(8192, ["queued", "running", "running"]), (8191, ["queued", "queued", "running"])] {
        let (lab, daemon) = daemon_with(&format!("memory_mib = {memory_mib}"));
        (0..3).for_each(|_| drop(daemon.detach(&lab.archive(GATED, 1))));
        let running = states.iter().filter(|state| **state == "running").count();
        eventually("they start", || lab.containers().len() == running && lab.is_running("cat"));
        assert_eq!(lab.run(&daemon.with(&["list"])).listed("state"), states);
        lab.run(&daemon.with(&["list"]))
            .listed("id")
            .iter()
            .for_each(|id| drop(lab.run(&daemon.with(&["cancel", id]))));
    }
}

#[test]
fn upload_size() {
    let (lab, daemon) = daemon_with("per_caller.upload_mib = 2");
    let exact = lab.archive("true", (2 << 20) - 2560);
    assert_eq!((exact.len(), &daemon.request(VERIFY, &exact).1["verdict"]), (2 << 20, &"supported".into()));
    assert_eq!(daemon.request_claiming(VERIFY, (2 << 20) + 1, b"").0, 413);

    let mut endless = daemon.begin(VERIFY, "Transfer-Encoding: chunked", b"");
    let chunk = [b"10000\r\n", &[0; 1 << 16][..], b"\r\n"].concat();
    while endless.write_all(&chunk).is_ok() {}
    assert!(Daemon::answer(endless).1["reason"].as_str().unwrap().contains("per_caller.upload_mib"));
    assert!(lab.count_files("state/store/uploads") == 0 && daemon.peak_bytes() < 100_000_000);
}

#[test]
fn stored_bytes() {
    let (lab, daemon) = daemon_with("per_caller.stored_mib = 2");
    assert_eq!(daemon.detach(&lab.archive(&format!("seq 150000; {GATED}"), 1_900_000)).0, 202);
    is_over("per_caller.stored_mib", daemon.detach(&lab.archive("true", 200_000)));
    release(&lab);
    lab.run(&daemon.with(&["show", "--wait"])).is("supported", "exited_zero");
    is_over("per_caller.stored_mib", daemon.detach(&lab.archive("true", 1_000_000)));
    is_over("per_caller.stored_mib", daemon.request_claiming(VERIFY, 1 << 30, b""));
    lab.run(&daemon.with(&["gc", "--older-than", "0"])).exits(0);
    assert_eq!(daemon.request(VERIFY, &lab.archive("true", 1_000_000)).1["verdict"], "supported");
}

#[test]
fn results_count_against_what_is_still_queued() {
    let (lab, daemon) = daemon_with("concurrent_runs = 1\nper_caller.stored_mib = 1");
    (0..2).for_each(|_| assert_eq!(daemon.detach(&lab.archive(&format!("seq 200000; {GATED}"), 1)).0, 202));
    release(&lab);
    lab.run(&daemon.with(&["show", "--wait"])).is("inconclusive", "over_limit").says("stored_mib");
}

#[test]
fn request_rate() {
    let (lab, daemon) = daemon_with("per_caller.requests_per_minute = 1");
    assert_eq!(daemon.request(HEALTH, b"").0, 200);
    (0..500).for_each(|_| is_over("per_caller.requests_per_minute", daemon.request(HEALTH, b"")));
    assert!((20..100).contains(&lab.read("state/store/audit.jsonl").lines().count()));
}

#[test]
fn connections() {
    let (_lab, daemon) = daemon_with("per_caller.connections = 5");
    let mut open: Vec<_> = (0..4).map(|_| daemon.connect()).collect();
    assert_eq!(daemon.request(HEALTH, b"").0, 200);
    // The daemon may not yet have seen the last connection close, and would then refuse the fifth instead.
    let mut answer = Default::default();
    eventually("the sixth is refused", || {
        open.truncate(4);
        open.push(daemon.connect());
        answer = daemon.request(HEALTH, b"");
        answer.0 != 200
    });
    is_over("per_caller.connections", answer);
    let flood: Vec<_> = (0..500).map(|_| daemon.connect()).collect();
    flood.into_iter().for_each(|mut stream| assert_eq!(stream.read(&mut [0]).unwrap(), 0));
    drop(open);
    eventually("there is room again", || daemon.request(HEALTH, b"").0 == 200);
}

#[test]
fn idle_and_slow_connections() {
    let (lab, daemon) = daemon_with("idle_seconds = 1");
    let mut half_said = daemon.connect();
    half_said.write_all(b"GET /v1/health HTTP/1.1\r\nHo").unwrap();
    half_said.read_to_end(&mut Vec::new()).unwrap();

    let mut dripping = daemon.begin(VERIFY, "Content-Length: 1000000", b"");
    while dripping.write_all(b"a").is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert!(Daemon::answer(dripping).1["reason"].as_str().unwrap().contains("idle_seconds"));
    assert_eq!(lab.count_files("state/store/uploads"), 0);

    // The only connection that this caller may have. Once admitted, it reads nothing.
    let (lab, daemon) = daemon_with("idle_seconds = 1\nper_caller.connections = 1");
    let archive = lab.archive("seq 1000000; seq 1000000 >&2", 1);
    // With a key, the run goes on even if the cut comes before its end.
    let headers = format!("Accept: application/x-ndjson\r\nIdempotency-Key: k\r\nContent-Length: {}", archive.len());
    let mut deaf = None;
    eventually("it is admitted", || {
        let mut status = [0; 12];
        deaf.insert(daemon.begin(VERIFY, &headers, &archive)).read_exact(&mut status).is_ok()
            && status.ends_with(b"200")
    });
    eventually("it is cut off", || {
        daemon.request("GET /v1/verifications", b"").1["verifications"][0]["verdict"] == "supported"
    });
}

#[test]
fn headers_bodies_keys_and_pages() {
    let (lab, daemon) = daemon_with("");
    let with_header = |bytes| Daemon::answer(daemon.begin(HEALTH, &format!("X: {}", "a".repeat(bytes)), b"")).0;
    assert_eq!([100_000, 10_000_000].map(with_header), [200, 431]);
    let with_body = |bytes: usize| daemon.request("POST /v1/gc", format!("{{}}{}", " ".repeat(bytes - 2)).as_bytes()).0;
    assert_eq!([65_536, 65_537, 10_000_000].map(with_body), [200, 413, 413]);
    let with_limit = |limit| daemon.request(&format!("GET /v1/verifications?limit={limit}"), b"").0;
    assert_eq!([1000, 1001, 1_u64 << 60].map(with_limit), [200, 400, 400]);
    let with_key =
        |bytes| lab.check("true", &daemon.with(&["--exit-code-only", "--idempotency-key", &"k".repeat(bytes)])).code;
    assert_eq!([255, 256, 50_000].map(with_key), [Some(0), Some(2), Some(2)]);
}
