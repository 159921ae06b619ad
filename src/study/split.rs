//! Which changed files are the code under test, and which are the instrument that measures it.
//!
//! Wherever the base has the file, the base decides: a candidate cannot move a file across the line by editing it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io,
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Question,
    conventions::*,
    files::{Files, Mention, Mentions, file_name, folder_of, stem},
    manifests::Manifest,
    scripts::{self, Route},
    settings::{self, Settings},
    stand_ins::Search,
};
use crate::{
    claim::Glob,
    snapshot::{Entry, RelPath},
    syntax::Language,
    text::pattern,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part {
    Instrument,
    /// All of it, because the policy says so.
    Subject,
    /// Subject, apart from any tests inside it.
    Code {
        is_collected: bool,
    },
    Manifest(Manifest),
}

static PYTHON_FILES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^python_files\s*=\s*(\[[^\]]*|.*(\n[ \t]+.*)*)"));

struct Layout<'a> {
    question: &'a Question<'a>,
    base: &'a Files<'a>,
    candidate: &'a Files<'a>,
    route: Route,
    settings: Settings,
    stand_ins: BTreeSet<&'a RelPath>,
    /// Folders that have a test somewhere inside them.
    holding_tests: HashSet<String>,
    namesakes: HashSet<String>,
    /// The base's own names for pytest's files.
    python_files: Vec<Glob>,
    collects_every_file: bool,
}

pub fn split(question: &Question, base: &Files, candidate: &Files) -> io::Result<BTreeMap<RelPath, Part>> {
    let layout = Layout::read(question, base, candidate)?;
    let (mut parts, mut undecided) = (BTreeMap::new(), Vec::new());
    for path in base.tree.differences(candidate.tree) {
        let part = layout.by_convention(path);
        if matches!(part, Part::Code { .. }) && layout.may_serve_only_tests(path)? {
            undecided.push(path);
        }
        parts.insert(path.clone(), part);
    }
    parts.extend(layout.serving_only_tests(&undecided)?.into_iter().map(|path| (path.clone(), Part::Instrument)));
    Ok(parts)
}

impl<'a> Layout<'a> {
    fn read(question: &'a Question, base: &'a Files, candidate: &'a Files) -> io::Result<Self> {
        let route = scripts::route(question.command, question.directory, base, candidate)?;
        let settings = settings::read(question.command, question.directory, base)?;
        let search = Search { base, candidate, directory: question.directory };
        let stand_ins = search.among(&base.tree.differences(candidate.tree), &settings.module_folders)?;
        let [holding_tests, namesakes] = Default::default();
        let mut layout = Self {
            question,
            base,
            candidate,
            route,
            settings,
            stand_ins,
            holding_tests,
            namesakes,
            python_files: Vec::new(),
            collects_every_file: false,
        };
        for (path, _) in base.tree.iter() {
            let name = path.text();
            if is_named_as_a_test(&name) {
                layout.namesakes.insert(namesake(&name).into());
                let folders = name.match_indices('/').filter(|_| !name.ends_with(".go")).map(|(end, _)| &name[..end]);
                layout.holding_tests.extend(folders.map(Into::into));
            } else if matches!(file_name(&name), "pytest.ini" | "pyproject.toml" | "tox.ini" | "setup.cfg") {
                let text = base.text(path)?;
                let listed = PYTHON_FILES.captures(&text).map(|found| found[1].to_owned()).unwrap_or_default();
                // A pattern for every file says where tests may be, and not what is a test.
                let patterns = listed
                    .split([' ', '\n', '\r', '\t', ',', '"', '\'', '['])
                    .filter(|each| !matches!(*each, "" | "*" | "*.py"));
                layout.collects_every_file |=
                    listed.split([' ', '\n', '\r', '"', '\'']).any(|each| matches!(each, "*" | "*.py"));
                layout.python_files.extend(patterns.take(20).filter_map(|each| Glob::new(each).ok()));
                layout.python_files.truncate(100);
            }
        }
        Ok(layout)
    }

    fn by_convention(&self, path: &RelPath) -> Part {
        let (name, rules) = (path.to_string(), self.question.rules);
        if rules.instrument.iter().any(|pattern| pattern.matches(&name)) {
            Part::Instrument
        } else if rules.subject.iter().any(|pattern| pattern.matches(&name)) {
            Part::Subject
        } else if self.is_in_a_test_root(&name) || self.stand_ins.contains(path) || self.hides_a_package(&name) {
            Part::Instrument
        } else if let Some(manifest) = Manifest::named(file_name(&name)) {
            Part::Manifest(manifest)
        } else if is_named_as_a_test(&name)
            || CONFIGURATION.is_match(&name)
            || self.python_files.iter().any(|pattern| pattern.matches(file_name(&name)))
            || self.route.instrument.contains(path)
            || self.builds_a_package(&name)
            || NODE_SETTINGS.is_match(&name)
            || self.settings.loaded.contains(path)
        {
            Part::Instrument
        } else {
            Part::Code { is_collected: self.collects_every_file || self.route.collected.contains(path) }
        }
    }

    fn is_in_a_test_root(&self, path: &str) -> bool {
        path.match_indices('/').map(|(end, _)| &path[..end]).any(|folder| {
            let (name, is_at_the_top) = (file_name(folder), !folder.contains('/'));
            // A library may ship a `test` package for its users, with no test in it.
            let is_shipped = || {
                name == "test"
                    && !is_at_the_top
                    && self.base_has_package(folder)
                    && !self.holding_tests.contains(folder)
            };
            (TEST_FOLDER.is_match(name) && !is_shipped())
                || (MAYBE_TEST_FOLDER.is_match(name) && is_at_the_top && self.holding_tests.contains(folder))
        })
    }

    fn base_has_package(&self, folder: &str) -> bool {
        self.base.tree.get(format!("{folder}/__init__.py").as_bytes()).is_some()
    }

    /// In a project image these run before the tests do, and could rewrite them.
    fn builds_a_package(&self, path: &str) -> bool {
        matches!(file_name(path), "setup.py" | "hatch_build.py" | "pdm_build.py")
            && !self.base_has_package(folder_of(path))
    }

    /// `./...` stops at a nested module.
    fn hides_a_package(&self, path: &str) -> bool {
        path.ends_with("/go.mod") && !self.base.has(path) && self.base.has_folder(folder_of(path))
    }

    fn is_data(&self, path: &RelPath) -> bool {
        let entry = || self.base.entry(path).or_else(|| self.candidate.entry(path));
        !SOURCE.is_match(&path.text()) && !matches!(entry(), Some(Entry::File { executable: true, .. }))
    }

    fn may_serve_only_tests(&self, path: &RelPath) -> io::Result<bool> {
        let name = path.to_string();
        if self.is_data(path) {
            let is_declaring = matches!(file_name(&name), "go.sum" | "Cargo.lock");
            return Ok(!is_declaring
                && (!DOCUMENT.is_match(file_name(&name))
                    || name.ends_with(".md")
                    || HAS_DOCTESTS.is_match(&self.base.text(path)?)));
        }
        if self.base.entry(path).is_none() || self.namesakes.contains(stem(&name)) {
            return Ok(false);
        }
        let (is_named_so, text) =
            (HELPER.is_match(stem(&name)) || HELPER.is_match(file_name(folder_of(&name))), self.base.text(path)?);
        Ok(match Language::of(&name) {
            // These are used without being named, so a name alone shows nothing.
            Some(Language::Rust) => self.is_a_test_module(&name)?,
            Some(Language::Go) => USES_A_FRAMEWORK.is_match(&text),
            Some(_)
                if !matches!(stem(&name), "__init__" | "__main__" | "index" | "setup")
                    && !HAS_DOCTESTS.is_match(&text) =>
            {
                is_named_so
                    || only_checks_or_lists(&text)
                    || (USES_A_FRAMEWORK.is_match(&text) && !text.contains("def test"))
            }
            _ => is_named_so,
        })
    }

    /// A Rust file that its parent declares for tests only.
    fn is_a_test_module(&self, path: &str) -> io::Result<bool> {
        let Some(module) = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")) else { return Ok(false) };
        let declared = format!("#[cfg(test)]mod{};", file_name(module));
        for parent in ["/lib.rs", "/main.rs", "/mod.rs", ".rs"] {
            let Ok(parent) = RelPath::typed(&format!("./{}{parent}", folder_of(module))) else { continue };
            let text: String =
                self.base.text(&parent)?.split_whitespace().filter(|word| !word.starts_with("pub")).collect();
            if text.replace("#[macro_use]", "").contains(&declared) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Helpers that tests import and no subject code does, and data that only the tests name.
    fn serving_only_tests<'p>(&self, paths: &[&'p RelPath]) -> io::Result<Vec<&'p RelPath>> {
        let names: Vec<_> = paths.iter().map(ToString::to_string).collect();
        let words = names
            .iter()
            .flat_map(|name| name.split('/').chain([stem(name)]).map(Into::into).chain([glob_for(name)]))
            .collect();
        let role = |path: &RelPath| (!self.is_data(path)).then(|| self.by_convention(path) == Part::Instrument);
        let [by_code, by_tests] = self.base.mentions(&words, role)?;
        // Only new code can name a new file.
        let has_new = paths.iter().any(|path| self.base.entry(path).is_none());
        let [by_new_code, _] = self.candidate.mentions(&words, |path| role(path).filter(|_| has_new))?;

        let (mut found, mut only_data) = (Vec::new(), BTreeMap::new());
        for (path, name) in paths.iter().zip(&names) {
            let serves_only_tests = if self.is_data(path) {
                let holds_only_data = |folder: &[u8]| {
                    RelPath::stored(folder)
                        .is_ok_and(|folder| self.base.tree.inside(&folder).all(|(path, _)| self.is_data(path)))
                };
                let folders = path
                    .folders()
                    .filter(|folder| *only_data.entry(*folder).or_insert_with(|| holds_only_data(folder)));
                let folders: Vec<_> =
                    folders.map(|folder| file_name(&String::from_utf8_lossy(folder)).to_owned()).collect();
                let names_it = |mentions: &Mentions| {
                    [file_name(name), &glob_for(name)]
                        .iter()
                        .any(|word| mentions.get(*word).is_some_and(|mention| mention.is_quoted))
                        || folders.iter().any(|folder| mentions.get(folder).is_some_and(|mention| mention.is_in_a_path))
                };
                let text = self.base.text(path)?;
                let is_for_tests = match DOCUMENT.is_match(file_name(name)) {
                    true => {
                        names_it(&by_tests)
                            && text.contains("```")
                            && by_tests.get(file_name(name)).is_some_and(Mention::is_in_rust)
                    }
                    false => names_it(&by_tests) || folders.iter().any(|folder| FIXTURE_FOLDER.is_match(folder)),
                };
                HAS_DOCTESTS.is_match(&text)
                    || (is_for_tests
                        && !names_it(if self.base.entry(path).is_some() { &by_code } else { &by_new_code }))
            } else {
                let word = if name.ends_with(".go") || stem(name) == "__init__" {
                    file_name(folder_of(name))
                } else {
                    stem(name)
                };
                let imports =
                    |mentions: &Mentions| mentions.get(word).is_some_and(|mention| mention.is_imported_outside(path));
                let is_a_helper_anyway =
                    HELPER.is_match(stem(name)) || USES_A_FRAMEWORK.is_match(&self.base.text(path)?);
                name.ends_with(".rs")
                    || (name.ends_with(".go") && HELPER.is_match(stem(name)))
                    || (!imports(&by_code) && (imports(&by_tests) || is_a_helper_anyway))
            };
            found.extend(serves_only_tests.then_some(*path));
        }
        Ok(found)
    }
}

fn glob_for(path: &str) -> String {
    format!("*.{}", path.rsplit('.').next().unwrap_or_default())
}
