//! Files that describe both the package and its tests, and so split by section.

use serde_json::{Map, Value};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Manifest {
    Pyproject,
    SetupCfg,
    PackageJson,
    CargoToml,
    GoMod,
}

impl Manifest {
    pub fn named(file_name: &str) -> Option<Self> {
        match file_name {
            "pyproject.toml" => Some(Self::Pyproject),
            "setup.cfg" => Some(Self::SetupCfg),
            "package.json" => Some(Self::PackageJson),
            "Cargo.toml" => Some(Self::CargoToml),
            "go.mod" => Some(Self::GoMod),
            _ => None,
        }
    }

    fn instrument_keys(self) -> &'static str {
        match self {
            Self::Pyproject => {
                "tool/pytest tool/coverage tool/tox tool/hatch/envs tool/pdm/scripts tool/poe project/entry-points/pytest11 \
                 build-system/build-backend build-system/backend-path tool/hatch/build/hooks tool/hatch/build/targets/wheel/hooks \
                 tool/hatch/metadata/hooks tool/setuptools/cmdclass tool/poetry/build tool/pdm/build/custom-hook"
            }
            Self::SetupCfg => "tool:pytest pytest coverage:run coverage:report tox:tox testenv",
            Self::PackageJson => {
                "scripts config jest mocha ava tap c8 nyc workspaces babel postcss browserslist overrides resolutions"
            }
            Self::GoMod => "replace exclude ignore godebug",
            Self::CargoToml => {
                "test dev-dependencies profile package/autotests lib/test lib/doctest lib/harness \
                 workspace/members workspace/default-members workspace/exclude patch replace"
            }
        }
    }

    /// One version with the other's test sections. A version that needs no change keeps its exact text.
    /// None if either cannot be parsed. An absent file is an empty text.
    pub fn with_tests_of(self, own: &str, other: &str) -> Option<String> {
        let (before, theirs) = (self.parse(own)?, self.parse(other)?);
        let mut merged = before.clone();
        for key in self.instrument_keys().split_whitespace() {
            graft(&mut merged, &theirs, &key.split('/').collect::<Vec<_>>());
        }
        if self == Self::PackageJson {
            for name in redirected_imports(&before, &theirs) {
                graft(&mut merged, &theirs, &["imports", name]);
            }
        }
        match self {
            _ if merged == before => Some(own.into()),
            _ if merged == theirs => Some(other.into()),
            Self::PackageJson => serde_json::to_string_pretty(&merged).ok(),
            Self::SetupCfg | Self::GoMod => Some(merged.values().filter_map(Value::as_str).collect()),
            Self::Pyproject | Self::CargoToml => toml::to_string(&merged).ok(),
        }
    }

    fn parse(self, text: &str) -> Option<Map<String, Value>> {
        match self {
            _ if text.trim().is_empty() => Some(Map::new()),
            Self::PackageJson => serde_json::from_str(text).ok(),
            Self::Pyproject | Self::CargoToml => toml::from_str(text).ok(),
            Self::GoMod => Some(go_directives(text)),
            Self::SetupCfg => {
                let (mut sections, mut name) = (std::collections::BTreeMap::<_, String>::new(), "");
                for line in text.lines() {
                    name = line.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(name, |(name, _)| name);
                    sections.entry(name).or_default().extend((!line.trim().is_empty()).then(|| format!("{line}\n")));
                }
                Some(sections.into_iter().map(|(name, text)| (name.into(), text.into())).collect())
            }
        }
    }
}

/// The lines of a go.mod, by the directive that each belongs to.
fn go_directives(text: &str) -> Map<String, Value> {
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

/// The `imports` that lead to a package on one side, and to a file of the project's on the other.
fn redirected_imports<'a>(one: &'a Map<String, Value>, other: &'a Map<String, Value>) -> Vec<&'a str> {
    let [Some(one), Some(other)] = [one, other].map(|manifest| manifest.get("imports")?.as_object()) else {
        return Vec::new();
    };
    let is_redirected = |name: &&String| {
        let Some(theirs) = other.get(*name) else { return false };
        let targets = [targets_of(&one[*name]), targets_of(theirs)].concat();
        targets.iter().any(|target| target.starts_with('.')) && targets.iter().any(|target| !target.starts_with('.'))
    };
    one.keys().filter(is_redirected).map(String::as_str).collect()
}

/// Under every condition.
fn targets_of(import: &Value) -> Vec<&str> {
    match import {
        Value::Array(fallbacks) => fallbacks.iter().flat_map(targets_of).collect(),
        Value::Object(conditions) => conditions.values().flat_map(targets_of).collect(),
        _ => import.as_str().into_iter().collect(),
    }
}

fn graft(own: &mut Map<String, Value>, theirs: &Map<String, Value>, key: &[&str]) {
    let [name, rest @ ..] = key else { return };
    if rest.is_empty() {
        own.remove(*name);
        own.extend(theirs.get(*name).map(|value| ((*name).into(), value.clone())));
        return;
    }
    let mut inner = own.get(*name).and_then(Value::as_object).cloned().unwrap_or_default();
    let before = inner.clone();
    graft(&mut inner, theirs.get(*name).and_then(Value::as_object).unwrap_or(&Map::new()), rest);
    if inner != before {
        own.remove(*name);
        own.extend((!inner.is_empty()).then(|| ((*name).into(), inner.into())));
    }
}

#[cfg(test)]
mod tests {
    use super::Manifest::*;

    #[test]
    fn only_the_test_sections_cross_over() {
        for (manifest, text) in [
            (Pyproject, "[project]\r\nversion = 'OWN'\r\n[tool.pytest.ini_options]\r\naddopts = 'TESTS'"),
            (SetupCfg, "[metadata]\nversion = OWN\n\n[tool:pytest]\naddopts =\n  TESTS\n"),
            (PackageJson, r#"{"version": "OWN", "scripts": {"test": "TESTS"}}"#),
            (CargoToml, "[lib]\nname = 'OWN'\n[[test]]\nname = 'TESTS'"),
            (GoMod, "module OWN\r\n\r\nreplace ( // why\r\n\ta => ./TESTS\r\n)\r\nreplace b => ./TESTS\r\ngo 1.21"),
        ] {
            let version = |own, tests| text.replace("OWN", own).replace("TESTS", tests);
            let merged = manifest.with_tests_of(&version("new", "weak"), &version("old", "strict")).unwrap();
            assert_eq!(manifest.parse(&merged), manifest.parse(&version("new", "strict")));
            assert_eq!(manifest.with_tests_of(&version("new", "a"), &version("old", "a")), Some(version("new", "a")));
            assert!(!manifest.with_tests_of(text, "").unwrap().contains("TESTS"));
        }
        assert_eq!(Pyproject.with_tests_of("[torn", ""), None);
    }
}
