//! Go, with its modules.

mod download;
mod outline;
mod packages;
mod syntax;

use std::{io, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};

pub use syntax::Syntax;

use super::{
    Change, Ecosystem, Fetcher, Helper, Instrument, Manifest, Needs, Runner, adapter, causes, conda,
    conventions::HELPER,
    dependencies,
    files::{Files, Mentions, below, file_name, folder_of, stem},
    needs::Project,
    runner::AdapterFile,
    toolchain::{Asked, Toolchain},
};
use crate::{
    model::{
        analysis::Tripwire,
        run::{Cause, IdFormat, Scope},
        tree::RelPath,
    },
    syntax::Language,
    text::pattern,
};

/// The shim reads `go test` through its `-json` events.
static RUNNERS: &[&Runner] =
    &[&Runner { id: "go", name: "go test", command: "go test", modules: &["testing"], ..Runner::NONE }];

static TOOLCHAIN: Toolchain = Toolchain {
    language: "Go",
    tool_names: &["go", "golang"],
    version_files: &[".go-version"],
    aliases: &[("latest", ""), ("stable", "")],
    vendors: &[],
    stock: "1.24.4",
    stock_moves: false,
    series: &["1.24", "1.25", "1.26", "1.27", "1.28"],
    // The other build brings a C compiler, which the stock image has.
    package: "go-nocgo",
    companions: &[],
    left_out: &[],
};

static IDS: IdFormat = IdFormat {
    family: "go",
    scope: Scope::Folder(".go"),
    case_starts: |names| names.find(['/', '[']),
    separators: &[],
    inherits_tests: false,
    folder_file: None,
};

static MANIFESTS: &[&Manifest] = &[&Manifest {
    file_name: "go.mod",
    instrument_keys: "replace exclude ignore godebug",
    parse: |text| Some(directives(text)),
    print: Manifest::print_lines,
    needs_a_package: true,
    ..Manifest::TOML
}];

static GO_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^\s*module[\s("]+([^\s")]+)"#));

static CONFIGURATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|/)(go\.work(\.sum)?|vendor/(.*/)?(testify|go-cmp|gotest\.tools)/.*)$"));
static IMPORTS_TESTING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^(import|\s)\s*"testing""#));
static OUTSIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"replacement directory (\.\./\S+) does not exist"));
static NOT_FETCHED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\S+ module lookup disabled by GOPROXY=off|missing go\.sum entry.*|go\.(mod|work) requires go >= \S+")
});

/// Go, with its modules.
pub struct Go;

impl Ecosystem for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn dockerfile(&self) -> &'static str {
        include_str!("../../../sandbox-images/go.Dockerfile")
    }

    fn tools(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn languages(&self) -> &'static [&'static dyn Language] {
        &[&Syntax]
    }

    fn runners(&self) -> &'static [&'static Runner] {
        RUNNERS
    }

    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn versions_allowed(&self, project: &Project) -> Result<Option<Asked>, String> {
        packages::least_version(project)
    }

    /// `./...` stops at each module.
    fn default_command(&self, project: &Project) -> String {
        let modules = packages::modules(project).unwrap_or(vec![".".into()]);
        let is_plain = |folder: &&String| folder.chars().all(|each| each.is_alphanumeric() || "./_-".contains(each));
        let pattern = |folder: &String| if folder == "." { "./...".into() } else { format!("./{folder}/...") };
        format!("go test {}", modules.iter().filter(is_plain).map(pattern).collect::<Vec<String>>().join(" "))
    }

    fn has_tests(&self, project: &Project) -> bool {
        project.paths("_test.go").next().is_some()
    }

    fn has_a_downloader(&self) -> bool {
        conda::on_the_path("go").is_some()
    }

    fn adapter_files(&self) -> &'static [AdapterFile] {
        &[adapter!("env/go.sh")]
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["go.work"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["go.mod", "go.work"]
    }

    fn read_needs(&self, project: &Project, needs: &mut Needs) -> Result<(), String> {
        packages::read(project, needs)
    }

    fn package_lists(&self) -> &'static [&'static str] {
        &["go.sum", "go.work.sum"]
    }

    fn is_a_lock_file(&self, file_name: &str) -> bool {
        file_name == "go.sum"
    }

    fn download(&self, fetcher: &Fetcher) -> io::Result<()> {
        download::modules(fetcher)
    }

    fn is_locked_file(&self, file: &str) -> bool {
        matches!(file, "" | "go.mod")
    }

    fn is_a_package_file(&self, file: &str) -> bool {
        !file.starts_with("proxy/") || file.ends_with(".zip")
    }

    /// Go checks its own against go.sum.
    fn refuses_download(&self, _: &Needs, _: &str, _: &str, _: &dyn Fn() -> Vec<u8>) -> Option<String> {
        None
    }

    fn folder_id_format(&self) -> Option<&'static IdFormat> {
        Some(&IDS)
    }

    fn cause_in(&self, message: &str) -> Option<Cause> {
        causes::of_a_build(message, &OUTSIDE, &NOT_FETCHED)
    }

    fn split_manifests(&self) -> &'static [&'static Manifest] {
        MANIFESTS
    }

    fn is_configuration(&self, path: &str, _: &Files) -> bool {
        CONFIGURATION.is_match(path)
    }

    fn is_named_as_a_test(&self, file_name: &str) -> Option<bool> {
        Some(file_name.ends_with("_test.go"))
    }

    fn keeps_tests_beside_the_code(&self) -> bool {
        true
    }

    fn find_instrument(&self, change: &Change, found: &mut Instrument) -> io::Result<()> {
        let has = |path: &str| change.base.has(path) || change.candidate.has(path);
        let module_name = |text: &str| GO_MODULE.captures(text).map(|found| found[1].into());
        // `./...` stops at a nested module.
        let hides_a_package =
            |path: &&RelPath| path.text().strip_suffix("/go.mod").is_some_and(|folder| change.base.has_folder(folder));
        let stand_ins = [
            dependencies::vendored(change, |folder| {
                file_name(folder) == "vendor" && has(&below(folder_of(folder), "go.mod"))
            }),
            dependencies::taking_a_dependencys_name(change, self, module_name)?,
            change.added().filter(hides_a_package).collect(),
        ];
        found.stand_ins.extend(stand_ins.into_iter().flatten().cloned());
        Ok(())
    }

    /// A file is used without being named, so its name alone shows nothing.
    fn helper(&self, path: &str, text: &str, _: &Files) -> io::Result<Helper> {
        Ok(if !IMPORTS_TESTING.is_match(text) {
            Helper::No
        } else if HELPER.is_match(stem(path)) {
            Helper::Yes
        } else {
            Helper::UnlessImported { word: file_name(folder_of(path)).into(), is_likely: true }
        })
    }

    fn runs_with_the_tests(&self, _: &Tripwire, _: &Files, _: &Mentions) -> bool {
        true
    }
}

/// The lines of a go.mod, by the directive that each belongs to.
fn directives(text: &str) -> Map<String, Value> {
    let (mut directives, mut block) = (std::collections::BTreeMap::<&str, String>::new(), None);
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let code = line.split("//").next().unwrap_or(line).trim();
        let directive = block.unwrap_or(code.split(|each: char| !each.is_alphabetic()).next().unwrap_or(code));
        directives.entry(directive).or_default().extend([line, "\n"]);
        if code.ends_with('(') {
            block = Some(directive);
        } else if code == ")" {
            block = None;
        }
    }
    directives.into_iter().map(|(directive, lines)| (directive.into(), lines.into())).collect()
}
