//! What people mean by the name of a file or a folder, in any language.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Ecosystem, Helper,
    files::{Files, Mentions, file_name, folder_of, stem},
};
use crate::{model::tree::RelPath, text::pattern};

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $($source:literal)+;)*) => {
        $($(#[$doc])* pub static $name: LazyLock<Regex> = LazyLock::new(|| pattern(concat!($($source),+)));)*
    };
}

patterns! {
    /// Folders that hold nothing but tests and their data.
    TEST_FOLDER = r"(?i)^(tests?|__(tests|snapshots|mocks|fixtures)__|test[_-]?(data|cases|suite|fixtures))$";
    /// These are test roots only at the top, and only if they hold tests.
    MAYBE_TEST_FOLDER = r"(?i)^(testing|specs?|e2e|t|\w+[_-]tests?|tests?[_-]\w+)$";
    FIXTURE_FOLDER = r"(?i)^(fixtures?|goldens?|expected|snapshots?|baselines?|cassettes)$";
    HELPER = r"(?i)^_?(fixtures?|mocks?|fakes?|stubs?|test\w*|assert\w*|expect\w*|golden|cases|matchers|harness|\w+_(test|fixtures?|cases))$";
    CALLS_GIT = r#"(^|[\s"'`;(&|@])git["'\s]"#;
    NAMES_A_SCRIPT = r"(?i-u)(\.sh|\.mk|makefile|justfile|package\.json)$";
    NAMES_A_TEST = r"(?i-u)test";
    ASSERTS = r"(?m)^\s*assert[\s.(]|raise AssertionError|[{;] ?assert[.(]|=> assert[.(]";
    DEFINES = r"(?m)^\s*(async )?(def|class) |\bfunction\b|=>";
    HAS_DOCTESTS = r"(?m)^\s*>>> ";
    SOURCE = r"\.(pyi?|pyx|[cm]?[jt]sx?|go|rs|c|cc|cpp|h|hpp|s|java|kt|scala|rb|php|pl|pm|cs|swift|lua|exs?|zig|sh|bash|vue|svelte)$";
    DOCUMENT = r"(?i)^(readme|changes|changelog|history|news|licen[cs]e|copying|authors|contributing|\.git\w+$)";
}

pub fn is_named_as_a_test(path: &str) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^tests?([._-]|$)|[._-]tests?$|\.spec$|[a-z]Tests?$"));
    let name = file_name(path);
    let own_rule = super::of_file(name).and_then(|ecosystem| ecosystem.is_named_as_a_test(name));
    own_rule.unwrap_or_else(|| name.ends_with("_spec.rb") || (TEST.is_match(stem(name)) && SOURCE.is_match(name)))
}

/// A script that does nothing but assert, or nothing but hold values.
pub fn only_checks_or_lists(text: &str) -> bool {
    ASSERTS.find_iter(text).count() >= DEFINES.find_iter(text).count() && !text.contains("return ")
}

/// What a test file is named after: `cart` for `test_cart.py` and `cart.test.js`.
pub fn namesake(path: &str) -> &str {
    let stem = stem(path);
    let stem = ["test_", "test-"].iter().fold(stem, |stem, prefix| stem.trim_start_matches(prefix));
    ["_test", "-test", ".test", ".spec"].iter().fold(stem, |stem, suffix| stem.trim_end_matches(suffix))
}

/// Whether a runner, or a toolchain before it, reads this file.
pub fn is_configuration(path: &str, base: &Files) -> bool {
    static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
        let snapshots = r"[^/]*\.(snap|snapshot|golden|ambr)";
        let of_other_runners = r"\.env\.test(\.local)?|\.rspec|phpunit\.xml(\.dist)?";
        let own = super::runners().flat_map(|runner| runner.settings).copied();
        pattern(&format!("(^|/)({})$", own.chain([snapshots, of_other_runners]).collect::<Vec<_>>().join("|")))
    });
    SETTINGS.is_match(path) || super::all().any(|ecosystem| ecosystem.is_configuration(path, base))
}

/// Going by a shell command's own words.
pub fn names_a_runner(command: &str) -> bool {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
        let commands: Vec<_> = super::runners().map(|runner| runner.command).collect();
        pattern(&format!(r"(^|[\s/;&|(])({})(\s|$)", commands.join("|")))
    });
    RUNNER.is_match(command)
}

/// Whether source text imports a runner's own module.
pub fn uses_a_runner(text: &str, ecosystem: &dyn Ecosystem) -> bool {
    let modules = || ecosystem.runners().iter().flat_map(|runner| runner.modules);
    ecosystem.imports(text).iter().any(|import| modules().any(|module| module == import))
}

/// For a language whose files are used by being imported.
pub fn helper_by_content(path: &str, text: &str) -> Helper {
    let uses_a_runner = super::of_file(path).is_some_and(|ecosystem| uses_a_runner(text, ecosystem));
    let is_an_entry_point =
        matches!(stem(path), "__init__" | "__main__" | "index" | "setup") || HAS_DOCTESTS.is_match(text);
    let only_helps = || only_checks_or_lists(text) || (uses_a_runner && !text.contains("def test"));
    if !is_named_as_a_helper(path) && (is_an_entry_point || !only_helps()) {
        return Helper::No;
    }
    let word = if stem(path) == "__init__" { file_name(folder_of(path)) } else { stem(path) };
    Helper::UnlessImported { word: word.into(), is_likely: HELPER.is_match(stem(path)) || uses_a_runner }
}

/// For a language of which nothing is known.
pub fn helper_by_name(path: &str) -> Helper {
    match is_named_as_a_helper(path) {
        true => Helper::UnlessImported { word: stem(path).into(), is_likely: HELPER.is_match(stem(path)) },
        false => Helper::No,
    }
}

fn is_named_as_a_helper(path: &str) -> bool {
    HELPER.is_match(stem(path)) || HELPER.is_match(file_name(folder_of(path)))
}

/// Whether another file names this one, or could load it by its folder's name.
pub fn is_mentioned(path: &RelPath, mentions: &Mentions) -> bool {
    let name = path.text();
    stem(&name) == "index" || mentions.get(stem(&name)).is_some_and(|mention| mention.is_outside(path))
}
