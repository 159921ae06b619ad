//! Rust, with cargo.

mod download;
mod modules;
mod outline;
mod packages;
mod syntax;
mod tripwires;

use std::{io, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

pub use syntax::Syntax;

use super::{
    Change, Ecosystem, Fetcher, Helper, Instrument, Manifest, Needs, Runner, adapter, causes, conda, dependencies,
    files::{Files, Mentions, below},
    needs::{Project, text_of},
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

/// The shim has each start the test binaries through itself.
static RUNNERS: &[&Runner] = &[
    &Runner { id: "cargo", name: "cargo test", command: "cargo test", ..Runner::NONE },
    &Runner {
        id: "nextest",
        name: "nextest",
        command: "cargo nextest",
        settings: &[r"\.config/nextest\.toml"],
        ..Runner::NONE
    },
];

static TOOLCHAIN: Toolchain = Toolchain {
    language: "Rust",
    tool_names: &["rust"],
    version_files: &["rust-toolchain", "rust-toolchain.toml"],
    aliases: &[("stable", ""), ("latest", "")],
    vendors: &[],
    stock: "1.96.0",
    stock_moves: true,
    series: &["1.96"],
    package: "rust",
    companions: &[],
    left_out: &[
        "gcc_impl",
        "binutils",
        "ld_impl",
        "sysroot",
        "kernel-headers",
        "libsanitizer",
        "libgcc-devel",
        "libstdcxx-devel",
    ],
};

static IDS: IdFormat = IdFormat {
    family: "rust",
    scope: Scope::RootFile(".rs"),
    case_starts: |names| names.find('['),
    separators: &[],
    inherits_tests: false,
    folder_file: None,
};

static MANIFESTS: &[&Manifest] = &[&Manifest {
    file_name: "Cargo.toml",
    instrument_keys: "test dev-dependencies profile package/autotests lib/test lib/doctest lib/harness \
                 workspace/members workspace/default-members workspace/exclude patch replace",
    needs_a_package: true,
    ..Manifest::TOML
}];

static CONFIGURATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|/)(\.cargo/config(\.toml)?|rust-toolchain(\.toml)?|\.?insta\.yaml)$"));
static OUTSIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"failed to read `(/\S*)Cargo\.toml`"));
static NOT_FETCHED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"no matching package named \S+|(failed to download|can't checkout from) \S+|requires rustc \S+|no such command: \S+",
    )
});

/// Rust, with cargo.
pub struct Rust;

impl Ecosystem for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn dockerfile(&self) -> &'static str {
        include_str!("../../../sandbox-images/rust.Dockerfile")
    }

    fn tools(&self) -> &'static [&'static str] {
        &["cargo"]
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
        let manifest = project.toml("Cargo.toml")?;
        let least = manifest["package"]["rust-version"]
            .as_str()
            .unwrap_or(text_of(&manifest["workspace"]["package"]["rust-version"]));
        Ok(Asked::by("rust-version", &format!(">={least}")).filter(|_| !least.is_empty()))
    }

    /// A workspace that chooses its own default members keeps them.
    fn default_command(&self, project: &Project) -> String {
        let workspace = &project.toml("Cargo.toml").unwrap_or_default()["workspace"];
        let has_members = !workspace["members"].is_null() && workspace["default-members"].is_null();
        if has_members { "cargo test --workspace" } else { "cargo test" }.into()
    }

    fn has_a_downloader(&self) -> bool {
        conda::on_the_path("cargo").is_some()
    }

    fn adapter_files(&self) -> &'static [AdapterFile] {
        &[adapter!("env/rust.sh"), adapter!("env/rust-build.sh")]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["Cargo.toml"]
    }

    fn read_needs(&self, project: &Project, needs: &mut Needs) -> Result<(), String> {
        packages::read(project, needs)
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["Cargo.lock"]
    }

    fn is_a_lock_file(&self, file_name: &str) -> bool {
        self.lock_files().contains(&file_name)
    }

    fn download(&self, fetcher: &Fetcher) -> io::Result<()> {
        download::crates(fetcher)
    }

    fn refuses_download(&self, needs: &Needs, file: &str, sha256: &str, read: &dyn Fn() -> Vec<u8>) -> Option<String> {
        needs.refuses_hash(&packages::package_of(file, needs)?, file, sha256, read)
    }

    /// cargo is told to start the shim under these names.
    fn adapter_links(&self) -> &'static [(&'static str, &'static str)] {
        &[("/reprove/libtest", "shim"), ("/reprove/rustdoc", "shim")]
    }

    fn id_format(&self, scope: &str) -> Option<&'static IdFormat> {
        self.language_of(scope).map(|_| &IDS)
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

    fn find_instrument(&self, change: &Change, found: &mut Instrument) -> io::Result<()> {
        let has = |path: &str| change.base.has(path) || change.candidate.has(path);
        let crate_name = |text: &str| toml::from_str::<Value>(text).ok()?["package"]["name"].as_str().map(Into::into);
        let stand_ins = [
            dependencies::vendored(change, |folder| has(&below(folder, ".cargo-checksum.json"))),
            modules::shadowing_modules(change)?,
            dependencies::taking_a_dependencys_name(change, self, crate_name)?,
        ];
        found.stand_ins.extend(stand_ins.into_iter().flatten().cloned());
        Ok(())
    }

    /// A file is used without being named, so its name alone shows nothing.
    fn helper(&self, path: &str, _: &str, base: &Files) -> io::Result<Helper> {
        Ok(if modules::is_a_test_module(path, base)? { Helper::Yes } else { Helper::No })
    }

    fn tests_documents(&self) -> bool {
        true
    }

    fn runs_with_the_tests(&self, tripwire: &Tripwire, _: &Files, _: &Mentions) -> bool {
        let path = tripwire.path.text();
        path.contains("src/") || !path.split('/').any(|folder| matches!(folder, "examples" | "benches"))
    }
}
