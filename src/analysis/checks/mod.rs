//! What each test checks, once its variables, helpers, fixtures and parameters are filled in.
//!
//! The tests' terms are interpreted, with the subject's code left as calls. Nothing is executed.

mod calls;
mod interpreter;
mod values;

use std::{
    cell::Cell,
    collections::{BTreeSet, HashMap, HashSet},
};

use interpreter::Interpreter;

use crate::{
    ecosystems::files::stem,
    model::analysis::TestRef,
    syntax::{Kind, Place, Term},
};

/// For all the files of one side. Past it, loops and helpers stay as they are written.
const MAX_STEPS: usize = 3_000_000;

/// The guard of an assertion in a promise that nothing waits for.
pub const UNAWAITED: &str = "unawaited";
/// The guard of an assertion whose failure is caught.
pub const SWALLOWED: &str = "swallowed";
/// The operator of a claim that a call does not fail, which is all that a test with no assertion makes.
pub const RUNS: &str = "runs";

/// One assertion, for one set of parameters.
#[derive(Debug, Clone)]
pub struct Check {
    /// What must be true.
    pub claim: Term,
    /// The conditions under which it is reached, and counts.
    pub guards: Vec<Term>,
    /// The earlier calls that may have changed what it looks at.
    pub effects: Vec<Term>,
    /// The names of what has been replaced by a fake.
    pub mocks: Vec<String>,
    /// The line in the test itself first, and the assertion's own line last.
    pub places: Vec<Place>,
}

impl Check {
    /// Every term that it depends on.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        [&self.claim].into_iter().chain(&self.effects).flat_map(Term::all)
    }
}

/// One test, with the checks of all its cases.
#[derive(Debug)]
pub struct Test {
    pub id: TestRef,
    /// As it is written.
    pub definition: Term,
    pub checks: Vec<Check>,
    /// The statements that it goes through.
    pub places: BTreeSet<Place>,
}

/// What the tests of one side can use from each other's files.
#[derive(Default)]
struct Library {
    /// Each file's own names.
    files: Vec<(String, HashMap<Term, Term>)>,
    /// Set-up that serves every test below a folder.
    set_ups: Vec<(String, Term)>,
    imported: HashSet<String>,
    /// For each file and name, the modules that the file imports the name from.
    origins: HashMap<(String, String), Vec<String>>,
    /// The files that serve every test below their folder, which need no import.
    serving: HashSet<String>,
    steps: Cell<usize>,
}

/// A file of test code.
pub struct TestFile {
    pub outline: Term,
    /// False for a file that is read only for its helpers.
    pub is_run: bool,
    pub serves_its_folder: bool,
}

pub fn read(files: &[TestFile]) -> Vec<Test> {
    let mut library = Library::default();
    for file in files {
        let path = file.outline.place.file.to_string();
        for import in file.outline.all().filter(|term| term.kind == Kind::Import) {
            for name in &import.parts {
                library.imported.insert(name.text.clone());
                library.origins.entry((path.clone(), name.text.clone())).or_default().push(import.text.clone());
            }
        }
        if file.serves_its_folder {
            library.serving.insert(path);
        }
    }
    for file in files {
        let (path, names) = (&*file.outline.place.file, Interpreter::new(&library, &file.outline).into_names());
        library.files.push((path.into(), names));
        if file.serves_its_folder {
            let folder = &path[..path.rfind('/').map_or(0, |end| end + 1)];
            let set_ups = file.outline.parts.iter().filter(|term| term.kind == Kind::SetUp);
            library.set_ups.extend(set_ups.map(|set_up| (folder.into(), set_up.clone())));
        }
    }
    files
        .iter()
        .filter(|file| file.is_run)
        .flat_map(|file| Interpreter::new(&library, &file.outline).into_tests())
        .collect()
}

impl Library {
    /// The definition that is nearest to the file that uses the name.
    fn find(&self, name: &Term, is_imported: bool) -> Option<&Term> {
        let user = &*name.place.file;
        let shared = |file: &str| file.bytes().zip(user.bytes()).take_while(|(one, other)| one == other).count();
        let is_beside = |file: &str| {
            file.rsplit_once('/').map(|(folder, _)| folder) == user.rsplit_once('/').map(|(folder, _)| folder)
        };
        let definitions = self.files.iter().filter_map(|(file, names)| Some((file, names.get(name)?)));
        let visible = definitions.filter(|(file, value)| is_imported || is_beside(file) || value.kind == Kind::Fixture);
        // Such a file may keep a copy of what a test imports from the subject, under the same name.
        let is_a_namesake = |file: &str| {
            self.serving.contains(file) && self.is_imported_only_from(name, |module| !module.ends_with(stem(file)))
        };
        let meant = visible.filter(|(file, value)| value.kind == Kind::Fixture || !is_a_namesake(file));
        meant.max_by_key(|(file, _)| shared(file)).map(|(_, value)| value)
    }

    /// Whether the file that uses the name imports it, and from no other modules than these.
    fn is_imported_only_from(&self, name: &Term, is_one: impl Fn(&str) -> bool) -> bool {
        let modules = self.origins.get(&(name.place.file.to_string(), name.text.clone()));
        modules.is_some_and(|modules| modules.iter().all(|module| is_one(module)))
    }

    fn spend(&self, steps: usize) {
        self.steps.update(|so_far| so_far + steps);
    }

    fn is_spent(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }
}
