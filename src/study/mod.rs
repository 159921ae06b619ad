//! What the two trees show before anything runs, and the trees that the other runs need. Nothing here is executed.

mod compose;
mod conventions;
mod dependencies;
mod files;
mod imports;
mod manifests;
mod mutants;
mod reading;
mod scripts;
mod settings;
mod split;
mod stand_ins;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use files::Files;
pub use mutants::Mutant;
pub use reading::Tripwire;
use split::Part;

use crate::{
    policy::SplitRules,
    runners::TestId,
    snapshot::{RelPath, Spool, Tree},
    syntax::Definition,
};

pub struct Question<'a> {
    pub candidate: &'a Tree,
    pub base: Option<&'a Tree>,
    pub hidden: Option<&'a Tree>,
    pub spool: &'a Spool,
    pub command: &'a str,
    pub directory: &'a RelPath,
    pub rules: &'a SplitRules,
    pub mutant_budget: usize,
}

/// The facts that the judge needs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Study {
    /// None unless there is a base that differs.
    pub comparison: Option<Comparison>,
    /// Never stored.
    #[serde(skip)]
    pub held_out: Option<HeldOut>,
    /// Going by the command's own words.
    pub names_a_runner: bool,
    pub calls_git: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub split: Split,
    pub guarded: Likeness,
    pub red: Likeness,
    /// The tests that the changed files define, at base and in the candidate.
    pub before: Definitions,
    pub after: Definitions,
    pub base_has_tests: bool,
    /// The base's tests that the change removes or rewrites, as `file::name`. A file stands for tests that cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub altered_tests: Vec<String>,
    /// The subject's new top-level Python modules, by their files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub new_modules: Vec<String>,
    pub tripwires: Vec<Tripwire>,
    /// Changed code in a language that has no tripwires.
    pub unexamined: Vec<String>,
    /// Modules that the change starts to import, and that no manifest declares.
    pub undeclared: BTreeSet<String>,
    pub mutants: Vec<Mutant>,
    /// How many breaks there were to choose from.
    pub possible_mutants: usize,
}

/// The changed paths.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Split {
    pub subject: Vec<String>,
    pub instrument: Vec<String>,
    /// Manifests and source files in which both changed.
    pub both: Vec<String>,
}

/// A tree that equals one of the two sides needs no run of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Candidate,
    Base,
    #[default]
    Neither,
}

#[derive(Debug, Clone, Default)]
pub struct HeldOut {
    /// The files that hold tests.
    pub files: Vec<String>,
    pub tests: Definitions,
}

/// By name, each with its file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Definitions(BTreeMap<String, Vec<(String, Definition)>>);

impl Definitions {
    pub fn add(&mut self, file: &str, definitions: impl IntoIterator<Item = Definition>) {
        definitions.into_iter().for_each(|each| {
            // A title that is computed is filed apart, and found by how it starts and ends.
            let key = if each.name.contains("${") { format!("${{{file}") } else { each.name.clone() };
            self.0.entry(key).or_default().push((file.into(), each));
        });
    }

    pub fn of<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a (String, Definition)> {
        let id = TestId::parse(id);
        let computed = self.0.get(&format!("${{{}", id.scope)).into_iter().flatten().filter(move |(_, test)| {
            let (start, end) = (test.name.split("${").next(), test.name.rsplit('}').next());
            start.zip(end).is_some_and(|(start, end)| id.name.starts_with(start) && id.name.ends_with(end))
        });
        let named = self.0.get(id.name).into_iter().flatten().filter(move |(file, _)| id.may_be_in(file));
        let is_literal = named.clone().next().is_some();
        named.chain(computed.filter(move |_| !is_literal))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, Definition)> {
        self.0.values().flatten()
    }
}

#[derive(Default)]
pub struct Trees {
    pub guarded: Tree,
    pub red: Tree,
    pub hidden: Tree,
}

pub fn study(question: &Question) -> io::Result<(Study, Trees)> {
    let candidate = Files::new(question.candidate, question.spool);
    let (mut study, mut trees) = (Study::default(), Trees::default());
    study.names_a_runner = conventions::NAMES_A_RUNNER.is_match(question.command);
    study.calls_git = scripts::calls_git(question.command, &candidate)?;
    if let Some(base) = question.base.filter(|base| *base != question.candidate) {
        study.comparison = Some(compare(question, &Files::new(base, question.spool), &candidate, &mut trees)?);
    }
    if let Some(hidden) = question.hidden {
        let below = if study.comparison.is_some() { &trees.guarded } else { question.candidate };
        trees.hidden = below.overlaid_with(hidden);
        study.held_out = Some(reading::held_out(&Files::new(hidden, question.spool))?);
    }
    Ok((study, trees))
}

fn compare(question: &Question, base: &Files, candidate: &Files, trees: &mut Trees) -> io::Result<Comparison> {
    let parts = split::split(question, base, candidate)?;
    let mut comparison = Comparison {
        base_has_tests: base.tree.iter().any(|(path, _)| conventions::is_named_as_a_test(&path.text())),
        ..Comparison::default()
    };
    let mut composer = compose::Composer::new(base, candidate);
    let mut reader = reading::Reader::default();
    let mut breaks = mutants::Breaks::default();
    for (path, part) in &parts {
        let sources = [base.source(path)?, candidate.source(path)?];
        reader.read(path, *part, &sources, base, candidate);
        if question.mutant_budget > 0 && *part != Part::Instrument {
            breaks.add(path, &sources);
        }
        composer.add(path, *part, &sources)?;
    }
    (comparison.split, trees.guarded, trees.red) = composer.finish()?;
    let search = stand_ins::Search { base, candidate, directory: question.directory };
    comparison.new_modules =
        search.new_python_modules(&[&comparison.split.subject[..], &comparison.split.both].concat());
    [comparison.guarded, comparison.red] = [&trees.guarded, &trees.red].map(|tree| match tree {
        _ if tree == candidate.tree => Likeness::Candidate,
        _ if tree == base.tree => Likeness::Base,
        _ => Likeness::Neither,
    });
    (comparison.possible_mutants, comparison.mutants) = breaks.choose(question.mutant_budget);
    reader.finish(candidate, &mut comparison)?;
    Ok(comparison)
}
