//! Which of a Python project's files and sections measure its code.

use crate::ecosystems::Ecosystem;
use std::{collections::BTreeMap, io, sync::LazyLock};

use regex::Regex;

use super::Python;
use crate::{
    ecosystems::{
        Instrument, Manifest, conventions,
        files::{Files, Mentions, file_name, folder_of},
        manifest::Sections,
    },
    model::{
        analysis::{Trip, Tripwire},
        claim::Glob,
    },
    text::pattern,
};

pub static MANIFESTS: &[&Manifest] = &[
    &Manifest {
        file_name: "pyproject.toml",
        instrument_keys: "tool/pytest tool/coverage tool/tox tool/hatch/envs tool/pdm/scripts tool/poe project/entry-points/pytest11 \
                 build-system/build-backend build-system/backend-path tool/hatch/build/hooks tool/hatch/build/targets/wheel/hooks \
                 tool/hatch/metadata/hooks tool/setuptools/cmdclass tool/poetry/build tool/pdm/build/custom-hook",
        ..Manifest::TOML
    },
    &Manifest {
        file_name: "setup.cfg",
        instrument_keys: "tool:pytest pytest coverage:run coverage:report tox:tox testenv",
        parse: ini_sections,
        print: Manifest::print_lines,
        ..Manifest::TOML
    },
];

/// Read by the interpreter as it starts, or by a tool that wraps the runner.
static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|/)(tox\.(ini|toml)|noxfile\.py|\.coveragerc(\.toml)?|(site|user)customize\.py|[^/]*\.(pth|pyc)|",
        r"[^/]*\.(dist|egg)-info/entry_points\.txt|pyvenv\.cfg)$"
    ))
});
const PYTEST_SETTINGS: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];
static PYTHON_FILES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^python_files\s*=\s*(\[[^\]]*|.*(\n[ \t]+.*)*)"));

pub fn is_configuration(path: &str, base: &Files) -> bool {
    // In a project image these run before the tests do, and could rewrite them.
    let builds_a_package = matches!(file_name(path), "setup.py" | "hatch_build.py" | "pdm_build.py")
        && !Python.is_a_package(folder_of(path), base);
    builds_a_package || CONFIGURATION.is_match(path)
}

/// pytest's `python_files`.
pub fn read_test_file_patterns(base: &Files, found: &mut Instrument) -> io::Result<()> {
    for (path, _) in base.tree.iter() {
        if !PYTEST_SETTINGS.contains(&file_name(&path.text())) {
            continue;
        }
        let text = base.text(path)?;
        let Some(listed) = PYTHON_FILES.captures(&text) else { continue };
        let patterns = listed[1].split([' ', '\n', '\r', '\t', ',', '"', '\'', '[']).filter(|each| !each.is_empty());
        // A pattern for every file says where tests may be, and not what is a test.
        let (for_every_file, patterns): (Vec<_>, Vec<_>) = patterns.partition(|each| matches!(*each, "*" | "*.py"));
        found.collects_every_file |= !for_every_file.is_empty();
        found.test_files.extend(patterns.into_iter().take(20).filter_map(|each| Glob::new(each).ok()));
        found.test_files.truncate(100);
    }
    Ok(())
}

pub fn runs_with_the_tests(Tripwire { path, tripped }: &Tripwire, candidate: &Files, mentions: &Mentions) -> bool {
    let name = path.text();
    let is_in_a_package = Python.is_a_package(folder_of(&name), candidate);
    match file_name(&name) {
        // Naming pytest is ordinary there, but in a project image it runs before the tests.
        "setup.py" if !is_in_a_package => tripped.trip != Trip::Watches || tripped.code.contains("reprove"),
        "conf.py" if !is_in_a_package => false,
        "__main__.py" => mentions.get("__main__").is_some_and(|mention| mention.is_imported_outside(path)),
        _ => is_in_a_package || conventions::is_mentioned(path, mentions),
    }
}

fn ini_sections(text: &str) -> Option<Sections> {
    let (mut sections, mut name) = (BTreeMap::<_, String>::new(), "");
    for line in text.lines() {
        name = line.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(name, |(name, _)| name);
        let section = sections.entry(name).or_default();
        if !line.trim().is_empty() {
            section.extend([line, "\n"]);
        }
    }
    Some(sections.into_iter().map(|(name, text)| (name.into(), text.into())).collect())
}
