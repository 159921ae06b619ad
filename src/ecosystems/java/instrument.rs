//! Java code that measures other code, or that would be loaded in place of a library's.

use std::{collections::BTreeSet, io, sync::LazyLock};

use regex::Regex;

use crate::{
    ecosystems::{
        Change, Helper,
        conventions::NAMES_A_TEST,
        files::{Files, folder_of},
    },
    model::tree::RelPath,
    syntax::children,
    text::pattern,
};

/// The project's classes come before its dependencies on the class path.
const LIBRARIES: &str =
    r"junit|com\.google\.common\.truth|org\.(junit|testng|assertj|hamcrest|mockito|opentest4j|apache\.maven\.surefire)";
/// A class of the tests' own package comes before one of `java.lang`, and one that they import with a `*`.
const USED_BY_TESTS: &str = "Arrays Assert AssertionError Assertions Assume Assumptions BigDecimal Boolean Character \
    Collections Collectors CoreMatchers Double Exception Files Float Integer List Long Map MatcherAssert Matchers Math \
    Mockito Object Objects Optional Set Stream String StringBuilder System Test TestCase Thread Throwable Truth";

static IS_A_LIBRARYS: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^({LIBRARIES})\.")));
static IMPORTS_A_LIBRARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?m)^\s*import\s+(static\s+)?({LIBRARIES})\.")));

/// A class is known by its declaration, which need not match its file's name or folder.
pub fn stand_ins(change: &Change) -> io::Result<Vec<RelPath>> {
    let mut found = Vec::new();
    for path in change.paths.iter().copied().filter(|path| path.text().ends_with(".java")) {
        let before = classes_in(path, change.base)?;
        for class in classes_in(path, change.candidate)?.difference(&before) {
            let (package, name) = class.rsplit_once('.').unwrap_or(("", class));
            let is_well_known = USED_BY_TESTS.split_whitespace().any(|each| each == name);
            if IS_A_LIBRARYS.is_match(class) || (is_well_known && is_named_by_a_test(package, name, change.base)?) {
                found.push(path.clone());
            }
        }
    }
    Ok(found)
}

/// The whole names of a file's outermost types.
fn classes_in(path: &RelPath, files: &Files) -> io::Result<BTreeSet<String>> {
    let Some(source) = files.source(path)? else { return Ok(BTreeSet::new()) };
    let (packages, types): (Vec<_>, Vec<_>) =
        children(source.root()).into_iter().partition(|node| node.kind() == "package_declaration");
    let name = packages.into_iter().flat_map(children).find(|part| part.kind().ends_with("identifier"));
    let package = name.map(|name| source.normalised(name).replace(' ', "")).unwrap_or_default();
    let names = types.into_iter().map(|each| source.field(each, "name")).filter(|name| !name.is_empty());
    Ok(names.map(|name| format!("{package}.{name}")).collect())
}

fn is_named_by_a_test(package: &str, name: &str, base: &Files) -> io::Result<bool> {
    let (folder, word) = (package.replace('.', "/"), pattern(&format!(r"\b{name}\b")));
    for (path, _) in base.tree.iter() {
        let text = path.text();
        let is_its_test =
            text.ends_with(".java") && folder_of(&text).ends_with(&folder) && NAMES_A_TEST.is_match(&text);
        if is_its_test && word.is_match(&base.text(path)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A library that builds on JUnit has such imports in its product, so a main source counts only by its path.
pub fn helper(path: &str, text: &str) -> Helper {
    let is_for_tests = !path.contains("src/main/") || NAMES_A_TEST.is_match(path);
    if is_for_tests && IMPORTS_A_LIBRARY.is_match(text) { Helper::Yes } else { Helper::No }
}
