//! Which files of data a test reads, going by the names in its code.

use std::collections::HashSet;

use super::{checks::Test, test_code::TestCode};
use crate::{
    ecosystems::{
        Manifest,
        conventions::{DOCUMENT, SOURCE},
        files::{file_name, folder_of, stem},
    },
    model::tree::RelPath,
    syntax::Kind,
};

pub fn is_test_data(code: &TestCode, path: &RelPath) -> bool {
    let name = path.text();
    let is_in_a_data_folder = name.split('/').any(|folder| matches!(folder, "testdata" | "fixtures"));
    (is_in_a_data_folder || !SOURCE.is_match(&name))
        && !DOCUMENT.is_match(file_name(&name))
        && Manifest::named(file_name(&name)).is_none()
        && code.is_instrument(path)
}

/// The parts of the texts in one test that could be paths.
pub struct Names {
    parts: HashSet<String>,
    own_folder: String,
}

impl Names {
    pub fn in_test(test: &Test) -> Self {
        let texts = test.checks.iter().take(200).flat_map(|check| check.terms()).filter(|term| term.kind == Kind::Text);
        let parts = texts
            .filter(|text| text.text.len() < 200)
            .flat_map(|text| text.text.split('/'))
            .map(String::from)
            .collect();
        Self { parts, own_folder: folder_of(&test.id.file).into() }
    }

    pub fn has_the_name_of(&self, path: &RelPath) -> bool {
        let path = path.text();
        self.parts.contains(file_name(&path)) || (self.parts.contains(stem(&path)) && self.has_a_folder_of(&path))
    }

    /// By its own name, or by its folder's where the test names no one file.
    pub fn lead_to(&self, path: &RelPath) -> bool {
        let is_a_file = |part: &String| {
            part.rsplit_once('.').is_some_and(|(stem, ending)| {
                !stem.is_empty() && !stem.contains('*') && path.text().ends_with(ending) && !ending.is_empty()
            })
        };
        self.has_the_name_of(path) || (self.has_a_folder_of(&path.text()) && !self.parts.iter().any(is_a_file))
    }

    fn has_a_folder_of(&self, path: &str) -> bool {
        let below = folder_of(path).strip_prefix(&self.own_folder).unwrap_or(folder_of(path));
        below.split('/').any(|folder| !folder.is_empty() && self.parts.contains(folder))
    }
}
