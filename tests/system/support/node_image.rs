//! The stock Node image with more files, which is far quicker to make than a project image.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

use super::{Lab, docker};

/// An image that one test made. It is pinned as `own`, and removed when this is dropped.
pub struct NodeImage(String);

impl NodeImage {
    /// `install` is a script that fills the folder `root`, which is laid over the image's root. What it
    /// made is kept under `name` for later runs.
    pub fn pinned_in(lab: &Lab, name: &str, install: &str) -> Self {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        if !kept.exists() {
            let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            lab.shell(&format!("cd '{}'; mkdir root; {install}", scratch.path().display()));
            fs::rename(scratch.path().join("root"), &kept).unwrap();
        }
        let stock: Value = serde_json::from_str(&lab.read("state/pins/node.json")).unwrap();
        let container = docker(&["create", "--network", "none", stock["id"].as_str().unwrap(), "true"]);
        let image = Self(format!("reprove-test:{:x}", fastrand::u64(..)));
        docker(&["cp", &format!("{}/.", kept.display()), &format!("{container}:/")]);
        docker(&["commit", &container, &image.0]);
        docker(&["rm", &container]);
        lab.run(&["image", "pin", "own", &image.0]).exits(0);
        image
    }
}

impl Drop for NodeImage {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rmi", &self.0]).output();
    }
}
