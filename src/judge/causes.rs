//! Failures that come from the sandbox rather than the work.
//!
//! Some are read from text that the command wrote. That is safe because each is `inconclusive`:
//! a forged message can cost a claimant a clear refutation, and never earns support.

use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use bstr::ByteSlice;
use regex::Regex;

use super::{Case, Setting};
use crate::{
    claim::{Finding, Reason},
    policy::Limits,
    runners::{TestOutcome, TestResult, TestResults},
    sandbox::{Ending, Outcome},
    snapshot::{Notes, Tree},
    text::{first_characters, pattern, some_of},
};

/// Why nothing in the run can be taken at face value.
pub fn obstacle(outcome: &Outcome, limits: &Limits) -> Option<Finding> {
    match outcome {
        Outcome::WorkspaceDidNotFit => Some(workspace_too_large(limits)),
        Outcome::SupervisorOutOfMemory => Some(out_of_memory(limits)),
        Outcome::Ended { ending, .. } => exhausted(ending, limits),
    }
}

pub fn limit_hit(outcome: &Outcome, limits: &Limits) -> Option<Finding> {
    obstacle(outcome, limits).or_else(|| cut_off(outcome.ending()?, limits))
}

/// The command is malformed or a resource ran out, so no failure in the run, and no success, can be taken at face value.
fn exhausted(ending: &Ending, limits: &Limits) -> Option<Finding> {
    let mut finding = if ending.bad_syntax {
        Reason::BadInput.because("The command is not valid shell syntax. It runs under `sh -c`, not bash.")
    } else if ending.oom_kills > 0 {
        out_of_memory(limits)
    } else if ending.forks_refused > 0 {
        Reason::ProcessLimit.because(format!(
            "The run reached its limit of {} processes and threads. If the work needs more, raise `limits.pids`.",
            limits.pids
        ))
    } else if ending.disk_full {
        disk_full(limits)
    } else {
        return None;
    };
    if ending.exit_code == Some(0) {
        finding.reason += " The command exited 0 all the same.";
    }
    Some(finding)
}

/// The supervisor stopped the command. What had failed by then still counts.
pub fn cut_off(ending: &Ending, limits: &Limits) -> Option<Finding> {
    if ending.output_exceeded {
        Some(Reason::OutputLimit.because(format!(
            "The command was stopped after {} MiB of output. Make it quieter, or raise `limits.output_mib`.",
            limits.output_mib
        )))
    } else {
        let reason = format!(
            "The command was stopped after {} s. If it needs longer, raise the time-out.",
            limits.timeout_seconds
        );
        ending.timed_out.then(|| Reason::TimedOut.because(reason))
    }
}

fn out_of_memory(limits: &Limits) -> Finding {
    Reason::OutOfMemory.because(format!(
        "The kernel killed a process at the limit of {} MiB of memory, which files count toward. \
         If the work needs more, raise `limits.memory_mib`.",
        limits.memory_mib
    ))
}

fn workspace_too_large(limits: &Limits) -> Finding {
    Reason::DiskFull.because(format!(
        "The workspace does not fit in {} MiB and {} files, so the command was not started. \
         Ignore what the tests do not need, or raise `limits.disk_mib` or `limits.files`.",
        limits.disk_mib, limits.files
    ))
}

fn disk_full(limits: &Limits) -> Finding {
    Reason::DiskFull.because(format!(
        "The run filled a folder's {} MiB or {} files. If the work needs more, raise `limits.disk_mib` or `limits.files`.",
        limits.disk_mib, limits.files
    ))
}

fn out_of_descriptors(limits: &Limits) -> Finding {
    Reason::OpenFileLimit.because(format!(
        "A process reached its limit of open files, which is {} or else the most that the host grants. If the work \
         needs more, raise `limits.open_files`. `reprove doctor` shows the limit in force.",
        limits.open_files()
    ))
}

pub fn missing_submodules(notes: &Notes) -> Option<Finding> {
    (!notes.missing_submodules.is_empty()).then(|| {
        Reason::IncompleteSnapshot.because(format!(
            "The snapshot lacks the submodule {}. Run `git submodule update --init --recursive`.",
            some_of(&notes.missing_submodules)
        ))
    })
}

/// A sentence naming the left-out files that a failure's text mentions, or nothing.
pub fn ignored_files_named_in<'a>(accounts: impl Iterator<Item = &'a str>, notes: &Notes) -> String {
    let is_in_a_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let words: std::collections::HashSet<_> =
        accounts.flat_map(|text| text.split(|character| !is_in_a_name(character))).collect();
    let is_named = |path: &&String| {
        let stem = path.rsplit('/').next().and_then(|name| name.split('.').find(|part| !part.is_empty()));
        !path.contains("cache") && !path.ends_with(".pyc") && stem.is_some_and(|stem| words.contains(stem))
    };
    let named: Vec<_> = notes.left_out.iter().filter(is_named).collect();
    if named.is_empty() {
        String::new()
    } else {
        format!(" git ignores {}, so the sandbox did not have it.", some_of(named))
    }
}

/// As `adapters/node/lifecycle.mjs` reports one of the project's own scripts.
static FAILED_SCRIPT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^`([^`]+)` failed, as it would in `npm ci`"));
static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '?([\w.]+)"));
/// As dash, bash, make and env say it. A name with a slash is a file of the project's.
static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\S+: (?:line )?\d+|make(?:\[\d+\])?|\S*env): ['‘]?([\w.+-]+)['’]?: (?:not found|command not found|No such file or directory)$",
    )
});
static MISSING_PLUGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:error: unrecognized arguments|Missing required plugins): (\S+)"));
static NO_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "[Nn]etwork is unreachable|Temporary failure in name resolution|Name or service not known|Could not resolve host|\
         EAI_AGAIN|ENETUNREACH|ENOTFOUND|ENOTCACHED|dial tcp: lookup|111\\] Connection refused|connect: connection refused|refused \\(os error|Failed to connect to|ECONNREFUSED",
    )
});

/// Fixtures that well-known plugins provide.
static MISSING_FIXTURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "fixture '(aiohttp_client|anyio_backend|benchmark|event_loop|faker|freezer|fs|httpbin|httpserver|httpx_mock|\
         mocker|qtbot|requests_mock|respx_mock|snapshot|subtests|time_machine|worker_id)' not found",
    )
});
static MISSING_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)"));
/// Go and cargo read what is declared before they compile anything.
static NOT_FETCHED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\S+ module lookup disabled by GOPROXY=off|missing go\.sum entry.*|go\.(mod|work) requires go >= \S+|no matching package named \S+|(failed to download|can't checkout from) \S+|requires rustc \S+|no such command: \S+",
    )
});
static OUTSIDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"failed to read `(/\S*)Cargo\.toml`|replacement directory (\.\./\S+) does not exist"));
static MISSING_METADATA: LazyLock<Regex> = LazyLock::new(|| pattern(r"No package metadata was found for ([\w.-]+)"));
static FAILED_SPAWN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^FileNotFoundError: .*: '([\w.+-]+)'$"));

/// EMFILE, as Python, Rust, Node, Go and C programs print it. A test's source that merely names it does not match.
static OUT_OF_DESCRIPTORS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\[Errno 24\]|Error\(24, |\(os error 24\)|Os \{ code: 24,|[Ee]rror:? (\S+ ){0,3}EMFILE\b|\bEMFILE: |code: 'EMFILE'|",
        r"(?m:(^|[:(] ?)[Tt]oo many open files([^ \w'\x22]|$))|: Error 24\b",
    ))
});

/// pytest skips a coroutine that no plugin can run, though its author meant it to run.
pub fn skipped_for_want_of_a_plugin(tests: &TestResults, case: &Case) -> Option<Finding> {
    let mut skipped = tests.with(|outcome| outcome == TestOutcome::Skipped);
    let (id, _) = skipped.find(|(_, result)| result.message.contains("no async plugin"))?;
    Some(lacks(&format!("an async plugin for pytest, so {id} did not run"), case))
}

/// Reads error messages. It remembers each module, since a suite can fail on one thousands of times.
pub struct Explainer<'a> {
    case: &'a Case<'a>,
    /// Imports that the change adds and nothing declares. Unless the base misses them too, they are the work's fault.
    undeclared: Option<&'a BTreeSet<String>>,
    base: Option<&'a TestResults>,
    modules: HashMap<String, Option<Finding>>,
}

impl<'a> Explainer<'a> {
    pub fn new(case: &'a Case<'a>, undeclared: Option<&'a BTreeSet<String>>, base: Option<&'a TestResults>) -> Self {
        Self { case, undeclared, base, modules: HashMap::new() }
    }

    pub fn explain_test(&mut self, id: &str, result: &TestResult) -> Option<Finding> {
        match self.base.and_then(|base| base.outcome_of(id)) {
            Some(TestOutcome::Retried) => {
                return Some(
                    Reason::Flaky.because(format!("{id} fails, but at base it passes only some of the time.")),
                );
            }
            // The network was denied at base too, so whatever refuses now is the project's own server.
            Some(TestOutcome::Passed) if result.message.to_lowercase().contains("refused") => return None,
            _ => {}
        }
        if OUT_OF_DESCRIPTORS.is_match(&result.detail) {
            return Some(out_of_descriptors(&self.case.terms.limits));
        } else if let Some(found) = FAILED_SCRIPT.captures(&result.message) {
            return self.explain_script(id, &found[1], result);
        }
        match FAILED_SPAWN.captures(&result.message) {
            Some(found) if result.detail.contains("/subprocess.py") => {
                Some(lacks(&format!("the program `{}`", &found[1]), self.case))
            }
            _ => self.explain(&result.message),
        }
    }

    /// The command has not started, so all that there is to go by is what the project's own script printed.
    fn explain_script(&mut self, id: &str, step: &str, result: &TestResult) -> Option<Finding> {
        let lead = format!("`{step}`, which `npm ci` runs, failed before the command started.");
        if let Some(cause) = result.detail.lines().find_map(|line| self.explain(line.trim_start_matches("npm ERR! "))) {
            return Some(match cause.code {
                Reason::NetworkDenied => cause.code.because(format!(
                    "{lead} It needs the network, which the sandbox denies. If the tests can do without such scripts, \
                     commit `ignore-scripts=true` in .npmrc."
                )),
                code => code.because(format!("{lead} {}", cause.reason)),
            });
        }
        let at_base = self.base?.results.get(id)?;
        (at_base.detail == result.detail).then(|| {
            let said = result.detail.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("npm "));
            Reason::NotRun.because(format!(
                "{lead} It fails in the same way at base, so this says nothing about the change. Mend the script, or give \
                 it what it lacks. Its last line was: {}",
                first_characters(said.unwrap_or_default(), 200)
            ))
        })
    }

    pub fn explain(&mut self, message: &str) -> Option<Finding> {
        let case = self.case;
        if OUT_OF_DESCRIPTORS.is_match(message) {
            Some(out_of_descriptors(&case.terms.limits))
        } else if message.starts_with("assert") || message.starts_with("AssertionError") {
            // An assertion may be about such a message, and is then a failure like any other.
            None
        } else if let Some(found) = MISSING_MODULE.captures(message).or_else(|| MISSING_PACKAGE.captures(message)) {
            let (module, is_python) = (&found[1], found[0].starts_with("No"));
            let explain = || {
                let top = if is_python { module.split('.').next().unwrap_or(module) } else { module };
                let is_missed =
                    |base: &TestResults| base.results.values().any(|result| result.message.contains(&found[0]));
                let is_at_fault = self.undeclared.is_some_and(|undeclared| undeclared.contains(top))
                    && !self.base.is_some_and(is_missed);
                match is_python {
                    true => missing_module(module, case, is_at_fault),
                    false => (!is_at_fault).then(|| lacks(&format!("the package `{module}`"), case)),
                }
            };
            self.modules.entry(module.into()).or_insert_with(explain).clone()
        } else if let Some(packages) = message.strip_prefix("The image was not built for ") {
            Some(Reason::DependenciesChanged.because(format!(
                "The project now asks for {packages}. Once a person has read that change, they can run \
                 `reprove env build --working-tree --rebuild`."
            )))
        } else if let Some(folder) = OUTSIDE.captures(message).map(|found| found.extract::<1>().1[0])
            && case.snapshot.notes.subfolder.is_some()
            && !folder.starts_with("/workspace")
        {
            Some(Reason::IncompleteSnapshot.because(format!(
                "The build needs {folder}, which is outside the workspace. Run from the repository's root, with --working-dir."
            )))
        } else if let Some(found) = NOT_FETCHED.find(message) {
            Some(lacks(&format!("something that the build needs ({})", found.as_str()), case))
        } else if let Some(found) = MISSING_PROGRAM.captures(message) {
            Some(lacks(&format!("the program `{}`", &found[1]), case))
        } else if let Some(found) = MISSING_PLUGIN.captures(message).or_else(|| MISSING_FIXTURE.captures(message)) {
            Some(lacks(&format!("a pytest plugin for `{}`", &found[1]), case))
        } else if let Some(found) = MISSING_METADATA.captures(message) {
            Some(lacks(&format!("the installed package `{}`", &found[1]), case))
        } else if message.contains("No space left on device") {
            Some(disk_full(&case.terms.limits))
        } else {
            NO_NETWORK.find(message).map(|found| {
                Reason::NetworkDenied.because(format!(
                    "The run failed with \"{}\", and the sandbox's network is denied: only its own loopback answers. \
                     If the tests need more, deselect them.",
                    found.as_str()
                ))
            })
        }
    }
}

fn lacks(what: &str, case: &Case) -> Finding {
    let remedy = match case.setting {
        Setting { is_stock: false, .. } => "Pin an image that has it with `reprove image pin`",
        _ if what.starts_with("the program")
            && !["`uv`", "`poetry`", "`jest`", "`vitest`"].iter().any(|tool| what.ends_with(tool)) =>
        {
            "Declare its package, in apt.txt if it is Debian's, and run `reprove env build`"
        }
        Setting { image: None, .. } => "Run `reprove env build` to add what the project declares",
        Setting { .. } => {
            "Declare it among the project's test dependencies, and run `reprove env build --working-tree --rebuild`"
        }
    };
    Reason::MissingDependency.because(format!("The image `{}` lacks {what}. {remedy}.", case.terms.image))
}

/// None if the module is the project's own to provide, and it does not.
fn missing_module(module: &str, case: &Case, is_at_fault: bool) -> Option<Finding> {
    let snapshot = case.snapshot;
    let has = |tree: &Tree, module: &str| tree.iter().any(|(path, _)| provides(path.as_bytes(), module));
    if has(&snapshot.candidate, module) {
        return Some(Reason::MissingDependency.because(format!(
            "`{module}` is in the workspace, but Python does not find it, because the project is not installed in the \
             image. Run `reprove env build`, or start the command with PYTHONPATH=src or the like."
        )));
    }
    let package = module.split('.').next().unwrap_or(module);
    let is_own = has(&snapshot.candidate, package)
        || snapshot.base.as_ref().is_some_and(|base| has(base, package))
        || snapshot
            .notes
            .left_out
            .iter()
            .any(|path| provides(path.as_bytes(), package) || provides(format!("{path}/.py").as_bytes(), package));
    (!is_own && !is_at_fault).then(|| lacks(&format!("the Python module `{module}`"), case))
}

pub fn missing_packages(text: &str) -> impl Iterator<Item = String> {
    // The pattern is compiled only if it could match.
    let lines = text.lines().filter(|line| line.contains("No module named"));
    lines
        .flat_map(|line| MISSING_MODULE.captures_iter(line))
        .filter_map(|found| Some(found[1].split('.').next()?.into()))
}

/// Whether the file is this module, or part of this package, from the root or from a source folder.
pub fn provides(path: &[u8], module: &str) -> bool {
    let Some(stem) = path.strip_suffix(b".py") else { return false };
    let roots = ["", "src/", "lib/", "python/", "tests/", "test/"];
    roots.iter().filter_map(|root| stem.strip_prefix(root.as_bytes())).any(|stem| {
        let mut names = stem.split_str("/");
        module.split('.').all(|part| names.next() == Some(part.as_bytes()))
    })
}
