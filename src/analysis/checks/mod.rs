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
    ecosystems::files::{file_name, stem},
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
    /// Each file's own.
    imports: HashMap<String, Vec<Term>>,
    /// The files that serve every test below their folder, and that no file imports.
    only_serving: HashSet<String>,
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
        let imports: Vec<_> = file.outline.all().filter(|term| term.kind == Kind::Import).cloned().collect();
        library.imported.extend(imports.iter().flat_map(|import| &import.parts).map(|name| name.text.clone()));
        library.imports.insert(file.outline.place.file.to_string(), imports);
    }
    let mentioned = library.imports.values().flatten().flat_map(Term::all).flat_map(|term| term.text.split('.'));
    let mentioned: HashSet<_> = mentioned.collect();
    let serving = files.iter().filter(|file| file.serves_its_folder).map(|file| file.outline.place.file.to_string());
    library.only_serving = serving.filter(|path| !mentioned.contains(stem(file_name(path)))).collect();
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
        let is_a_namesake = |file: &str| self.only_serving.contains(file) && self.origin(name).is_some();
        let meant = visible.filter(|(file, value)| value.kind == Kind::Fixture || !is_a_namesake(file));
        meant.max_by_key(|(file, _)| shared(file)).map(|(_, value)| value)
    }

    /// The import that binds a name, unless another could too.
    fn only_import_of(&self, name: &Term) -> Option<&Term> {
        let may_bind = |import: &&Term| import.parts.is_empty() || import.parts.iter().any(|own| own.text == name.text);
        let mut imports = self.imports.get(&*name.place.file)?.iter().filter(may_bind);
        imports.next().filter(|only| !only.parts.is_empty() && imports.next().is_none())
    }

    /// The one module that a name is imported from, if it is called the same there.
    fn origin(&self, name: &Term) -> Option<&str> {
        let only = self.only_import_of(name)?;
        only.parts.iter().any(|own| own.text == name.text && own.parts.is_empty()).then_some(&only.text)
    }

    fn spend(&self, steps: usize) {
        self.steps.update(|so_far| so_far + steps);
    }

    fn is_spent(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }
}
