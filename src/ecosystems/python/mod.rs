//! Python, with pip, uv, Poetry, PDM and Pipenv.

mod causes;
mod command;
mod distributions;
mod download;
mod ini;
mod instrument;
mod locks;
mod outline;
mod packages;
mod pip;
mod poetry;
mod requirement;
mod requirements;
mod runners;
mod stand_ins;
mod syntax;
mod tox;
mod tripwires;
mod uv;

use std::{collections::BTreeMap, io, sync::LazyLock};

use regex::Regex;

pub use syntax::Syntax;

use super::{
    Change, Ecosystem, Fetcher, Instrument, Manifest, Needs, Runner, adapter, discovery,
    files::{Files, Mentions, below},
    needs::{Project, text_of},
    runner::AdapterFile,
    toolchain::{Asked, Toolchain},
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
pub const STAND_INS: [&str; 4] = ["uv", "poetry", "pdm", "pipenv"];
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

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^\s*(?:from|import) (\w[\w.]*(?:(?: as \w+)?, *\w[\w.]*)*)(?: import| as|,|\s*$|\s*[#;])")
});
/// Build requirements, and what setup.py computes, show only when pip asks for them in the sandbox.
static UNMET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"No matching distribution found for ([A-Za-z0-9](?:[\w.\[\],<>=!~*+-]*[\w\]*])?)"));

static LOCAL_TOOL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(uv|poetry|pdm|pipenv) (?:run|sync|install)\b|\B(\.venv)\b|(?:^|[^.\w])(venv)/bin/"));

static TOOLCHAIN: Toolchain = Toolchain {
    language: "Python",
    tool_names: &["python"],
    version_files: &[".python-version"],
    aliases: &[("latest", "3.14")],
    vendors: &[],
    stock: "3.11.2",
    stock_moves: false,
    series: &["3.11", "3.12", "3.13", "3.14", "3.10", "3.9"],
    package: "python",
    companions: &["pip"],
    left_out: &[],
};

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

/// Python, with pip, uv, Poetry, PDM and Pipenv.
pub struct Python;

impl Ecosystem for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn dockerfile(&self) -> &'static str {
        include_str!("../../../Dockerfile.sandbox")
    }

    fn tools(&self) -> &'static [&'static str] {
        &["python", "python3", "uv", "poetry", "pdm", "pipenv", "tox", "unittest"]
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

    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn versions_allowed(&self, project: &Project) -> Result<Option<Asked>, String> {
        let (manifest, settings) = (project.toml("pyproject.toml")?, packages::read_ini(project, "setup.cfg")?);
        let in_the_lock = project.text("uv.lock")?;
        let in_the_lock = in_the_lock.lines().take(5).find_map(|line| line.strip_prefix("requires-python = "));
        Ok(Asked::by("requires-python", text_of(&manifest["project"]["requires-python"]))
            .or(Asked::by("uv.lock", in_the_lock.unwrap_or_default().trim().trim_matches('"')))
            .or(Asked::by("pyproject.toml", text_of(&manifest["tool"]["poetry"]["dependencies"]["python"])))
            .or(Asked::by("Pipfile", text_of(&project.toml("Pipfile")?["requires"]["python_version"])))
            .or(Asked::by("python_requires", &settings.lines("options", "python_requires").concat())))
    }

    fn default_command(&self, project: &Project) -> String {
        command::usual(project).into()
    }

    fn command_for(&self, files: &[&str], project: &Project) -> Option<String> {
        command::for_files(files, project)
    }

    fn has_tests(&self, project: &Project) -> bool {
        discovery::has_own_test_files(self, project)
    }

    fn setup(&self, project: &Project, needs: &Needs, has_a_database: bool) -> Vec<&'static str> {
        let steps = [
            (has_a_database && project.has("alembic.ini"), "alembic upgrade head"),
            // WhiteNoise's storage refuses a file that has not been collected.
            (
                project.has("manage.py") && needs.declared.contains_key("whitenoise"),
                "python manage.py collectstatic --noinput",
            ),
        ];
        steps.into_iter().filter_map(|(applies, command)| applies.then_some(command)).collect()
    }

    fn local_tools_in(&self, text: &str) -> Vec<String> {
        LOCAL_TOOL.captures_iter(text).map(|found| found.extract::<1>().1[0].into()).collect()
    }

    fn has_a_downloader(&self) -> bool {
        pip::is_installed()
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini", "Pipfile"]
    }

    fn read_needs(&self, project: &Project, needs: &mut Needs) -> Result<(), String> {
        packages::read(project, needs)
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["uv.lock"]
    }

    fn package_lists(&self) -> &'static [&'static str] {
        &[".lock", ".txt", ".in", "tox.toml"]
    }

    fn download(&self, fetcher: &Fetcher) -> io::Result<()> {
        download::all(fetcher)
    }

    fn unmet_requirement(&self, error: &str) -> Option<String> {
        UNMET.captures(error).map(|found| found[1].into())
    }

    fn download_also(&self, fetcher: &Fetcher, requirement: &str) -> io::Result<()> {
        download::from_the_index(fetcher, &[vec![requirement.into()]])
    }

    fn refuses_download(&self, needs: &Needs, file: &str, sha256: &str, read: &dyn Fn() -> Vec<u8>) -> Option<String> {
        let remote =
            file.strip_prefix("remote/").and_then(|rest| rest.split_once('/')).map(|(name, _)| name.to_owned());
        needs.refuses_hash(&remote.or_else(|| packages::package_of(file))?, file, sha256, read)
    }

    fn install_lists(&self, needs: &Needs) -> Vec<(&'static str, Vec<String>)> {
        vec![
            ("requirements", [download::requirements(needs, ""), download::remote_requirements(needs)].concat()),
            ("constraints", download::constraints(needs)),
            ("extras", needs.extras.iter().cloned().collect()),
            ("members", needs.members.iter().cloned().collect()),
        ]
    }

    fn imports(&self, text: &str) -> Vec<String> {
        let modules =
            IMPORT.captures_iter(text).filter_map(|found| found.get(1)).flat_map(|list| list.as_str().split(','));
        modules.filter_map(|module| module.trim().split(['.', ' ']).next()).map(Into::into).collect()
    }

    fn package_providing(&self, module: &str) -> Option<&'static str> {
        PACKAGES.iter().find(|(own, _)| *own == module).map(|(_, package)| *package)
    }

    fn adapter_files(&self) -> &'static [AdapterFile] {
        &[
            adapter!("python/reprove_install.py"),
            adapter!("python/reprove_records.py"),
            adapter!("python/reprove_selection.py"),
            adapter!("python/reprove_startup.py"),
            adapter!("python/reprove_styles.py"),
            adapter!("python/sitecustomize.py"),
            adapter!("env/bin/uv"),
            adapter!("env/python.sh"),
        ]
    }

    fn adapter_links(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("/reprove/env/bin/poetry", "uv"),
            ("/reprove/env/bin/pdm", "uv"),
            ("/reprove/env/bin/pipenv", "uv"),
            ("/reprove/python/__pycache__", BYTECODE),
        ]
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
