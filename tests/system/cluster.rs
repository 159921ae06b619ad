//! What is particular to Kubernetes. These break the cluster, so `scripts/check cluster` runs them one at a time.

use std::{
    collections::BTreeSet,
    fs,
    process::{Child, Command},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    batch,
    support::{
        Daemon, FAILING, Lab, Outcome, PASSING,
        cluster::{self, Afterwards, kubectl},
        eventually,
    },
};

/// With more lines for the `[kubernetes]` table.
fn lab_with(lines: &str) -> Lab {
    kubectl("get nodes");
    let lab = Lab::with(&[("test_it.py", PASSING)]);
    lab.write("../reprove/config.toml", lab.read("reprove/config.toml") + lines);
    lab
}

fn pod_of(outcome: &Outcome) -> &Value {
    &outcome.first_run()["isolation"]["pod"]
}

fn start(lab: &Lab, daemon: &Daemon, command: &str) -> Child {
    Outcome::start(&mut lab.check_command(command, &daemon.with(&["--exit-code-only"])))
}

/// Returns once the command runs, with its Pod and that Pod's node.
fn start_sleeping(lab: &Lab, daemon: &Daemon) -> (Child, String, String) {
    let client = start(lab, daemon, "sleep 6.25");
    eventually("the command starts", || {
        Command::new("pgrep").args(["-fx", "sleep 6.25"]).output().unwrap().status.success()
    });
    let pod = lab.containers().remove(0);
    let node = kubectl(&format!("get {pod} --output=jsonpath={{.spec.nodeName}}"));
    (client, pod.trim_start_matches("pod/").into(), node)
}

fn logs(lab: &Lab, words: &str) {
    eventually(words, || lab.read("daemon.log").contains(words));
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn a_network_policy_is_not_proof() {
    let lab = lab_with("runtime_class = ''");
    assert_eq!(kubectl("get networkpolicy deny-all --output=jsonpath={.spec.policyTypes}"), r#"["Ingress","Egress"]"#);
    let outcome = lab.check("pytest", &[]);
    outcome.is("UNSUPPORTED_ENVIRONMENT", "isolation_failed").says("eth0 up").says("A NetworkPolicy is not proof");
    assert!(outcome.runs().iter().all(|run| run["execution"].is_null() && run["isolation"].is_object()));
    assert_eq!(lab.containers(), [""; 0]);
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn the_evidence_says_where_and_how_and_no_engine_is_needed() {
    let lab = lab_with("");
    let mut check = lab.check_command("pytest", &["--bundle", "../bundle.json"]);
    let outcome = Outcome::of(check.env("DOCKER_HOST", format!("unix://{}", lab.path("absent.sock").display())));
    let pod = pod_of(outcome.is("supported", "tests_passed"));
    assert!(kubectl("get nodes --output=name").contains(pod["node"].as_str().unwrap()));
    assert!(pod["weaker_than_docker"][0].as_str().unwrap().contains("supervisor's uid"));
    assert_eq!(outcome.first_run()["isolation"]["network_mode"], "RuntimeClass reprove-no-network");
    lab.run(&["bundle", "verify", "../bundle.json"]).exits(0);
    Outcome::of(&mut lab.command(&["doctor"])).exits(0).says("Weaker than under Docker");
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn doctor_names_a_missing_right_and_a_missing_class() {
    lab_with("namespace = 'default'").run(&["doctor"]).exits(4).says("may not create pods");
    lab_with("runtime_class = 'absent'").run(&["doctor"]).exits(4).says(r#"RuntimeClass "absent" not found"#);
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn a_pod_that_was_started_ahead_is_used_once() {
    let lab = lab_with("");
    let mut daemon = Daemon::start(&lab);
    let run = |command| Outcome::wait(start(&lab, &daemon, command));
    run("touch /tmp/mark").exits(0);
    assert_eq!(daemon.settled(), 1);
    let waiting = lab.containers().remove(0);
    assert!(waiting.ends_with(pod_of(run("test ! -e /tmp/mark").exits(0))["name"].as_str().unwrap()));
    daemon.settled();
    assert!(!lab.containers().contains(&waiting));
    daemon.signal(Signal::TERM);
    daemon.process.wait().unwrap();
    assert_eq!(lab.containers(), [""; 0]);
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn an_evicted_run_is_run_again() {
    let lab = lab_with("[pool]\nsize = 0");
    let daemon = Daemon::start(&lab);
    let (client, pod, _) = start_sleeping(&lab, &daemon);
    lab.write(
        "../eviction.json",
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}).to_string(),
    );
    kubectl(&format!(
        "create --raw /api/v1/namespaces/reprove/pods/{pod}/eviction -f {}",
        lab.path("eviction.json").display()
    ));
    assert_ne!(pod_of(Outcome::wait(client).is("supported", "exited_zero"))["name"], pod);
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn a_run_on_a_lost_node_is_run_on_the_other() {
    let lab = lab_with("[pool]\nsize = 0");
    let daemon = Daemon::start(&lab);
    let (client, _, node) = start_sleeping(&lab, &daemon);
    cluster::stop(&node);
    let _restart = Afterwards(if node == "node1" { "cluster start node1" } else { "cluster start node2" });
    assert_ne!(pod_of(Outcome::wait(client).is("supported", "exited_zero"))["node"], node);
    assert_eq!((daemon.settled(), lab.containers().len()), (0, 0));
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn an_outage_of_the_api_is_waited_out() {
    let lab = lab_with("[pool]\nsize = 0");
    let daemon = Daemon::start(&lab);
    let (running, ..) = start_sleeping(&lab, &daemon);
    cluster::stop("api");
    let restart = Afterwards("cluster start api");
    let later = start(&lab, &daemon, "false");
    logs(&lab, "Cannot reach the cluster to create a Pod");
    drop(restart);
    Outcome::wait(running).is("supported", "exited_zero");
    Outcome::wait(later).is("unsupported", "command_failed");
    eventually("no Pod is left", || lab.containers().is_empty());
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn want_of_room_is_waited_out_within_the_budget_and_is_never_the_works_fault() {
    for (obstacle, removal, named) in [
        ("create quota none --hard=pods=0", "kubectl delete quota none", "quota is full"),
        ("cordon node1 node2", "kubectl uncordon node1 node2", "No node can take the Pod"),
    ] {
        let (hasty, patient) = (lab_with("start_seconds = 3"), lab_with("[pool]\nsize = 0"));
        let daemon = Daemon::start(&patient);
        kubectl(obstacle);
        let removal = Afterwards(removal);
        let waiting = start(&patient, &daemon, "true");
        hasty.exits_zero("true").is("UNSUPPORTED_ENVIRONMENT", "no_engine").says(named);
        assert_eq!(hasty.containers(), [""; 0]);
        drop(removal);
        Outcome::wait(waiting).is("supported", "exited_zero");
    }
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn the_pool_gives_way_when_the_quota_is_full() {
    let lab = lab_with("start_seconds = 40");
    let daemon = Daemon::start(&lab);
    Outcome::wait(start(&lab, &daemon, "true")).exits(0);
    assert_eq!(daemon.settled(), 1);
    kubectl("create quota one --hard=pods=1");
    let _removal = Afterwards("kubectl delete quota one");
    // `doctor` takes no sandbox from the pool.
    lab.run(&daemon.with(&["doctor"])).exits(0);
    logs(&lab, "quota is full");
    daemon.settled();
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn waiting_behind_our_own_run_does_not_use_the_budget_up() {
    let lab = lab_with("start_seconds = 5\n[pool]\nsize = 0");
    let daemon = Daemon::start(&lab);
    kubectl("create quota one --hard=pods=1");
    let _removal = Afterwards("kubectl delete quota one");
    let (first, ..) = start_sleeping(&lab, &daemon);
    for client in [start(&lab, &daemon, "true"), first] {
        Outcome::wait(client).is("supported", "exited_zero");
    }
    logs(&lab, "quota is full");
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn an_image_that_cannot_be_pulled_is_named_and_can_be_published_again() {
    let lab = lab_with("start_seconds = 12");
    lab.shell("rm ../state/pins/go.json ../state/pins/node.json ../state/pins/rust.json");
    lab.shell(&format!("sed -Ei 's/@sha256:[0-9a-f]+/@sha256:{}/' ../state/published/*", "0".repeat(64)));
    lab.exits_zero("true").is("UNSUPPORTED_ENVIRONMENT", "no_engine").says("reprove image publish");
    Outcome::of(&mut lab.command(&["image", "publish"])).exits(0).says("/reprove@sha256:");
    lab.exits_zero("true").is("supported", "exited_zero");
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn only_our_own_orphans_are_removed() {
    let labs = [lab_with(""), lab_with("")];
    for lab in &labs {
        let daemon = Daemon::start(lab);
        Outcome::wait(start(lab, &daemon, "true")).exits(0);
        assert_eq!(daemon.settled(), 1);
    }
    for (lab, others) in labs.iter().zip([1, 0]) {
        assert_eq!(lab.containers().len(), 1);
        let _daemon = Daemon::start(lab);
        eventually("the orphan is removed", || lab.containers().is_empty());
        assert_eq!(labs[1].containers().len(), others);
    }
}

#[test]
#[ignore = "needs scripts/with-cluster"]
fn a_batch_outlasts_a_node_and_its_daemon() {
    const CLAIMS: usize = 200;
    let lab = lab_with("");
    lab.configure("concurrent_runs = 6");
    let claim = |number: usize| {
        let workspace = format!("work/{number}");
        lab.write(&format!("{number}/test_{number}.py"), [PASSING, FAILING][number % 2]);
        json!({"id": number.to_string(), "workspace": workspace, "command": "pytest -q"})
    };
    batch::write_claims(&lab, (0..CLAIMS).map(claim));
    let judged = |count| {
        (1..=count)
            .for_each(|count| eventually("a verdict", || lab.read("daemon.log").matches("judged").count() >= count))
    };

    let daemon = Daemon::start(&lab);
    let mut command = lab.command(&daemon.with(&["batch", "../claims.jsonl", "--json", "--jobs", "8"]));
    let mut running = command.stdout(fs::File::create(lab.path("verdicts")).unwrap()).spawn().unwrap();
    judged(CLAIMS / 2);
    cluster::stop("node2");
    let _restart = Afterwards("cluster start node2");
    judged(CLAIMS * 3 / 4);
    drop(daemon);
    let mut daemon = Daemon::start(&lab);
    assert_eq!(running.wait().unwrap().code(), Some(1));

    let (verdicts, _) = batch::lines(&lab.read("verdicts"));
    let mut nodes = BTreeSet::new();
    for number in 0..CLAIMS {
        let line = &verdicts[&number.to_string()];
        assert_eq!(line["reason_code"], ["tests_passed", "tests_failed"][number % 2], "{line}");
        let report =
            daemon.request(&format!("GET /v1/verifications/{}", line["verification_id"].as_str().unwrap()), b"").1;
        nodes.insert(report["results"][0]["runs"][0]["isolation"]["pod"]["node"].to_string());
    }
    assert_eq!((verdicts.len(), nodes.len()), (CLAIMS, 2));
    assert_eq!(lab.run(&daemon.with(&["list", "--limit", "1000"])).listed("id").len(), CLAIMS);
    eventually("only the pool is left", || daemon.settled() == lab.containers().len());
    daemon.signal(Signal::TERM);
    daemon.process.wait().unwrap();
    assert_eq!(lab.containers(), [""; 0]);
}
