//! vitest, read from its JSON report.

use crate::ecosystems::{Runner, adapter};

pub static RUNNER: Runner = Runner {
    id: "vitest",
    name: "vitest",
    programs: &["vitest"],
    command: "vitest",
    modules: &["vitest"],
    adapter_files: &[adapter!("node/framework.mjs"), adapter!("node/vitest-fails.mjs")],
    entry_points: &["vitest/vitest.mjs"],
    ..Runner::NONE
};
