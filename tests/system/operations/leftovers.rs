//! What commands leave in the state folder, and what bounds it.

use std::{fs, net::TcpListener, os::unix::process::CommandExt, process::Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::{GATED, Lab, Outcome, eventually, release};

fn old_evidence(lab: &Lab, name: &str, age: &str, kib: usize) {
    lab.write(&format!("../state/evidence/{name}/log"), vec![b'x'; kib << 10]);
    lab.shell(&format!("touch -d '{age} ago' ../state/evidence/{name}"));
}

fn evidence_kept<const N: usize>(lab: &Lab, names: [&str; N]) -> [bool; N] {
    names.map(|name| lab.path("state/evidence").join(name).exists())
}

#[test]
fn evidence_keeps_to_the_retention_after_a_check_and_after_gc() {
    let lab = Lab::new();
    lab.configure("retention.mib = 1");
    old_evidence(&lab, "expired", "40 days", 1);
    old_evidence(&lab, "older", "3 hours", 600);
    old_evidence(&lab, "newer", "2 hours", 600);
    lab.exits_zero("true").is("supported", "exited_zero");
    assert_eq!(evidence_kept(&lab, ["expired", "older", "newer"]), [false, false, true]);

    lab.exits_zero("seq 100000").is("supported", "exited_zero");
    assert_eq!(evidence_kept(&lab, ["newer"]), [false]);
    old_evidence(&lab, "large", "1 hour", 2000);
    assert_eq!(lab.run(&["gc"]).exits(0).json["evidence_folders"], 1);
    assert_eq!(lab.count_files("state/evidence"), 2);
}

#[test]
fn gc_leaves_the_evidence_of_a_running_check() {
    let lab = Lab::new();
    let check = Outcome::start(&mut lab.check_command(GATED, &["--exit-code-only"]));
    eventually("the command starts", || lab.is_running("cat"));
    assert_eq!(lab.run(&["gc", "--older-than", "0"]).exits(0).json["evidence_folders"], 0);
    release(&lab);
    assert!(!Outcome::wait(check).is("supported", "exited_zero").stderr.contains("not saved"));
    lab.shell("ls ../state/evidence/*/run.json ../state/evidence/*/verify-report.json");
}

#[test]
fn gc_removes_the_downloads_of_a_killed_build_and_not_of_a_live_one() {
    let lab = Lab::changed(&[("requirements.txt", "reprove-test-dep")], &[]);
    // An index that never answers keeps the build in its download.
    let index = TcpListener::bind("127.0.0.1:0").unwrap();
    index.set_nonblocking(true).unwrap();
    let mut command = lab.command(&["env", "build"]);
    command.env("PIP_INDEX_URL", format!("http://{}/", index.local_addr().unwrap())).env("no_proxy", "127.0.0.1");
    command.env("PIP_CONFIG_FILE", "/dev/null").env_remove("PIP_EXTRA_INDEX_URL");
    let mut build = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
    let mut asking = None;
    eventually("the download starts", || {
        asking = index.accept().ok();
        asking.is_some()
    });
    let downloads_after_gc = || {
        lab.run(&["gc", "--older-than", "0"]).exits(0);
        lab.shell("find ../state -name packages").lines().count()
    };
    let while_live = downloads_after_gc();
    kill_process_group(Pid::from_child(&build), Signal::KILL).unwrap();
    build.wait().unwrap();
    assert_eq!([while_live, downloads_after_gc()], [1, 0]);
}

#[test]
fn gc_removes_old_results_that_the_database_does_not_know() {
    let lab = Lab::new();
    let known = lab.exits_zero("true");
    let stray = lab.path("state/store/results/0123456789abcdef");
    fs::write(&stray, "{}").unwrap();
    lab.run(&["gc"]).exits(0);
    assert!(stray.exists());
    lab.shell("touch -d '40 days ago' ../state/store/results/*");
    lab.run(&["gc"]).exits(0);
    assert!(!stray.exists());
    lab.run(&["show", known.id()]).is("supported", "exited_zero");
}
