//! The cluster that `scripts/with-cluster` starts. Under that script, every lab's sandboxes are Pods.

use std::{env, fs, path::PathBuf, process::Command};

use super::output_of;

pub fn folder() -> Option<PathBuf> {
    env::var_os("TEST_CLUSTER").map(Into::into)
}

/// The `[kubernetes]` table, or nothing.
pub fn settings() -> String {
    folder().map(|folder| fs::read_to_string(folder.join("reprove.toml")).unwrap()).unwrap_or_default()
}

/// The words are split at spaces.
#[track_caller]
pub fn kubectl(words: &str) -> String {
    assert!(folder().is_some(), "run this under scripts/with-cluster");
    output_of(Command::new("kubectl").args(words.split(' ')))
}

/// Runs the script when it is dropped, so that a test which fails leaves the cluster whole for the next.
pub struct Afterwards(pub &'static str);

impl Drop for Afterwards {
    fn drop(&mut self) {
        output_of(Command::new("sh").args(["-ec", self.0]));
    }
}

#[track_caller]
pub fn stop(part: &str) {
    assert!(folder().is_some(), "run this under scripts/with-cluster");
    output_of(Command::new("cluster").args(["stop", part]));
}
