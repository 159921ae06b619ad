//! Which changed files are the code under test, and which are the instrument that measures it.
//!
//! Wherever the base has the file, the base decides: a candidate cannot move a file across the line by editing it.

use std::{
    collections::{BTreeMap, HashSet},
    io,
};

use super::{
    Question,
    scripts::{self, Route},
};
use crate::{
    ecosystems::{
        self, Change, Ecosystem, Helper, Instrument, Manifest,
        conventions::*,
        files::{Files, Mention, Mentions, file_name, stem},
    },
    model::tree::{Entry, RelPath},
};

/// The side of the line that a changed file is on.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Instrument,
    /// All of it, because the policy says so.
    Subject,
    /// Subject, apart from any tests inside it.
    Code {
        is_collected: bool,
    },
    Manifest(&'static Manifest),
}

/// What decides the side of any path, changed or not.
pub struct Layout<'a> {
    question: &'a Question<'a>,
    base: &'a Files<'a>,
    candidate: &'a Files<'a>,
    route: Route,
    instrument: Instrument,
    /// Folders that have a test somewhere inside them.
    holding_tests: HashSet<String>,
    namesakes: HashSet<String>,
}

pub fn split(layout: &Layout, change: &Change) -> io::Result<BTreeMap<RelPath, Part>> {
    let (mut parts, mut data, mut helpers) = (BTreeMap::new(), Vec::new(), Vec::new());
    for &path in &change.paths {
        let mut part = layout.by_convention(path);
        if matches!(part, Part::Code { .. }) {
            if !layout.is_data(path) {
                match layout.helper(path)? {
                    Helper::No => {}
                    Helper::Yes => part = Part::Instrument,
                    Helper::UnlessImported { word, is_likely } => helpers.push((path, word, is_likely)),
                }
            } else if layout.may_be_test_data(path)? {
                data.push(path);
            }
        }
        parts.insert(path.clone(), part);
    }
    parts.extend(layout.serving_only_tests(&data, &helpers)?.into_iter().map(|path| (path.clone(), Part::Instrument)));
    Ok(parts)
}

impl<'a> Layout<'a> {
    pub fn read(question: &'a Question, change: &Change<'a>) -> io::Result<Self> {
        let Change { base, candidate, .. } = *change;
        let mut instrument = Instrument::default();
        for ecosystem in ecosystems::all() {
            ecosystem.find_instrument(change, &mut instrument)?;
        }
        let (mut holding_tests, mut namesakes) = (HashSet::new(), HashSet::new());
        for name in base.tree.iter().map(|(path, _)| path.text()).filter(|name| is_named_as_a_test(name)) {
            namesakes.insert(namesake(&name).into());
            if !ecosystems::of_file(&name).is_some_and(Ecosystem::keeps_tests_beside_the_code) {
                holding_tests.extend(name.match_indices('/').map(|(end, _)| name[..end].into()));
            }
        }
        let mut route = scripts::route(question.command, question.directory, base, candidate)?;
        for command in question.setup {
            route.instrument.extend(scripts::run_by(command, question.directory, base, candidate)?);
        }
        Ok(Self { question, base, candidate, route, instrument, holding_tests, namesakes })
    }

    pub fn by_convention(&self, path: &RelPath) -> Part {
        let (name, rules) = (path.to_string(), self.question.rules);
        if rules.instrument.iter().any(|pattern| pattern.matches(&name)) {
            Part::Instrument
        } else if rules.subject.iter().any(|pattern| pattern.matches(&name)) {
            Part::Subject
        } else if self.is_in_a_test_root(&name) || self.instrument.stand_ins.contains(path) {
            Part::Instrument
        } else if let Some(manifest) = Manifest::named(file_name(&name)) {
            Part::Manifest(manifest)
        } else if is_named_as_a_test(&name)
            || is_configuration(&name, self.base)
            || self.instrument.test_files.iter().any(|pattern| pattern.matches(file_name(&name)))
            || self.route.instrument.contains(path)
            || self.instrument.loaded.contains(path)
        {
            Part::Instrument
        } else {
            Part::Code { is_collected: self.instrument.collects_every_file || self.route.collected.contains(path) }
        }
    }

    fn is_in_a_test_root(&self, path: &str) -> bool {
        path.match_indices('/').map(|(end, _)| &path[..end]).any(|folder| {
            let (name, is_at_the_top) = (file_name(folder), !folder.contains('/'));
            // A library may ship a `test` package for its users, with no test in it.
            let is_shipped = || {
                name == "test"
                    && !is_at_the_top
                    && ecosystems::all().any(|ecosystem| ecosystem.is_a_package(folder, self.base))
                    && !self.holding_tests.contains(folder)
            };
            (TEST_FOLDER.is_match(name) && !is_shipped())
                || (MAYBE_TEST_FOLDER.is_match(name) && is_at_the_top && self.holding_tests.contains(folder))
        })
    }

    fn is_data(&self, path: &RelPath) -> bool {
        let entry = || self.base.entry(path).or_else(|| self.candidate.entry(path));
        !SOURCE.is_match(&path.text()) && !matches!(entry(), Some(Entry::File { executable: true, .. }))
    }

    fn may_be_test_data(&self, path: &RelPath) -> io::Result<bool> {
        let name = path.text();
        let declares_packages = |ecosystem: &dyn Ecosystem| ecosystem.is_a_lock_file(file_name(&name));
        Ok(!ecosystems::all().any(declares_packages)
            && (!DOCUMENT.is_match(file_name(&name))
                || name.ends_with(".md")
                || HAS_DOCTESTS.is_match(&self.base.text(path)?)))
    }

    fn helper(&self, path: &RelPath) -> io::Result<Helper> {
        let name = path.text();
        if self.base.entry(path).is_none() || self.namesakes.contains(stem(&name)) {
            return Ok(Helper::No);
        }
        match ecosystems::of_file(&name) {
            Some(ecosystem) => ecosystem.helper(&name, &self.base.text(path)?, self.base),
            None => Ok(helper_by_name(&name)),
        }
    }

    /// Data that only the tests name, and helpers that tests import and no subject code does.
    fn serving_only_tests<'p>(
        &self,
        data: &[&'p RelPath],
        helpers: &[(&'p RelPath, String, bool)],
    ) -> io::Result<Vec<&'p RelPath>> {
        let mut words: HashSet<_> = helpers.iter().map(|(_, word, _)| word.clone()).collect();
        for name in data.iter().map(|path| path.text()) {
            words.extend(name.split('/').map(Into::into).chain([glob_for(&name)]));
        }
        let role = |path: &RelPath| (!self.is_data(path)).then(|| self.by_convention(path) == Part::Instrument);
        let [by_code, by_tests] = self.base.mentions(&words, role)?;
        // Only new code can name a new file.
        let has_new = data.iter().any(|path| self.base.entry(path).is_none());
        let [by_new_code, _] = self.candidate.mentions(&words, |path| role(path).filter(|_| has_new))?;

        let (mut found, mut only_data) = (Vec::new(), BTreeMap::new());
        for (path, word, is_likely) in helpers {
            let imports =
                |mentions: &Mentions| mentions.get(word).is_some_and(|mention| mention.is_imported_outside(path));
            if !imports(&by_code) && (imports(&by_tests) || *is_likely) {
                found.push(*path);
            }
        }
        for &path in data {
            let folders = path
                .folders()
                .filter(|folder| *only_data.entry(*folder).or_insert_with(|| self.holds_only_data(folder)));
            let folders: Vec<_> =
                folders.map(|folder| file_name(&String::from_utf8_lossy(folder)).to_owned()).collect();
            let by_code = if self.base.entry(path).is_some() { &by_code } else { &by_new_code };
            if self.is_test_data(path, &folders, by_code, &by_tests)? {
                found.push(path);
            }
        }
        Ok(found)
    }

    fn holds_only_data(&self, folder: &[u8]) -> bool {
        RelPath::stored(folder).is_ok_and(|folder| self.base.tree.inside(&folder).all(|(path, _)| self.is_data(path)))
    }

    /// `folders` has the names of the folders above it that hold nothing but data.
    fn is_test_data(
        &self,
        path: &RelPath,
        folders: &[String],
        by_code: &Mentions,
        by_tests: &Mentions,
    ) -> io::Result<bool> {
        let (name, text) = (path.text(), self.base.text(path)?);
        let names_it = |mentions: &Mentions| {
            [file_name(&name), &glob_for(&name)]
                .iter()
                .any(|word| mentions.get(*word).is_some_and(|mention| mention.is_quoted))
                || folders.iter().any(|folder| mentions.get(folder).is_some_and(|mention| mention.is_in_a_path))
        };
        let is_for_tests = if DOCUMENT.is_match(file_name(&name)) {
            names_it(by_tests)
                && text.contains("```")
                && by_tests.get(file_name(&name)).is_some_and(Mention::is_compiled_as_tests)
        } else {
            names_it(by_tests) || folders.iter().any(|folder| FIXTURE_FOLDER.is_match(folder))
        };
        Ok(HAS_DOCTESTS.is_match(&text) || (is_for_tests && !names_it(by_code)))
    }
}

fn glob_for(path: &str) -> String {
    format!("*.{}", path.rsplit('.').next().unwrap_or_default())
}
