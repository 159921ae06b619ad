//! ava, read from the events that its workers send.

use crate::ecosystems::{Runner, adapter};

pub static RUNNER: Runner = Runner {
    id: "ava",
    name: "ava",
    programs: &["ava"],
    command: "ava",
    modules: &["ava"],
    settings: &[r"ava([.-][\w-]+)*\.config\.[cm]?js"],
    adapter_files: &[
        adapter!("node/ava.mjs"),
        adapter!("node/ava-plugin.mjs"),
        adapter!("node/assertions.mjs"),
        adapter!("node/driver.mjs"),
    ],
    entry_points: &["ava/entrypoints/cli.mjs", "ava/entrypoints/cli.js", "ava/cli.js"],
    ..Runner::NONE
};
