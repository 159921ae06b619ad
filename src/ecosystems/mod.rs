//! All that is known of each language: its toolchain, package managers, runners, conventions and syntax.
//!
//! An ecosystem is one folder, and one entry in `ALL`. `docs/contributing.md` walks through adding one.

mod cache;
mod causes;
pub mod choice;
pub mod conda;
pub mod conventions;
mod debian;
mod dependencies;
pub mod discovery;
mod ecosystem;
pub mod fetch;
pub mod files;
pub mod go;
pub mod java;
mod manifest;
pub mod needs;
pub mod node;
mod platform;
pub mod python;
pub mod remote;
mod runner;
pub mod rust;
#[cfg(test)]
mod tests;
pub mod toolchain;

pub use cache::DownloadCache;
pub use ecosystem::{Change, Ecosystem, Helper, Instrument};
pub use fetch::Fetcher;
pub use manifest::Manifest;
pub use needs::Needs;
pub use platform::Platform;
pub use runner::Runner;
pub(crate) use runner::adapter;

use crate::{
    model::run::{Cause, Conventions, IdFormat, Scope, TestId, TestOutcome, TestResult},
    syntax::Language,
};

/// Where a folder has the manifests of several, the earliest wins.
static ALL: &[&dyn Ecosystem] = &[&python::Python, &rust::Rust, &go::Go, &node::Node, &java::Java];
/// For a project that has no manifest.
pub static DEFAULT: &dyn Ecosystem = &python::Python;

/// For ids that no ecosystem claims.
static OTHER_IDS: IdFormat = IdFormat {
    family: "other",
    scope: Scope::File,
    case_starts: |names| names.find(['/', '[']),
    separators: &[],
    inherits_tests: false,
    folder_file: None,
};

pub fn all() -> impl DoubleEndedIterator<Item = &'static dyn Ecosystem> {
    ALL.iter().copied()
}

pub fn named(name: &str) -> Option<&'static dyn Ecosystem> {
    all().find(|ecosystem| ecosystem.name() == name)
}

/// For a message.
pub fn names() -> String {
    all().map(Ecosystem::name).collect::<Vec<_>>().join(", ")
}

pub fn runners() -> impl Iterator<Item = &'static Runner> {
    all().flat_map(Ecosystem::runners).copied()
}

/// The ecosystem whose language this file is in.
pub fn of_file(path: &str) -> Option<&'static dyn Ecosystem> {
    all().find(|ecosystem| ecosystem.language_of(path).is_some())
}

pub fn language_of(path: &str) -> Option<&'static dyn Language> {
    all().find_map(|ecosystem| ecosystem.language_of(path))
}

/// Every ecosystem together, as the judge sees them.
pub struct Registry;

impl Conventions for Registry {
    fn test_id<'a>(&self, id: &'a str) -> TestId<'a> {
        let format = all().find_map(|ecosystem| ecosystem.id_format(TestId::scope_of(id)));
        // A folder can have any name, so an ecosystem whose ids start with one gets what is left.
        let by_folder = || all().find_map(Ecosystem::folder_id_format);
        TestId::parse(id, format.or_else(by_folder).unwrap_or(&OTHER_IDS))
    }

    fn cause_in(&self, message: &str) -> Option<Cause> {
        causes::in_message(message)
    }

    fn cause_of(&self, result: &TestResult) -> Option<Cause> {
        if result.outcome == TestOutcome::Skipped {
            return all().find_map(|ecosystem| ecosystem.cause_of_skip(&result.message));
        }
        causes::of_failure(result)
    }

    fn is_an_exception(&self, failure: &TestResult) -> bool {
        causes::is_an_exception(failure)
    }

    fn is_a_byproduct(&self, path: &str) -> bool {
        path.contains("cache") || all().any(|ecosystem| ecosystem.is_a_byproduct(path))
    }

    fn is_compiled(&self, path: &str) -> bool {
        language_of(path).is_some_and(Language::is_compiled)
    }

    fn is_a_tool(&self, word: &str) -> bool {
        all().any(|ecosystem| ecosystem.has_tool(word))
    }

    fn runner_names(&self) -> Vec<&'static str> {
        runners().map(|runner| runner.name).collect()
    }
}
