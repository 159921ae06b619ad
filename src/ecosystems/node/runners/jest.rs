//! jest, read from its JSON report.

use crate::ecosystems::{Runner, adapter};

pub static RUNNER: Runner = Runner {
    id: "jest",
    name: "jest",
    programs: &["jest"],
    command: "jest",
    modules: &["@jest/globals"],
    settings: &[r"setupTests\.\w+"],
    adapter_files: &[adapter!("node/framework.mjs"), adapter!("node/jest-failing.cjs")],
    entry_points: &["jest/bin/jest.js", "jest-cli/bin/jest.js"],
    ..Runner::NONE
};
