//! Exit 4, with the command never started.

use std::{fs, os::unix::net::UnixListener};

use serde_json::{Value, json};

use crate::support::{Lab, Outcome, Proxy};

const REFUSED: &str = "UNSUPPORTED_ENVIRONMENT";
const COMMAND: &str = "echo the-command";
const CONTENT: &str = "the-workspace";

fn through(proxy: &Proxy, lab: &Lab) -> Outcome {
    Outcome::of(lab.check_command(COMMAND, &["--exit-code-only"]).env("DOCKER_HOST", &proxy.host))
}

/// Takes something away behind reprove's back, and expects exactly these properties to miss.
#[track_caller]
fn is_caught(properties: &[&str], rewrite: fn(&mut Value)) {
    let lab = Lab::with(&[("file", CONTENT)]);
    let proxy = Proxy::start(&lab, rewrite);
    let outcome = through(&proxy, &lab);
    outcome.is(REFUSED, "isolation_failed").says(&format!("{}: required", properties[0]));
    let checks = outcome.first_run()["isolation"]["checks"].as_array().unwrap();
    let misses = checks.iter().filter(|check| check["held"] == false).map(|check| &check["property"]);
    // Without a memory limit, whether swap is in reach depends on the host.
    assert_eq!(misses.filter(|property| *property != "swap").collect::<Vec<_>>(), properties);
    assert!(!proxy.delivered(COMMAND) && !proxy.delivered(CONTENT));
    assert_eq!(outcome.json["isolation"]["network_isolated"], false);
    assert_eq!(lab.containers(), [""; 0]);
}

fn drop_option(request: &mut Value, start: &str) {
    let options = request["HostConfig"]["SecurityOpt"].as_array_mut().unwrap();
    options.retain(|option| !option.as_str().unwrap().starts_with(start));
}

#[test]
fn a_proxy_that_changes_nothing_is_no_obstacle() {
    let lab = Lab::with(&[("file", CONTENT)]);
    let proxy = Proxy::start(&lab, |_| {});
    through(&proxy, &lab).is("supported", "exited_zero");
    assert!(proxy.delivered(COMMAND) && proxy.delivered(CONTENT));
}

#[test]
fn a_network() {
    is_caught(&["network"], |request| {
        request["NetworkDisabled"] = json!(false);
        request["HostConfig"]["NetworkMode"] = json!("host");
    });
}

#[test]
fn a_writable_root() {
    is_caught(&["read_only_root", "mounts"], |request| request["HostConfig"]["ReadonlyRootfs"] = json!(false));
}

#[test]
fn capabilities() {
    is_caught(&["capabilities"], |request| request["HostConfig"]["CapDrop"] = json!([]));
}

#[test]
fn another_user() {
    is_caught(&["user"], |request| request["User"] = json!("1000:1000"));
}

#[test]
fn new_privileges() {
    is_caught(&["no_new_privileges"], |request| drop_option(request, "no-new-privileges"));
}

#[test]
fn no_seccomp() {
    is_caught(&["seccomp"], |request| {
        request["HostConfig"]["SecurityOpt"] = json!(["no-new-privileges", "seccomp=unconfined"]);
    });
}

#[test]
fn the_engines_own_seccomp_profile() {
    is_caught(&["seccomp"], |request| drop_option(request, "seccomp"));
}

#[test]
fn no_memory_limit() {
    is_caught(&["memory"], |request| {
        request["HostConfig"]["Memory"] = json!(0);
        request["HostConfig"]["MemorySwap"] = json!(0);
    });
}

#[test]
fn no_pids_limit() {
    is_caught(&["pids"], |request| request["HostConfig"]["PidsLimit"] = json!(-1));
}

#[test]
fn no_cpu_limit() {
    is_caught(&["cpu"], |request| request["HostConfig"]["CpuQuota"] = json!(0));
}

#[test]
fn no_disk_limit() {
    is_caught(&["disk"], |request| request["HostConfig"]["Tmpfs"]["/tmp"] = json!("rw"));
}

#[test]
fn an_added_volume() {
    is_caught(&["mounts"], |request| request["Volumes"] = json!({"/data": {}}));
}

#[test]
fn an_added_device() {
    is_caught(&["devices"], |request| {
        let device = json!({"PathOnHost": "/dev/zero", "PathInContainer": "/dev/extra", "CgroupPermissions": "r"});
        request["HostConfig"]["Devices"] = json!([device]);
    });
}

#[test]
fn an_init_process_in_the_supervisors_place() {
    let lab = Lab::with(&[("file", CONTENT)]);
    let proxy = Proxy::start(&lab, |request| {
        request["Entrypoint"] = json!(["/bin/sh", "-c", "/reprove/supervisor supervise; true"]);
    });
    through(&proxy, &lab).is(REFUSED, "isolation_failed").says("not PID 1");
    assert!(!proxy.delivered(COMMAND));
}

#[test]
fn an_engine_that_cannot_see_our_hosts_file_uses_plain_none_and_says_so() {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab, |request| {
        if let Some(source) = request.pointer_mut("/HostConfig/Mounts/0/Source") {
            *source = json!(format!("/nowhere{}", source.as_str().unwrap()));
        }
    });
    let mut command = lab.check_command("getent hosts localhost", &["--exit-code-only"]);
    let outcome = Outcome::of(command.env("DOCKER_HOST", &proxy.host));
    assert_eq!(outcome.is("supported", "exited_zero").first_run()["isolation"]["network_mode"], "none");
}

/// Runs a command that would leave a marker if anything fell back to the host.
#[track_caller]
fn is_refused(lab: &Lab, variable: Option<(&str, &str)>, flags: &[&str], reason_code: &str) -> Outcome {
    let marker = lab.path("marker");
    let mut command =
        lab.check_command(&format!("touch {}", marker.display()), &[&["--exit-code-only"], flags].concat());
    let outcome = Outcome::of(command.envs(variable));
    outcome.is(REFUSED, reason_code);
    assert!(!marker.exists() && outcome.first_run()["execution"].is_null());
    Outcome::of(lab.command(&[&["doctor", "--json"], flags].concat()).envs(variable)).is(REFUSED, reason_code);
    outcome
}

#[test]
fn no_engine() {
    let lab = Lab::new();
    let host = format!("unix://{}", lab.path("absent.sock").display());
    is_refused(&lab, Some(("DOCKER_HOST", &host)), &[], "no_engine").says("Start Docker");
}

#[test]
fn no_image() {
    is_refused(&Lab::without_image(), None, &[], "no_image").says("reprove image build python");
}

#[test]
fn a_pinned_image_that_is_gone() {
    let lab = Lab::new();
    let (pin, absent) = (lab.path("state/pins/python.json"), format!("sha256:{}", "0".repeat(64)));
    fs::write(&pin, fs::read_to_string(&pin).unwrap().replace(&lab.stock_image(), &absent)).unwrap();
    is_refused(&lab, None, &[], "no_image").says("which the engine does not have");
    assert_eq!(lab.run(&["image", "list"]).json["images"][2]["present"], false);
}

#[test]
fn an_unreachable_socket_never_falls_back_to_an_embedded_run() {
    let lab = Lab::new();
    let dead = lab.path("dead.sock");
    drop(UnixListener::bind(&dead).unwrap());
    is_refused(&lab, None, &["--socket", "absent.sock"], "no_daemon").says("reprove serve");
    is_refused(&lab, None, &["--socket", dead.to_str().unwrap()], "no_daemon");
    is_refused(&lab, Some(("REPROVE_SOCKET", "absent.sock")), &[], "no_daemon");
    is_refused(&lab, Some(("REPROVE_SOCKET", "")), &[], "no_daemon");
}

#[test]
fn a_hung_engine_is_one_bounded_error() {
    let lab = Lab::new();
    lab.configure("engine_timeout_seconds = 1");
    let proxy = Proxy::start(&lab, |_| {});
    proxy.stall(Some("/images/"));
    is_refused(&lab, Some(("DOCKER_HOST", &proxy.host)), &[], "no_engine").says("within 1 s");
}

#[test]
fn doctor_shows_what_was_required_what_was_seen_and_the_remedy() {
    let lab = Lab::new();
    let healthy = Outcome::of(&mut lab.command(&["doctor"]));
    healthy.exits(0).says("ok   pids               at most 1024");
    assert!(!healthy.stdout.contains("MISS"));

    let proxy = Proxy::start(&lab, |request| request["HostConfig"]["PidsLimit"] = json!(5000));
    let broken = Outcome::of(lab.command(&["doctor"]).env("DOCKER_HOST", &proxy.host));
    broken.exits(4).says("MISS pids").says("5000\n     remedy: Enable the `pids`");
}
