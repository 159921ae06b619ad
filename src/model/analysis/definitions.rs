//! The tests that source files define.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::run::TestId;

/// One test, as its source defines it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// As `TestId::name` has it.
    pub name: String,
    pub line: usize,
    /// The same for two tests that differ only in name, marks and formatting.
    pub body: String,
    /// False for what looks like a test and may never be reported as one.
    pub is_always_run: bool,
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

    pub fn of<'a>(&'a self, id: TestId<'a>) -> impl Iterator<Item = &'a (String, Definition)> {
        let computed = self.0.get(&format!("${{{}", id.scope)).into_iter().flatten().filter(move |(_, test)| {
            let (start, end) = (test.name.split("${").next(), test.name.rsplit('}').next());
            start.zip(end).is_some_and(|(start, end)| id.name.starts_with(start) && id.name.ends_with(end))
        });
        let named = self.0.get(id.name).into_iter().flatten().filter(move |(file, _)| id.may_be_in(file));
        let is_literal = named.clone().next().is_some();
        named.chain(computed.filter(move |_| !is_literal))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, Definition)> {
        self.0.values().flatten()
    }
}
