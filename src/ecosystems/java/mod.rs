//! Java, with Maven.

mod download;
mod instrument;
mod outline;
mod pom;
mod syntax;

use std::{io, sync::LazyLock};

use regex::Regex;

pub use syntax::Syntax;

use super::{
    Change, Ecosystem, Fetcher, Helper, Instrument, Manifest, Needs, Runner, adapter, conda,
    files::{Files, Mentions},
    needs::Project,
    runner::AdapterFile,
    toolchain::{Asked, Toolchain},
};
use crate::{
    model::{
        analysis::Tripwire,
        run::{Cause, IdFormat, Scope},
    },
    syntax::Language,
    text::pattern,
};

/// The shim loads the adapter into Maven, where it runs Surefire and Failsafe.
static RUNNERS: &[&Runner] = &[&Runner {
    id: "maven",
    name: "Maven",
    command: r"mvnw?( \S+)* (test|package|verify|install)",
    settings: &[r"junit-platform\.properties", r"testng\.xml"],
    adapter_files: &[
        adapter!("java/Listener.java"),
        adapter!("java/Compilation.java"),
        adapter!("java/Goal.java"),
        adapter!("java/KeptClasses.java"),
        adapter!("java/Planter.java"),
        adapter!("java/Quiet.java"),
        adapter!("java/Reports.java"),
        adapter!("java/Session.java"),
        adapter!("java/META-INF/plexus/components.xml"),
    ],
    ..Runner::NONE
}];

static TOOLCHAIN: Toolchain = Toolchain {
    language: "Java",
    tool_names: &["java"],
    version_files: &[".java-version"],
    aliases: &[("latest", ""), ("1.8", "8")],
    vendors: &["adoptopenjdk-", "corretto-", "liberica-", "microsoft-", "openjdk-", "openjdk64-", "temurin-", "zulu-"],
    stock: "21",
    stock_moves: true,
    series: &["21", "17", "25", "11", "8"],
    package: "openjdk",
    // Only to download with.
    companions: &["maven"],
    left_out: &["maven"],
};

static IDS: IdFormat = IdFormat {
    family: "java",
    scope: Scope::File,
    case_starts: |names| names.find(['(', '{', '[']),
    separators: &[],
    inherits_tests: true,
    folder_file: None,
};

static MANIFESTS: &[&Manifest] = &[&Manifest {
    file_name: "pom.xml",
    instrument_keys: "build packaging profiles",
    other_instrument: pom::settings_among_properties,
    parse: pom::sections,
    print: pom::from_sections,
    needs_a_package: true,
}];

/// What Maven reads before the project, services that a runner loads, and classes that would be taken as compiled.
static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|/)(\.mvn/.*|mvnw|[^/]*\.(class|jar)|target/((test-)?classes|generated-[\w-]+|maven-status)/.*|",
        r"META-INF/services/(org\.(junit|testng|apache\.maven)\..*|javax\.annotation\.processing\.Processor))$",
    ))
});
static NOT_FETCHED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"in offline mode and the artifact (\S+) has not been downloaded"));
/// As `adapters/env/java.sh` says it.
static UNMET: LazyLock<Regex> = LazyLock::new(|| pattern(r"Maven lacks ((?:[\w.-]+:[\w.:+-]*\w,?)+)"));

/// Java, with Maven.
pub struct Java;

impl Ecosystem for Java {
    fn name(&self) -> &'static str {
        "java"
    }

    fn dockerfile(&self) -> &'static str {
        include_str!("../../../sandbox-images/java.Dockerfile")
    }

    fn tools(&self) -> &'static [&'static str] {
        &["java", "javac", "mvn", "mvnw", "./mvnw"]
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
        pom::versions_allowed(project)
    }

    fn default_command(&self, project: &Project) -> String {
        if pom::modules_need_jars(project) { "mvn package" } else { "mvn test" }.into()
    }

    fn has_tests(&self, project: &Project) -> bool {
        project.paths(".java").any(|path| path.to_lowercase().contains("test"))
    }

    fn local_tools_in(&self, text: &str) -> Vec<String> {
        text.contains("mvnw").then(|| "mvnw".into()).into_iter().collect()
    }

    fn adapter_files(&self) -> &'static [AdapterFile] {
        &[adapter!("env/java.sh")]
    }

    fn id_format(&self, scope: &str) -> Option<&'static IdFormat> {
        [".java", ".kt", ".groovy", ".scala"].iter().any(|ending| scope.ends_with(ending)).then_some(&IDS)
    }

    fn cause_in(&self, message: &str) -> Option<Cause> {
        if message.contains("java.net.UnknownHostException") {
            return Some(Cause::Network("UnknownHostException".into()));
        } else if message.contains("java.net.ConnectException") {
            return Some(Cause::Network("ConnectException".into()));
        }
        NOT_FETCHED.captures(message).map(|found| Cause::Dependency(format!("the artifact `{}`", &found[1])))
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["pom.xml"]
    }

    fn read_needs(&self, project: &Project, needs: &mut Needs) -> Result<(), String> {
        pom::read(project, needs)
    }

    fn has_a_downloader(&self) -> bool {
        ["mvn", "javac"].iter().all(|program| conda::on_the_path(program).is_some())
    }

    fn download(&self, fetcher: &Fetcher) -> io::Result<()> {
        download::of_the_project(fetcher)
    }

    fn unmet_requirement(&self, error: &str) -> Option<String> {
        UNMET.captures(error).map(|found| found[1].into())
    }

    fn download_also(&self, fetcher: &Fetcher, requirement: &str) -> io::Result<()> {
        download::artifacts(fetcher, requirement)
    }

    fn is_a_package_file(&self, file: &str) -> bool {
        !file.ends_with(".pom") && !file.ends_with(".xml")
    }

    /// Maven has no lock file. It checks each download against the repository's checksum.
    fn refuses_download(&self, _: &Needs, file: &str, sha256: &str, _: &dyn Fn() -> Vec<u8>) -> Option<String> {
        download::is_a_false_maven(file, sha256)
            .then(|| format!("{file} does not have the hash of Apache's release. Remove it from your local repository"))
    }

    fn install_lists(&self, _: &Needs) -> Vec<(&'static str, Vec<String>)> {
        vec![("maven", vec![download::maven_archive()])]
    }

    fn split_manifests(&self) -> &'static [&'static Manifest] {
        MANIFESTS
    }

    fn is_configuration(&self, path: &str, _: &Files) -> bool {
        CONFIGURATION.is_match(path)
    }

    fn find_instrument(&self, change: &Change, found: &mut Instrument) -> io::Result<()> {
        found.stand_ins.extend(instrument::stand_ins(change)?);
        Ok(())
    }

    fn helper(&self, path: &str, text: &str, _: &Files) -> io::Result<Helper> {
        Ok(instrument::helper(path, text))
    }

    fn runs_with_the_tests(&self, _: &Tripwire, _: &Files, _: &Mentions) -> bool {
        true
    }

    fn is_a_byproduct(&self, path: &str) -> bool {
        path.split('/').any(|name| name == "target")
    }
}
