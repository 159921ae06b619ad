//! Per-test results, from our own adapters inside the sandbox. Printed output is never read as a result.

mod collector;
mod results;

use std::collections::BTreeMap;

pub use collector::Collector;
pub use results::{Counts, TestOutcome, TestResult, TestResults};

const PYTHON_ADAPTERS: &str = "/reprove/python";

macro_rules! adapter_file {
    ($path:literal) => {
        (concat!("/reprove/", $path), include_str!(concat!("../../adapters/", $path)))
    };
}

/// Each file's path in the sandbox, and its text.
pub const ADAPTER_FILES: [(&str, &str); 3] = [
    adapter_file!("python/reprove_pytest.py"),
    adapter_file!("python/reprove_adapter-1.dist-info/METADATA"),
    adapter_file!("python/reprove_adapter-1.dist-info/entry_points.txt"),
];

/// Adapters load through the environment, so they are there however the command wraps its runner.
pub fn attach_adapters(environment: &mut BTreeMap<String, String>) {
    let path = environment.entry("PYTHONPATH".into()).or_default();
    *path = if path.is_empty() { PYTHON_ADAPTERS.into() } else { format!("{path}:{PYTHON_ADAPTERS}") };
}
