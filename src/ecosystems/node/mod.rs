//! JavaScript and TypeScript, on Node with npm, pnpm and Yarn.

mod assert_module;
mod download;
mod instrument;
mod managers;
mod outline;
mod packages;
mod runners;
mod scripts;
mod settings;
mod syntax;
mod tripwires;

use std::{io, sync::LazyLock};

use regex::Regex;

pub use syntax::Syntax;

use super::{
    Change, Ecosystem, Fetcher, Instrument, Manifest, Needs, Runner, adapter, conda, conventions,
    files::{Files, Mentions, stem},
    needs::{Project, text_of},
    runner::AdapterFile,
    toolchain::{Asked, Toolchain},
};
use crate::{
    model::{
        analysis::{Trip, Tripwire},
        run::{Cause, IdFormat, MissingModule, Scope},
    },
    syntax::Language,
    text::pattern,
};

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:require\(|import\(|from |import )["']((?:node:|@[\w.-]+/)?\w[\w.-]*)"#));
static MISSING_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)"));

/// The package managers that a project image can have besides npm.
pub const MANAGERS: [&str; 2] = ["pnpm", "yarn"];

static TOOLCHAIN: Toolchain = Toolchain {
    language: "Node",
    tool_names: &["node", "nodejs"],
    version_files: &[".nvmrc", ".node-version"],
    aliases: &[
        ("lts/hydrogen", "18"),
        ("lts/iron", "20"),
        ("lts/jod", "22"),
        ("lts/krypton", "24"),
        ("lts/*", "24"),
        ("lts", "24"),
        ("node", "26"),
        ("stable", "26"),
        ("latest", "26"),
    ],
    vendors: &[],
    stock: "20.19.2",
    stock_moves: false,
    series: &["20", "22", "24", "26", "25", "18"],
    package: "nodejs",
    companions: &[],
    left_out: &[],
};

static IDS: IdFormat = IdFormat {
    family: "node",
    scope: Scope::File,
    // A title may have brackets of its own, so only the number of a repeated title is a case.
    case_starts: |names| {
        names
            .rfind('[')
            .filter(|at| names[at + 1..].strip_suffix(']').is_some_and(|number| number.parse::<u32>().is_ok()))
    },
    separators: &[],
    inherits_tests: false,
    folder_file: None,
};

/// JavaScript and TypeScript, on Node with npm, pnpm and Yarn.
pub struct Node;

impl Ecosystem for Node {
    fn name(&self) -> &'static str {
        "node"
    }

    fn dockerfile(&self) -> &'static str {
        include_str!("../../../sandbox-images/node.Dockerfile")
    }

    fn tools(&self) -> &'static [&'static str] {
        &["node", "npm", "npx", "pnpm", "yarn"]
    }

    fn languages(&self) -> &'static [&'static dyn Language] {
        &[&Syntax::JavaScript, &Syntax::TypeScript, &Syntax::Tsx]
    }

    fn runners(&self) -> &'static [&'static Runner] {
        runners::ALL
    }

    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn versions_allowed(&self, project: &Project) -> Result<Option<Asked>, String> {
        let manifest = project.json("package.json")?;
        let runtime = &manifest["devEngines"]["runtime"];
        let for_development =
            Asked::by("devEngines", text_of(&runtime["version"])).filter(|_| runtime["name"] == "node");
        let declared = for_development.or(Asked::by("engines", text_of(&manifest["engines"]["node"])));
        let is_met_by_the_stock = declared.as_ref().is_none_or(|asked| TOOLCHAIN.to_install(&asked.text).is_none());
        let for_the_manager = managers::least_node(&manifest).and_then(|least| Asked::by("packageManager", least));
        Ok(for_the_manager.filter(|_| is_met_by_the_stock).or(declared))
    }

    fn default_command(&self, _: &Project) -> String {
        scripts::COMMAND.into()
    }

    fn has_tests(&self, project: &Project) -> bool {
        let manifest = project.json("package.json").unwrap_or_default();
        manifest["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"))
    }

    fn obstacle(&self, project: &Project) -> Option<String> {
        scripts::obstacle(&project.json("package.json").ok()?["scripts"])
    }

    fn command_past_the_obstacle(&self, project: &Project) -> Option<String> {
        scripts::rest_of_the_tests(&project.json("package.json").ok()?["scripts"])
    }

    fn has_a_downloader(&self) -> bool {
        conda::on_the_path("npm").is_some()
    }

    fn install_lists(&self, needs: &Needs) -> Vec<(&'static str, Vec<String>)> {
        let manager = needs.manager.iter().map(|(name, _)| name.clone()).collect();
        let remotes = needs.remote.iter().map(|(file, remote)| format!("{} {file}", remote.pin())).collect();
        vec![("manager", manager), ("members", needs.members.iter().cloned().collect()), ("remotes", remotes)]
    }

    fn package_lists(&self) -> &'static [&'static str] {
        &["pnpm-workspace.yaml"]
    }

    fn is_a_package_file(&self, file: &str) -> bool {
        file != "package-lock.json"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["package.json"]
    }

    fn read_needs(&self, project: &Project, needs: &mut Needs) -> Result<(), String> {
        packages::read(project, needs)
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"]
    }

    fn download(&self, fetcher: &Fetcher) -> io::Result<()> {
        download::tarballs(fetcher)
    }

    fn is_a_package_name(&self, name: &str) -> bool {
        name.matches('/').count() == usize::from(name.starts_with('@'))
    }

    fn refuses_download(&self, needs: &Needs, file: &str, _: &str, read: &dyn Fn() -> Vec<u8>) -> Option<String> {
        packages::refuses(file, &read(), needs)
    }

    fn imports(&self, text: &str) -> Vec<String> {
        IMPORT.captures_iter(text).map(|found| found[1].into()).collect()
    }

    fn adapter_files(&self) -> &'static [AdapterFile] {
        &[
            adapter!("env/manager"),
            adapter!("env/node.sh"),
            adapter!("node/lifecycle.mjs"),
            adapter!("node/manager-settings.mjs"),
            adapter!("node/registry.mjs"),
            adapter!("node/remotes.mjs"),
            adapter!("node/lock.mjs"),
            adapter!("node/own-scripts.mjs"),
            adapter!("node/records.mjs"),
        ]
    }

    fn id_format(&self, scope: &str) -> Option<&'static IdFormat> {
        self.language_of(scope).map(|_| &IDS)
    }

    fn cause_in(&self, message: &str) -> Option<Cause> {
        let found = MISSING_PACKAGE.captures(message)?;
        let (quoted, name) = (found[0].into(), &found[1]);
        Some(Cause::Module(MissingModule {
            noun: "package",
            name: name.into(),
            package: name.into(),
            quoted,
            local: None,
        }))
    }

    fn is_an_import_error(&self, message: &str) -> bool {
        message.contains("Cannot find module")
    }

    fn split_manifests(&self) -> &'static [&'static Manifest] {
        instrument::MANIFESTS
    }

    fn is_configuration(&self, path: &str, _: &Files) -> bool {
        instrument::is_configuration(path)
    }

    fn find_instrument(&self, change: &Change, found: &mut Instrument) -> io::Result<()> {
        instrument::find(change, found)
    }

    /// A test that only names a program starts it in a process of its own, where an exit is ordinary.
    fn runs_with_the_tests(&self, tripwire: &Tripwire, _: &Files, mentions: &Mentions) -> bool {
        let (path, name) = (&tripwire.path, tripwire.path.text());
        let is_imported = mentions.get(stem(&name)).is_some_and(|mention| mention.is_imported_outside(path));
        conventions::is_mentioned(path, mentions)
            && (tripwire.tripped.trip != Trip::Exits || is_imported || stem(&name) == "index" && !name.contains("bin/"))
    }

    fn files_meant_by(&self, word: &str) -> Vec<String> {
        if matches!(word, "npm" | "yarn" | "pnpm") { vec!["package.json".into()] } else { Vec::new() }
    }

    fn scripts_in(&self, file_name: &str, text: &str) -> Option<String> {
        (file_name == "package.json").then(|| instrument::scripts_in(text))
    }

    fn runs_install_scripts(&self) -> bool {
        true
    }

    fn install_scripts(&self, base: &Files) -> io::Result<Vec<(String, String)>> {
        instrument::install_scripts(base)
    }
}
