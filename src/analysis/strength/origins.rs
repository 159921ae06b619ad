//! Where the code that a test checks comes from. The same assertion about another module's function is another test.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    analysis::{checks::Test, test_code::TestCode},
    ecosystems::{self, files::folder_of},
    model::{analysis::TestRef, tree::RelPath},
    syntax::{Kind, Term},
};

/// A module, and the names that a file takes from it. With no names, it takes all.
type Import = (String, Vec<String>);

/// The imports of each file, on each side.
pub struct Origins<'a> {
    code: &'a TestCode<'a>,
    imports: HashMap<(usize, String), Vec<Import>>,
}

impl<'a> Origins<'a> {
    pub fn new(code: &'a TestCode<'a>) -> Self {
        Self { code, imports: HashMap::new() }
    }

    /// Whether the files of the tests that succeed one of the base's import each module that it used.
    pub fn are_kept(&mut self, test: &Test, successors: &BTreeSet<&TestRef>) -> bool {
        let mut modules = HashSet::new();
        for successor in successors {
            modules.extend(self.imports(TestCode::CANDIDATE, &successor.file).iter().map(|(module, _)| module.clone()));
        }
        let words: HashSet<_> = test.definition.all().map(Term::name).collect();
        let is_used = |names: &[String]| names.is_empty() || names.iter().any(|name| words.contains(name.as_str()));
        self.imports(TestCode::BASE, &test.id.file)
            .iter()
            .all(|(module, names)| modules.contains(module) || !is_used(names))
    }

    fn imports(&mut self, side: usize, file: &str) -> &[Import] {
        self.imports.entry((side, file.into())).or_insert_with(|| {
            if ecosystems::of_file(file).is_some_and(|own| own.keeps_tests_beside_the_code()) {
                return vec![(folder_of(file).into(), Vec::new())];
            }
            let outline = RelPath::stored(file.as_bytes()).ok().and_then(|path| self.code.outline(side, &path).ok()?);
            let imports =
                outline.iter().flat_map(Term::all).filter(|term| term.kind == Kind::Import && !term.text.is_empty());
            imports
                .map(|import| {
                    (resolved(&import.text, file), import.parts.iter().map(|name| name.text.clone()).collect())
                })
                .collect()
        })
    }
}

/// The same for one module, from whichever file it is named.
fn resolved(module: &str, file: &str) -> String {
    if module == "super" {
        return file.into();
    }
    let path =
        module.starts_with('.').then(|| RelPath::typed(&format!("./{}/{module}", folder_of(file))).ok()).flatten();
    let path = path.map_or(module.trim_start_matches("node:").into(), |path| path.to_string());
    path.trim_end_matches(".js").trim_end_matches("index").trim_end_matches('/').into()
}
