//! Failures that come from the sandbox rather than the work.
//!
//! Most are read from text that the command wrote. That is safe because each is `inconclusive`: a forged message can
//! cost a claimant a clear refutation, and never earns support.

use std::collections::{BTreeSet, HashMap};

use super::{JudgeContext, limits};
use crate::{
    model::{
        Error, Reason,
        image::ImageSelection,
        run::{Cause, MissingModule, StatedCause, TestOutcome, TestResult, TestResults},
        tree::{Notes, Tree},
    },
    text::{abbreviated_list, first_characters, last_lines},
};

pub fn missing_submodules(notes: &Notes) -> Option<Error> {
    (!notes.missing_submodules.is_empty()).then(|| {
        Error::incomplete_snapshot(format!(
            "The snapshot lacks the submodule {}. Run `git submodule update --init --recursive`.",
            abbreviated_list(&notes.missing_submodules)
        ))
    })
}

/// A sentence naming the left-out files that a failure's text mentions, or nothing.
pub fn ignored_files_named_in<'a>(accounts: impl Iterator<Item = &'a str>, context: &JudgeContext) -> String {
    let is_in_a_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let words: std::collections::HashSet<_> =
        accounts.flat_map(|text| text.split(|character| !is_in_a_name(character))).collect();
    let is_named = |path: &&String| {
        let stem = path.rsplit('/').next().and_then(|name| name.split('.').find(|part| !part.is_empty()));
        !context.conventions.is_a_byproduct(path) && stem.is_some_and(|stem| words.contains(stem))
    };
    let named: Vec<_> = context.snapshot.notes.left_out.iter().filter(is_named).collect();
    if named.is_empty() {
        String::new()
    } else {
        format!(" git ignores {}, so the sandbox did not have it.", abbreviated_list(named))
    }
}

/// A test that was skipped for want of something, though its author meant it to run.
pub fn skipped_for_want_of_a_dependency(tests: &TestResults, context: &JudgeContext) -> Option<Error> {
    let mut skipped = tests.with(|outcome| outcome == TestOutcome::Skipped);
    skipped.find_map(|(id, result)| match context.conventions.cause_of(result)? {
        Cause::Dependency(what) => Some(lacks(&format!("{what}, so {id} did not run"), context)),
        _ => None,
    })
}

/// Whichever tree it was started for, a run without its service says nothing about any test.
pub fn service_failure(result: &TestResult) -> Option<Error> {
    let Some(StatedCause::Service { name }) = result.cause.as_deref() else { return None };
    let log = first_characters(&last_lines(&result.detail, 8).replace('\n', " / "), 1000);
    Some(Error::service_failed(format!("The service `{name}` did not start: {}. Its log ends: {log}", result.message)))
}

/// Decides whether a failure's cause lies outside the work.
pub struct Explainer<'a> {
    context: &'a JudgeContext<'a>,
    /// Imports that the change adds and nothing declares. Unless the base misses them too, they are the work's fault.
    undeclared: Option<&'a BTreeSet<String>>,
    base: Option<&'a TestResults>,
    /// Remembered, since a suite can fail on one module thousands of times.
    modules: HashMap<String, Option<Error>>,
}

impl<'a> Explainer<'a> {
    pub fn new(
        context: &'a JudgeContext<'a>,
        undeclared: Option<&'a BTreeSet<String>>,
        base: Option<&'a TestResults>,
    ) -> Self {
        Self { context, undeclared, base, modules: HashMap::new() }
    }

    pub fn explain_test(&mut self, id: &str, result: &TestResult) -> Option<Error> {
        match self.base.and_then(|base| base.outcome_of(id)) {
            Some(TestOutcome::Retried) => {
                return Some(Error::flaky(format!("{id} fails, but at base it passes only some of the time.")));
            }
            // The network was denied at base too, so whatever refuses now is the project's own server.
            Some(TestOutcome::Passed) if result.message.to_lowercase().contains("refused") => return None,
            _ => {}
        }
        match result.cause.as_deref() {
            Some(StatedCause::PackagesChanged { packages }) => Some(Error::dependencies_changed(format!(
                "The project now asks for {}. Once a person has read that change, they can run \
                 `reprove env build --working-tree --rebuild`.",
                abbreviated_list(packages)
            ))),
            Some(StatedCause::InstallScript { script, installer, how_to_skip }) => {
                let lead = format!("`{script}`, which `{installer}` runs, failed before the command started.");
                let advice = format!("If the tests can do without such scripts, {how_to_skip}.");
                self.explain_script(id, result, &lead, &advice)
            }
            Some(StatedCause::SetUp { command }) => {
                let lead = format!("The set-up command `{command}` failed before the check started.");
                self.explain_script(id, result, &lead, "Declare what it downloads, so that `reprove env build` does.")
            }
            Some(StatedCause::Service { .. }) => service_failure(result),
            None => self.weigh(self.context.conventions.cause_of(result)?),
        }
    }

    /// The command has not started, so all that there is to go by is what the project's own script printed.
    fn explain_script(&mut self, id: &str, result: &TestResult, lead: &str, without_network: &str) -> Option<Error> {
        if let Some(cause) = result.detail.lines().find_map(|line| self.explain(line)) {
            return Some(cause.reworded(match cause.code() {
                Reason::NetworkDenied => {
                    format!("{lead} It needs the network, which the sandbox denies. {without_network}")
                }
                _ => format!("{lead} {cause}"),
            }));
        }
        let at_base = self.base?.results.get(id)?;
        let is_the_scripts_own = |line: &&str| {
            line.split_whitespace().next().is_some_and(|first| !self.context.conventions.is_a_tool(first))
        };
        (at_base.detail == result.detail).then(|| {
            Error::not_run(format!(
                "{lead} It fails in the same way at base, so this says nothing about the change. Mend the script, or give \
                 it what it lacks. Its last line was: {}",
                first_characters(result.detail.lines().rfind(is_the_scripts_own).unwrap_or_default(), 200)
            ))
        })
    }

    pub fn explain(&mut self, message: &str) -> Option<Error> {
        self.weigh(self.context.conventions.cause_in(message)?)
    }

    /// None if it is the work's own doing after all.
    fn weigh(&mut self, cause: Cause) -> Option<Error> {
        let context = self.context;
        match cause {
            Cause::OpenFiles => Some(limits::out_of_descriptors(&context.effective.limits)),
            Cause::NeverAwaited => None,
            Cause::DiskSpace => Some(limits::disk_full(&context.effective.limits)),
            Cause::Network(words) => Some(Error::network_denied(format!(
                "The run failed with \"{words}\", and the sandbox's network is denied: only its own loopback answers. \
                 If the tests need more, deselect them."
            ))),
            Cause::Module(module) => {
                if !self.modules.contains_key(&module.name) {
                    self.modules.insert(module.name.clone(), self.missing_module(&module));
                }
                self.modules[&module.name].clone()
            }
            Cause::Program(name) if context.selection.is_stock => Some(Error::missing_dependency(format!(
                "The image `{}` lacks the program `{name}`. Declare its package, in apt.txt if it is Debian's, and run \
                 `reprove env build`.",
                context.effective.image
            ))),
            Cause::Program(name) => Some(lacks(&format!("the program `{name}`"), context)),
            Cause::Dependency(what) => Some(lacks(&what, context)),
            Cause::OutsideFolder(folder) => context.snapshot.notes.subfolder.is_some().then(|| {
                Error::incomplete_snapshot(format!(
                    "The build needs {folder}, which is outside the workspace. Run from the repository's root, with --working-dir."
                ))
            }),
        }
    }

    /// None if the module is the project's own to provide, or the change imports it and declares it nowhere.
    fn missing_module(&self, module: &MissingModule) -> Option<Error> {
        let (snapshot, MissingModule { noun, name, package, .. }) = (self.context.snapshot, module);
        if let Some(local) = module.local {
            let has = |tree: &Tree, name| tree.iter().any(|(path, _)| (local.provides)(path.as_bytes(), name));
            if has(&snapshot.candidate, name) {
                return Some(Error::missing_dependency(format!(
                    "`{name}` is in the workspace, but {}",
                    local.not_installed
                )));
            }
            let mut ignored = snapshot
                .notes
                .left_out
                .iter()
                .flat_map(|path| [path.clone(), format!("{path}/{}", local.package_file)]);
            if snapshot.base.iter().chain([&snapshot.candidate]).any(|tree| has(tree, package))
                || ignored.any(|path| (local.provides)(path.as_bytes(), package))
            {
                return None;
            }
        }
        let is_missed =
            |base: &TestResults| base.results.values().any(|result| result.message.contains(&module.quoted));
        let is_at_fault =
            self.undeclared.is_some_and(|undeclared| undeclared.contains(package)) && !self.base.is_some_and(is_missed);
        (!is_at_fault).then(|| lacks(&format!("the {noun} `{name}`"), self.context))
    }
}

fn lacks(what: &str, context: &JudgeContext) -> Error {
    let remedy = match context.selection {
        ImageSelection { is_stock: false, .. } => "Pin an image that has it with `reprove image pin`",
        ImageSelection { image: None, .. } => "Run `reprove env build` to add what the project declares",
        ImageSelection { .. } => {
            "Declare it among the project's test dependencies, and run `reprove env build --working-tree --rebuild`"
        }
    };
    Error::missing_dependency(format!("The image `{}` lacks {what}. {remedy}.", context.effective.image))
}
