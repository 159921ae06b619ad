//! How the README's commands come by an engine. Stand-ins take the place of the system's programs.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use crate::support::{Lab, Outcome};

/// Runs `need_engine` with only these programs and a few basic ones. Returns what they were called with.
fn need_engine(programs: &[(&str, &str)], docker_host: &str) -> (Outcome, String) {
    let lab = Lab::without_image();
    let install = |name: &str, script: &str| {
        lab.write(name, format!("#!/bin/bash\necho \"${{0##*/}} $*\" >> calls\n{script}\n"));
        fs::set_permissions(lab.file(name), fs::Permissions::from_mode(0o755)).unwrap();
    };
    install("scripts/with-engine", "");
    install("bin/sudo", "\"$@\"");
    install("bin/apt-get", "");
    programs.iter().for_each(|(name, script)| install(&format!("bin/{name}"), script));
    lab.shell("for name in basename dirname env id realpath; do ln -s $(command -v $name) bin; done; touch calls; mkdir -p scripts/lib");
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/lib/common.sh"), lab.file("scripts/lib/common.sh"))
        .unwrap();
    // The system's own engine must stay out of sight.
    let script = "source scripts/lib/common.sh; has() { [ -e \"bin/$1\" ]; }; need_engine --flag";
    let mut shell = Command::new("/bin/bash");
    shell.args(["-c", script, "quickstart"]).current_dir(lab.path("work"));
    let outcome = Outcome::of(shell.env("PATH", lab.file("bin")).env("DOCKER_HOST", docker_host));
    (outcome, lab.read("work/calls"))
}

#[test]
fn an_engine_that_answers_is_left_alone() {
    let (outcome, calls) = need_engine(&[("docker", "")], "");
    assert_eq!((outcome.code, calls.as_str()), (Some(0), "docker version\n"));
}

#[test]
fn a_missing_engine_is_installed_and_started_by_the_init_system_or_else_beside_the_script() {
    let docker = ("docker", "[ -e started ]");
    let (outcome, calls) = need_engine(&[docker, ("systemctl", "[ $1 != start ] || : > started")], "");
    outcome.exits(0);
    assert!(
        calls.contains("docker.io") && calls.contains("systemctl start") && !calls.contains("with-engine"),
        "{calls}"
    );

    let (outcome, calls) = need_engine(&[docker, ("dockerd", ""), ("systemctl", "false")], "");
    outcome.exits(0);
    assert!(!calls.contains("apt-get") && calls.ends_with("quickstart --flag\n"), "{calls}");
}

#[test]
fn an_engine_that_is_named_or_closed_is_an_error() {
    let closed = "echo permission denied while trying to connect >&2; false";
    for (docker, host, named) in [("false", "unix:///absent", "DOCKER_HOST"), (closed, "", "usermod")] {
        let (outcome, calls) = need_engine(&[("docker", docker)], host);
        assert!(
            outcome.exits(1).stderr.contains(named) && calls.lines().all(|call| call == "docker version"),
            "{calls}"
        );
    }
}
