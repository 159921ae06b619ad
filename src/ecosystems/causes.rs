//! What an error message says was lacking, in the words that every ecosystem shares and then in each one's own.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    model::run::{Cause, TestResult},
    protocol::WORKSPACE,
    text::pattern,
};

/// As dash, bash, make and env say it. A name with a slash is a file of the project's.
static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\S+: (?:line )?\d+|make(?:\[\d+\])?|\S*env): ['‘]?([\w.+-]+)['’]?: (?:not found|command not found|No such file or directory)$",
    )
});

static NO_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "[Nn]etwork is unreachable|Temporary failure in name resolution|Name or service not known|Could not resolve host|\
         EAI_AGAIN|ENETUNREACH|ENOTFOUND|ENOTCACHED|dial tcp: lookup|111\\] Connection refused|connect: connection refused|refused \\(os error|Failed to connect to|ECONNREFUSED",
    )
});

/// EMFILE, as Python, Rust, Node, Go and C programs print it. A test's source that merely names it does not match.
static OUT_OF_DESCRIPTORS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\[Errno 24\]|Error\(24, |\(os error 24\)|Os \{ code: 24,|[Ee]rror:? (\S+ ){0,3}EMFILE\b|\bEMFILE: |code: 'EMFILE'|",
        r"(?m:(^|[:(] ?)[Tt]oo many open files([^ \w'\x22]|$))|: Error 24\b",
    ))
});

/// How the runners start the message of a failed assertion. Go's starts with the place of the test's own report.
static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(assert|\w*AssertionError|Failed: |Error: expect\(|\S+_test\.go:\d+: )"));

pub fn is_an_exception(failure: &TestResult) -> bool {
    !ASSERTION.is_match(&failure.message) || failure.detail.contains("\npanic: ")
}

pub fn of_failure(result: &TestResult) -> Option<Cause> {
    if OUT_OF_DESCRIPTORS.is_match(&result.detail) {
        return Some(Cause::OpenFiles);
    }
    super::all().find_map(|ecosystem| ecosystem.cause_of_failure(result)).or_else(|| in_message(&result.message))
}

pub fn in_message(message: &str) -> Option<Cause> {
    let message = message.trim_start_matches("npm ERR! ");
    if OUT_OF_DESCRIPTORS.is_match(message) {
        Some(Cause::OpenFiles)
    } else if message.starts_with("assert") || message.starts_with("AssertionError") {
        // An assertion may be about such a message, and is then a failure like any other.
        None
    } else if let Some(cause) = super::all().find_map(|ecosystem| ecosystem.cause_in(message)) {
        Some(cause)
    } else if let Some(found) = MISSING_PROGRAM.captures(message) {
        Some(missing_program(&found[1]))
    } else if message.contains("No space left on device") {
        Some(Cause::DiskSpace)
    } else {
        NO_NETWORK.find(message).map(|found| Cause::Network(found.as_str().into()))
    }
}

/// `env build` brings the runners that a project declares, and stands in for some package managers.
pub fn missing_program(name: &str) -> Cause {
    let is_a_manager = super::python::STAND_INS.contains(&name) || super::node::MANAGERS.contains(&name);
    if is_a_manager || super::runners().any(|runner| runner.programs.contains(&name)) {
        Cause::Dependency(format!("the program `{name}`"))
    } else {
        Cause::Program(name.into())
    }
}

/// For tools that read what is declared before they compile anything.
pub fn of_a_build(message: &str, outside: &Regex, not_fetched: &Regex) -> Option<Cause> {
    match outside.captures(message) {
        Some(found) if !found[1].starts_with(WORKSPACE) => Some(Cause::OutsideFolder(found[1].into())),
        _ => not_fetched
            .find(message)
            .map(|found| Cause::Dependency(format!("something that the build needs ({})", found.as_str()))),
    }
}
