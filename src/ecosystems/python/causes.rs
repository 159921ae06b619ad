//! What Python's and pytest's errors say was lacking.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;

use crate::{
    ecosystems::causes::missing_program,
    model::run::{Cause, LocalModules, MissingModule, TestResult},
    text::pattern,
};

static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '?([\w.]+)"));

static MISSING_PLUGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:error: unrecognized arguments|Missing required plugins): (\S+)"));

/// Fixtures that well-known plugins provide.
static MISSING_FIXTURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "fixture '(aiohttp_client|anyio_backend|benchmark|event_loop|faker|freezer|fs|httpbin|httpserver|httpx_mock|\
         mocker|qtbot|requests_mock|respx_mock|snapshot|subtests|time_machine|worker_id)' not found",
    )
});

static MISSING_METADATA: LazyLock<Regex> = LazyLock::new(|| pattern(r"No package metadata was found for ([\w.-]+)"));

static FAILED_SPAWN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^FileNotFoundError: .*: '([\w.+-]+)'$"));

static LOCAL_MODULES: LocalModules = LocalModules {
    provides,
    package_file: "__init__.py",
    not_installed: "Python does not find it, because the project is not installed in the image. \
                    Run `reprove env build`, or start the command with PYTHONPATH=src or the like.",
};

pub fn in_message(message: &str) -> Option<Cause> {
    if let Some(found) = MISSING_MODULE.captures(message) {
        let (quoted, name) = (&found[0], &found[1]);
        Some(Cause::Module(MissingModule {
            noun: "Python module",
            name: name.into(),
            package: name.split('.').next().unwrap_or(name).into(),
            quoted: quoted.into(),
            local: Some(&LOCAL_MODULES),
        }))
    } else if let Some(found) = MISSING_PLUGIN.captures(message).or_else(|| MISSING_FIXTURE.captures(message)) {
        Some(Cause::Dependency(format!("a pytest plugin for `{}`", &found[1])))
    } else {
        MISSING_METADATA
            .captures(message)
            .map(|found| Cause::Dependency(format!("the installed package `{}`", &found[1])))
    }
}

pub fn of_failure(result: &TestResult) -> Option<Cause> {
    let found = FAILED_SPAWN.captures(&result.message).filter(|_| result.detail.contains("/subprocess.py"))?;
    Some(missing_program(&found[1]))
}

/// pytest skips a coroutine that no plugin can run, and the adapter one that a `TestCase` does not await.
pub fn of_skip(message: &str) -> Option<Cause> {
    if message.ends_with("was never awaited") {
        return Some(Cause::NeverAwaited);
    }
    message.contains("no async plugin").then(|| Cause::Dependency("an async plugin for pytest".into()))
}

/// Whether the file is this module, or part of this package, from the root or from a source folder.
fn provides(path: &[u8], module: &str) -> bool {
    let Some(stem) = path.strip_suffix(b".py") else { return false };
    let roots = ["", "src/", "lib/", "python/", "tests/", "test/"];
    roots.iter().filter_map(|root| stem.strip_prefix(root.as_bytes())).any(|stem| {
        let mut names = stem.split_str("/");
        module.split('.').all(|part| names.next() == Some(part.as_bytes()))
    })
}
