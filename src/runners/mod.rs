//! Per-test results, from our own adapters inside the sandbox. A runner's summary is never read as a result.

mod collector;
mod identity;
mod junit;
mod orders;
mod results;

use std::collections::BTreeMap;

pub use collector::{Budget, Collector};
pub use identity::TestId;
pub use junit::RUNNER as JUNIT;
pub use orders::Orders;
pub use results::{Counts, TestOutcome, TestResult, TestResults};

use crate::sandbox::protocol::BYTECODE;

const PYTHON_ADAPTERS: &str = "/reprove/python";

pub const SHIM_PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim"));
/// Each symlink and its target. cargo is told to start the shim under the first two names.
pub const ADAPTER_LINKS: [(&str, &str); 4] = [
    ("/reprove/libtest", "shim"),
    ("/reprove/rustdoc", "shim"),
    ("/reprove/env/bin/poetry", "uv"),
    ("/reprove/python/__pycache__", BYTECODE),
];

macro_rules! adapter_files {
    ($($path:literal),* $(,)?) => {
        &[$((concat!("/reprove/", $path), include_str!(concat!("../../adapters/", $path)))),*]
    };
}

/// Each file's path in the sandbox, and its text.
pub const ADAPTER_FILES: &[(&str, &str)] = adapter_files![
    "env/bin/uv",
    "env/enter.sh",
    "env/install.sh",
    "node/framework.mjs",
    "node/lifecycle.mjs",
    "node/lock.mjs",
    "node/own-scripts.mjs",
    "node/plant.mjs",
    "node/records.mjs",
    "node/reporter.mjs",
    "python/reprove_adapter-1.dist-info/METADATA",
    "python/reprove_adapter-1.dist-info/entry_points.txt",
    "python/reprove_install.py",
    "python/reprove_pytest.py",
    "python/reprove_pytest_plant.py",
    "python/reprove_pytest_survey.py",
    "python/reprove_records.py",
    "python/reprove_startup.py",
    "python/reprove_styles.py",
    "python/reprove_unittest.py",
    "python/sitecustomize.py",
];

/// Adapters load through the environment, so they are there however the command wraps its runner.
pub fn attach_adapters(environment: &mut BTreeMap<String, String>, shim_folder: &str) {
    let path = environment.entry("PYTHONPATH".into()).or_default();
    *path = if path.is_empty() { PYTHON_ADAPTERS.into() } else { format!("{path}:{PYTHON_ADAPTERS}") };
    environment.entry("PATH".into()).or_default().insert_str(0, &format!("{shim_folder}:"));
}

/// A command that loads what a run of these runners would, and nothing of a workspace.
pub fn warm_up(runners: &[String]) -> &'static str {
    let ran = |name| runners.iter().any(|runner| runner == name);
    if ran("pytest") {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -c \
         'import runpy, pytest; pytest.main([\"--help\", \"-s\"]); import reprove_pytest_plant, reprove_pytest_survey'"
    } else if ran("unittest") {
        "python3 -c 'import runpy, unittest, reprove_unittest'"
    } else {
        ":"
    }
}
