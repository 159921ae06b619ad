//! What has to be known of an ecosystem. A method with a default is for what only some have.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use super::{
    Fetcher, Manifest, Needs, Runner, conventions,
    files::{Files, Mentions},
    needs::Project,
    runner::AdapterFile,
    toolchain::{Asked, Toolchain},
};
use crate::{
    model::{
        analysis::Tripwire,
        claim::Glob,
        run::{Cause, IdFormat, TestResult},
        tree::RelPath,
    },
    syntax::Language,
};

/// A change, and the command that is to test it.
pub struct Change<'a> {
    pub base: &'a Files<'a>,
    pub candidate: &'a Files<'a>,
    /// Every path that differs.
    pub paths: BTreeSet<&'a RelPath>,
    pub command: &'a str,
    /// Where the command runs.
    pub directory: &'a RelPath,
}

impl<'a> Change<'a> {
    pub fn added(&self) -> impl Iterator<Item = &'a RelPath> {
        self.paths.iter().copied().filter(|path| self.base.entry(path).is_none())
    }
}

/// What measures the code in one change, besides what its name gives away.
#[derive(Default)]
pub struct Instrument {
    /// Changed files that would be loaded in place of a runner, a standard module or a dependency.
    pub stand_ins: BTreeSet<RelPath>,
    /// Files that the base's settings load for the tests.
    pub loaded: BTreeSet<RelPath>,
    /// The base's own names for files of tests.
    pub test_files: Vec<Glob>,
    /// A runner looks for tests in every source file.
    pub collects_every_file: bool,
}

/// Whether one of the base's source files serves only the tests.
pub enum Helper {
    No,
    Yes,
    /// If no subject code imports this word. Unless `is_likely`, some test must import it too.
    UnlessImported {
        word: String,
        is_likely: bool,
    },
}

/// A language with its tools.
pub trait Ecosystem: Sync {
    /// Also the name of its stock image.
    fn name(&self) -> &'static str;

    /// The definition of the stock image, which has its toolchain.
    fn dockerfile(&self) -> &'static str;

    /// The programs that come with its toolchain or its package managers.
    fn tools(&self) -> &'static [&'static str];

    fn languages(&self) -> &'static [&'static dyn Language];

    fn runners(&self) -> &'static [&'static Runner];

    fn toolchain(&self) -> &'static Toolchain;

    /// The versions that the project's manifests allow. A file that is there to choose one comes before this.
    fn versions_allowed(&self, project: &Project) -> Result<Option<Asked>, String>;

    /// Runs a project's tests, if nothing says how.
    fn default_command(&self, project: &Project) -> String;

    /// The default command with only these files of tests, if its runner takes them.
    fn command_for(&self, _files: &[&str], _project: &Project) -> Option<String> {
        None
    }

    /// Whether `init` should give the project a check.
    fn has_tests(&self, _project: &Project) -> bool {
        true
    }

    /// Why the project's tests cannot be verified, if its manifests show that.
    fn obstacle(&self, _project: &Project) -> Option<String> {
        None
    }

    /// Runs the tests that the obstacle does not stop, if there are any.
    fn command_past_the_obstacle(&self, _project: &Project) -> Option<String> {
        None
    }

    /// What must run before the project's tests, such as what gives an empty database its tables.
    fn setup(&self, _project: &Project, _needs: &Needs, _has_a_database: bool) -> Vec<&'static str> {
        Vec::new()
    }

    /// The package managers and environments of the user's own that this shell text goes through.
    fn local_tools_in(&self, _text: &str) -> Vec<String> {
        Vec::new()
    }

    fn has_tool(&self, word: &str) -> bool {
        self.tools().contains(&word) || self.runners().iter().any(|runner| runner.programs.contains(&word))
    }

    fn language_of(&self, path: &str) -> Option<&'static dyn Language> {
        let (_, ending) = path.rsplit_once('.')?;
        self.languages().iter().copied().find(|language| language.endings().contains(&ending))
    }

    // Adapters and their results.

    /// What its runners' adapters share.
    fn adapter_files(&self) -> &'static [AdapterFile] {
        &[]
    }

    /// Each symlink's path in the sandbox, and its target.
    fn adapter_links(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Sets the variables through which its adapters load.
    fn attach_adapters(&self, _environment: &mut BTreeMap<String, String>) {}

    /// Set if an id that starts with this file is one of its runners'.
    fn id_format(&self, _scope: &str) -> Option<&'static IdFormat> {
        None
    }

    /// Set if its runners' ids start with a folder.
    fn folder_id_format(&self) -> Option<&'static IdFormat> {
        None
    }

    /// What one of its error messages says was lacking.
    fn cause_in(&self, message: &str) -> Option<Cause>;

    /// A cause that takes more than the message to see.
    fn cause_of_failure(&self, _result: &TestResult) -> Option<Cause> {
        None
    }

    /// Why a runner skipped a test that its author meant to run.
    fn cause_of_skip(&self, _message: &str) -> Option<Cause> {
        None
    }

    /// Whether a test that fails with this message never reached the code.
    fn is_an_import_error(&self, _message: &str) -> bool {
        false
    }

    // Packages.

    /// Any of these makes a folder the root of a project. The most usual comes first.
    fn manifests(&self) -> &'static [&'static str];

    /// One of these marks the root of a workspace of projects.
    fn lock_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the file only pins packages, however the tests may name it.
    fn is_a_lock_file(&self, _file_name: &str) -> bool {
        false
    }

    /// The endings of other files that `read_needs` may read.
    fn package_lists(&self) -> &'static [&'static str] {
        &[]
    }

    /// Reads what a project declares and locks, and runs nothing.
    fn read_needs(&self, project: &Project, needs: &mut Needs) -> Result<(), String>;

    /// Whether this machine has its own tool to download with. If not, one comes from conda-forge.
    fn has_a_downloader(&self) -> bool;

    /// Downloads into `fetcher.packages()`, and runs no package's code.
    fn download(&self, fetcher: &Fetcher) -> io::Result<()>;

    /// A requirement that only installing revealed, going by the installer's error.
    fn unmet_requirement(&self, _error: &str) -> Option<String> {
        None
    }

    fn download_also(&self, _fetcher: &Fetcher, _requirement: &str) -> io::Result<()> {
        Ok(())
    }

    /// False for a name in a lock file that its tool would take for something else, such as a path.
    fn is_a_package_name(&self, _name: &str) -> bool {
        true
    }

    /// Whether a lock file may name this part of a version. The whole version has no name.
    fn is_locked_file(&self, file: &str) -> bool {
        file.is_empty()
    }

    /// False for a download that only describes a package.
    fn is_a_package_file(&self, _file: &str) -> bool {
        true
    }

    /// Why a downloaded file may not be installed, if it may not.
    fn refuses_download(&self, needs: &Needs, file: &str, sha256: &str, read: &dyn Fn() -> Vec<u8>) -> Option<String>;

    /// Lists that its script in `adapters/env/` reads, by name.
    fn install_lists(&self, _needs: &Needs) -> Vec<(&'static str, Vec<String>)> {
        Vec::new()
    }

    /// The top-level packages that this source text imports.
    fn imports(&self, _text: &str) -> Vec<String> {
        Vec::new()
    }

    /// The package that provides a module, where its name does not contain the module's.
    fn package_providing(&self, _module: &str) -> Option<&'static str> {
        None
    }

    // Subject and instrument.

    /// Manifests that describe both the package and its tests.
    fn split_manifests(&self) -> &'static [&'static Manifest];

    /// Whether its toolchain reads this file before or around the tests. Runners list their own.
    fn is_configuration(&self, path: &str, base: &Files) -> bool;

    /// Set where it has a rule of its own for the names of test files.
    fn is_named_as_a_test(&self, _file_name: &str) -> Option<bool> {
        None
    }

    /// Whether its tests stand beside the code, so that they do not make their folder a test root.
    fn keeps_tests_beside_the_code(&self) -> bool {
        false
    }

    /// Whether a test takes the place of an earlier one of the same name, in silence.
    fn replaces_namesakes(&self) -> bool {
        false
    }

    /// Whether this folder is a package that its code can import.
    fn is_a_package(&self, _folder: &str, _files: &Files) -> bool {
        false
    }

    fn find_instrument(&self, change: &Change, found: &mut Instrument) -> io::Result<()>;

    /// New files of the subject that a run may load in place of an installed package. Only the run can tell.
    fn new_modules(&self, _change: &Change, _subject: &[String]) -> Vec<String> {
        Vec::new()
    }

    /// For a file in its language that the base has, with the base's text.
    fn helper(&self, path: &str, text: &str, _base: &Files) -> io::Result<Helper> {
        Ok(conventions::helper_by_content(path, text))
    }

    /// Whether a document that only this test file names is compiled as tests.
    fn tests_documents(&self) -> bool {
        false
    }

    /// False if a tripwire is in a script that is never in a test's process. `mentions` has each file's stem.
    fn runs_with_the_tests(&self, tripwire: &Tripwire, _candidate: &Files, mentions: &Mentions) -> bool {
        conventions::is_mentioned(&tripwire.path, mentions)
    }

    /// The files that one word of a command may lead to, besides the file of that name.
    fn files_meant_by(&self, _word: &str) -> Vec<String> {
        Vec::new()
    }

    /// The shell commands that a manifest holds. None for any other file.
    fn scripts_in(&self, _file_name: &str, _text: &str) -> Option<String> {
        None
    }

    /// Whether the toolchain writes this file by itself.
    fn is_a_byproduct(&self, _path: &str) -> bool {
        false
    }

    /// Whether `adapters/env/enter.sh` has a project's own scripts to run in the stock image too.
    fn runs_install_scripts(&self) -> bool {
        false
    }

    /// Shell commands that run before every test command, each with its folder.
    fn install_scripts(&self, _base: &Files) -> io::Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
}
