//! Why a test or a command failed, where that may lie outside the work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TestId, TestResult};

/// What an error message says was lacking.
#[derive(Debug, Clone)]
pub enum Cause {
    OpenFiles,
    DiskSpace,
    /// With the words that showed it.
    Network(String),
    Module(MissingModule),
    /// A program of the operating system's.
    Program(String),
    /// A package or a plugin that the project could declare, described in words.
    Dependency(String),
    /// A folder that the build names, and that is outside the workspace.
    OutsideFolder(String),
    /// The test only made a coroutine or a generator, which nothing then ran.
    NeverAwaited,
}

/// A module that could not be imported.
#[derive(Debug, Clone)]
pub struct MissingModule {
    /// What its ecosystem calls such a thing.
    pub noun: &'static str,
    pub name: String,
    /// The top-level package that it is part of.
    pub package: String,
    /// The part of the message that names it.
    pub quoted: String,
    /// Set if the project's own files could provide it.
    pub local: Option<&'static LocalModules>,
}

/// How a project's own files become modules.
#[derive(Debug)]
pub struct LocalModules {
    /// Whether the file with this path is the module, or part of the package, with this name.
    pub provides: fn(&[u8], &str) -> bool,
    /// A file name that makes a folder a package.
    pub package_file: &'static str,
    /// Why a module that is in the workspace is not found, and the remedy.
    pub not_installed: &'static str,
}

/// A cause that an adapter knows at first hand, and so states in its record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StatedCause {
    /// The project asks for packages that its image was not built for.
    PackagesChanged { packages: Vec<String> },
    /// One of the project's own scripts failed before the command started.
    InstallScript {
        script: String,
        /// The command that runs it on the user's own machine.
        installer: String,
        /// What the user does to have such scripts skipped.
        how_to_skip: String,
    },
    /// One of the contract's set-up commands failed.
    SetUp { command: String },
    /// One of the contract's services did not start.
    Service { name: String },
}

/// What is known of languages and their runners. The judge knows none of them itself.
pub trait Conventions: Sync {
    fn test_id<'a>(&self, id: &'a str) -> TestId<'a>;

    /// Going by one message, or one line of a command's output.
    fn cause_in(&self, message: &str) -> Option<Cause>;

    /// Going by all that is known of a test that failed, or that was skipped against its author's will.
    fn cause_of(&self, result: &TestResult) -> Option<Cause>;

    /// Whether an error that the code raised ended the test, as opposed to an assertion of its own.
    fn is_an_exception(&self, failure: &TestResult) -> bool;

    /// Whether a tool made this file or folder, and would make it again.
    fn is_a_byproduct(&self, path: &str) -> bool;

    /// Whether an error in this file shows as a failure to build.
    fn is_compiled(&self, path: &str) -> bool;

    /// Whether this word of a command names a tool, and so selects no test.
    fn is_a_tool(&self, word: &str) -> bool;

    /// The runners that have an adapter.
    fn runner_names(&self) -> Vec<&'static str>;
}
