//! Python, with pip, uv and Poetry.

mod causes;
mod distributions;
mod download;
mod ini;
mod instrument;
mod outline;
mod packages;
mod requirement;
mod requirements;
mod runners;
mod stand_ins;
mod syntax;
mod tripwires;

use std::{collections::BTreeMap, io, sync::LazyLock};

use regex::Regex;

pub use syntax::Syntax;

use super::{
    Change, Ecosystem, Fetcher, Instrument, Manifest, Needs, Runner, adapter,
    files::{Files, Mentions, below},
    needs::Project,
    runner::AdapterFile,
};
use crate::{
    model::{
        analysis::Tripwire,
        run::{Cause, IdFormat, Scope, TestResult},
    },
    protocol::BYTECODE,
    syntax::Language,
    text::pattern,
};

#[cfg(test)]
pub use download::constraints;

const ADAPTERS: &str = "/reprove/python";
/// Package managers that a project image has a small script for.
pub const STAND_INS: [&str; 2] = ["uv", "poetry"];
/// Modules whose package's name does not contain their own.
const PACKAGES: [(&str, &str); 8] = [
    ("bs4", "beautifulsoup"),
    ("cv2", "opencv"),
    ("google", "protobuf"),
    ("mysqldb", "mysqlclient"),
    ("pil", "pillow"),
    ("pkg-resources", "setuptools"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
];

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*(?:from|import) (\w+)[\w.]*(?: import| as|,|\s*$|\s*[#;])"));
/// Build requirements, and what setup.py computes, show only when pip asks for them in the sandbox.
static UNMET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"No matching distribution found for ([A-Za-z0-9](?:[\w.\[\],<>=!~*+-]*[\w\]*])?)"));

static IDS: IdFormat = IdFormat {
    family: "python",
    scope: Scope::File,
    case_starts: |names| names.find('['),
    // A doctest is named by its dotted path.
    separators: &['.'],
    inherits_tests: true,
    folder_file: Some("conftest.py"),
};
/// For doctests in documents, which are named after their file.
static DOCUMENT_IDS: IdFormat = IdFormat { separators: &[], inherits_tests: false, ..IDS };

/// Python, with pip, uv and Poetry.
pub struct Python;

impl Ecosystem for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn dockerfile(&self) -> &'static str {
        include_str!("../../../Dockerfile.sandbox")
    }

    fn tools(&self) -> &'static [&'static str] {
        &["python", "python3", "uv", "poetry", "tox", "unittest"]
    }

    fn languages(&self) -> &'static [&'static dyn Language] {
        &[&Syntax]
    }

    fn runners(&self) -> &'static [&'static Runner] {
        runners::ALL
    }

    fn is_a_byproduct(&self, path: &str) -> bool {
        path.ends_with(".pyc")
    }

    fn default_command(&self) -> &'static str {
        "python -m pytest"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini"]
    }

    fn read_needs(&self, project: &Project, needs: &mut Needs) -> Result<(), String> {
        packages::read(project, needs)
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["uv.lock"]
    }

    fn package_lists(&self) -> &'static [&'static str] {
        &[".lock", ".txt", ".in", "Pipfile"]
    }

    fn download(&self, fetcher: &Fetcher) -> io::Result<()> {
        download::wheels(fetcher, None)
    }

    fn unmet_requirement(&self, error: &str) -> Option<String> {
        UNMET.captures(error).map(|found| found[1].into())
    }

    fn download_also(&self, fetcher: &Fetcher, requirement: &str) -> io::Result<()> {
        download::wheels(fetcher, Some(requirement))
    }

    fn refuses_download(&self, needs: &Needs, file: &str, sha256: &str, read: &dyn Fn() -> Vec<u8>) -> Option<String> {
        needs.refuses_hash(&packages::package_of(file)?, file, sha256, read)
    }

    fn install_lists(&self, needs: &Needs) -> Vec<(&'static str, Vec<String>)> {
        vec![
            ("requirements", download::requirements(needs, "")),
            ("constraints", download::constraints(needs)),
            ("extras", needs.extras.iter().cloned().collect()),
            ("members", needs.members.iter().cloned().collect()),
        ]
    }

    fn imports(&self, text: &str) -> Vec<String> {
        IMPORT.captures_iter(text).map(|found| found[1].into()).collect()
    }

    fn package_providing(&self, module: &str) -> Option<&'static str> {
        PACKAGES.iter().find(|(own, _)| *own == module).map(|(_, package)| *package)
    }

    fn adapter_files(&self) -> &'static [AdapterFile] {
        &[
            adapter!("python/reprove_install.py"),
            adapter!("python/reprove_records.py"),
            adapter!("python/reprove_startup.py"),
            adapter!("python/reprove_styles.py"),
            adapter!("python/sitecustomize.py"),
            adapter!("env/bin/uv"),
        ]
    }

    fn adapter_links(&self) -> &'static [(&'static str, &'static str)] {
        &[("/reprove/env/bin/poetry", "uv"), ("/reprove/python/__pycache__", BYTECODE)]
    }

    fn attach_adapters(&self, environment: &mut BTreeMap<String, String>) {
        let path = environment.entry("PYTHONPATH".into()).or_default();
        *path = if path.is_empty() { ADAPTERS.into() } else { format!("{path}:{ADAPTERS}") };
    }

    fn id_format(&self, scope: &str) -> Option<&'static IdFormat> {
        match scope.rsplit_once('.')?.1 {
            "py" => Some(&IDS),
            "rst" | "txt" | "md" => Some(&DOCUMENT_IDS),
            _ => None,
        }
    }

    fn cause_in(&self, message: &str) -> Option<Cause> {
        causes::in_message(message)
    }

    fn cause_of_failure(&self, result: &TestResult) -> Option<Cause> {
        causes::of_failure(result)
    }

    fn cause_of_skip(&self, message: &str) -> Option<Cause> {
        causes::of_skip(message)
    }

    fn is_an_import_error(&self, message: &str) -> bool {
        message.contains("ModuleNotFoundError") || message.contains("ImportError")
    }

    fn split_manifests(&self) -> &'static [&'static Manifest] {
        instrument::MANIFESTS
    }

    fn is_configuration(&self, path: &str, base: &Files) -> bool {
        instrument::is_configuration(path, base)
    }

    fn replaces_namesakes(&self) -> bool {
        true
    }

    fn is_a_package(&self, folder: &str, files: &Files) -> bool {
        files.has(&below(folder, "__init__.py"))
    }

    fn find_instrument(&self, change: &Change, found: &mut Instrument) -> io::Result<()> {
        found.stand_ins.extend(stand_ins::stand_ins(change)?.into_iter().cloned());
        instrument::read_test_file_patterns(change.base, found)
    }

    fn new_modules(&self, change: &Change, subject: &[String]) -> Vec<String> {
        stand_ins::new_modules(change, subject)
    }

    fn runs_with_the_tests(&self, tripwire: &Tripwire, candidate: &Files, mentions: &Mentions) -> bool {
        instrument::runs_with_the_tests(tripwire, candidate, mentions)
    }

    /// `python -m a.b` and `-p a.b` name a file.
    fn files_meant_by(&self, word: &str) -> Vec<String> {
        vec![word.replace('.', "/") + ".py"]
    }
}
