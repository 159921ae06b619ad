//! `node --test`, read through a reporter that the shim adds.

use crate::ecosystems::{Runner, adapter};

pub static RUNNER: Runner = Runner {
    id: "node",
    name: "node --test",
    command: "node .*--test|npm test",
    modules: &["node:test"],
    settings: &[r"node\.config\.json"],
    adapter_files: &[adapter!("node/reporter.mjs"), adapter!("node/plant.mjs"), adapter!("node/step.cjs")],
    ..Runner::NONE
};
