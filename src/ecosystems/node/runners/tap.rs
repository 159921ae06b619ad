//! node-tap, read from its parser of each test file's output.

use crate::ecosystems::{Runner, adapter};

pub static RUNNER: Runner = Runner {
    id: "tap",
    name: "tap",
    programs: &["tap"],
    command: "tap",
    modules: &["tap"],
    settings: &[r"\.taprc(\.ya?ml)?", r"tap-snapshots/.*"],
    adapter_files: &[
        adapter!("node/tap.mjs"),
        adapter!("node/tap-plugin.cjs"),
        adapter!("node/assertions.mjs"),
        adapter!("node/driver.mjs"),
    ],
    entry_points: &["tap/bin/run.js", "tap/dist/esm/run.mjs", "@tapjs/run/dist/esm/index.js"],
    ..Runner::NONE
};
