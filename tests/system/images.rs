//! Building and pinning images.

mod removal;

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use crate::support::{Lab, docker, eventually};

/// An image that one test made: the stock one, with one Dockerfile instruction applied.
struct Image(String);

impl Image {
    fn with(lab: &Lab, instruction: &str) -> Self {
        let container = docker(&["create", "--network", "none", &lab.stock_image(), "true"]);
        let image = Self(format!("reprove-test:{:x}", fastrand::u64(..)));
        docker(&["commit", "--change", instruction, &container, &image.0]);
        docker(&["rm", &container]);
        image
    }

    fn id(&self) -> String {
        docker(&["inspect", "--format", "{{.Id}}", &self.0])
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rmi", &self.0]).output();
    }
}

#[test]
fn building_again_changes_nothing() {
    let lab = Lab::new();
    let outcome = lab.run(&["image", "build", "python"]);
    assert_eq!(outcome.exits(0).json["changed"], false);
    assert!(!outcome.stderr.contains("building"));
    lab.run(&["image", "build", "cobol"]).is("invalid", "bad_input").says("python");
}

#[test]
fn a_moved_tag_changes_nothing() {
    let lab = Lab::new();
    let [first, second] = ["ENV GOPATH=/first", "ENV GOPATH=/second"].map(|instruction| Image::with(&lab, instruction));
    let tag = Image(format!("{}-moving", first.0));
    docker(&["tag", &first.0, &tag.0]);
    lab.run(&["image", "pin", "Mine", &tag.0]).exits(0);
    docker(&["tag", &second.0, &tag.0]);
    assert_eq!(lab.check("echo $GOPATH", &["--exit-code-only", "--image", "mine"]).printed(), "/first\n");
}

#[test]
fn an_image_cannot_swallow_the_command_or_steer_the_runner() {
    let lab = Lab::new();
    let image = Image::with(&lab, "ENTRYPOINT [\"true\"]\nUSER 7\nWORKDIR /tmp\nENV PYTEST_ADDOPTS=--collect-only");
    lab.run(&["image", "pin", "mine", &image.0]).exits(0);
    let outcome = lab.check("echo $PWD $PYTEST_ADDOPTS; exit 3", &["--exit-code-only", "--image", "mine"]);
    assert_eq!(outcome.is("unsupported", "command_failed").printed(), "/workspace\n");
}

#[test]
fn what_cannot_be_pinned_is_explained() {
    let lab = Lab::new();
    lab.run(&["image", "pin", "mine", &Image::with(&lab, "VOLUME /data").0])
        .is("invalid", "bad_input")
        .says("VOLUME /data");
    lab.run(&["image", "pin", "mine", "reprove-test:absent"]).is("UNSUPPORTED_ENVIRONMENT", "no_image");
    lab.run(&["image", "pin", "mine", "a/../../info"]).is("invalid", "bad_input");
    lab.run(&["image", "pin", "../mine", &lab.stock_image()]).is("invalid", "bad_input");
    assert_eq!(lab.run(&["image", "list"]).json["images"].as_array().unwrap().len(), 4);
}

fn unused_loopback_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn a_registry_that_does_not_answer_is_explained() {
    let reference = format!("{}/debian:base", unused_loopback_address());
    let outcome = Lab::without_image().run(&["image", "build", "python", "--base-image", &reference]);
    outcome.is("UNSUPPORTED_ENVIRONMENT", "no_image").says("install mmdebstrap");
}

struct Registry(Child);

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs docker-registry and mmdebstrap"]
fn the_stock_image_builds_from_a_registry_base() {
    let (lab, address) = (Lab::new(), unused_loopback_address());
    let storage = lab.path("registry").display().to_string();
    lab.write(
        "../registry.yml",
        format!("version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage}}}}}\nhttp: {{addr: '{address}'}}\n"),
    );
    let mut serve = Command::new("docker-registry");
    let _registry = Registry(
        serve.arg("serve").arg(lab.path("registry.yml")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
    );
    eventually("the registry listens", || TcpStream::connect(&address).is_ok());

    let bootstrapped = docker(&["images", "--quiet", "reprove-base"]);
    let base = Image(format!("{address}/debian:base"));
    docker(&["tag", bootstrapped.lines().next().expect("a base that mmdebstrap made"), &base.0]);
    docker(&["push", &base.0]);
    docker(&["rmi", &base.0]);

    let built = lab.run(&["image", "build", "python", "--base-image", &base.0]);
    assert!(built.exits(0).stderr.contains("pulling"));
    assert_eq!(built.json["image"]["built"]["base"], format!("the registry image {}", base.0));
    lab.exits_zero("pytest --version").is("supported", "exited_zero");
}
