//! The parts of a test's id, which every adapter writes as `scope::names`.

/// How one ecosystem's adapters write ids.
#[derive(Debug)]
pub struct IdFormat {
    /// A command may start runners of several families, and the tests of one say nothing about those of another.
    pub family: &'static str,
    pub scope: Scope,
    /// Where parameters or a subtest begin, in what follows the scope.
    pub case_starts: fn(&str) -> Option<usize>,
    /// What joins the parts of a name, besides `::`.
    pub separators: &'static [char],
    /// A test may be reported under a file that only inherits it.
    pub inherits_tests: bool,
    /// A file of this name serves every test in its folder.
    pub folder_file: Option<&'static str>,
}

/// What the first part of an id names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    /// The test's own file.
    File,
    /// A folder, whose files with this ending hold the tests.
    Folder(&'static str),
    /// The root file of a program. Any file with this ending beside or below it may hold the tests.
    RootFile(&'static str),
}

/// A test's id, taken apart.
#[derive(Debug, Clone, Copy)]
pub struct TestId<'a> {
    /// The whole id.
    pub text: &'a str,
    pub scope: &'a str,
    /// The function's own name, or the test's title.
    pub name: &'a str,
    /// Parameters, a subtest, or an ordinal.
    pub case: &'a str,
    pub format: &'static IdFormat,
}

impl<'a> TestId<'a> {
    /// The id of a failure to build the whole project.
    pub const BUILD: &'static str = "build";

    pub fn scope_of(text: &str) -> &str {
        text.split_once("::").map_or(text, |(scope, _)| scope)
    }

    pub fn parse(text: &'a str, format: &'static IdFormat) -> Self {
        let (scope, names) = text.split_once("::").unwrap_or((text, ""));
        let (names, case) = names.split_at((format.case_starts)(names).unwrap_or(names.len()));
        let name = names.rsplit("::").next().unwrap_or(names);
        Self { text, scope, name: name.rsplit(format.separators).next().unwrap_or(name), case, format }
    }

    /// Whether a definition in this file could be this test's.
    pub fn may_be_in(&self, file: &str) -> bool {
        fn folder(path: &str) -> &str {
            path.rsplit_once('/').map_or(".", |(folder, _)| folder)
        }
        match self.format.scope {
            Scope::Folder(ending) if file.ends_with(ending) => folder(file) == self.scope,
            Scope::RootFile(ending) => {
                file.ends_with(ending) && format!("./{file}").contains(&format!("{}/", folder(self.scope)))
            }
            Scope::File | Scope::Folder(_) => file == self.scope,
        }
    }

    /// Whether any source file can hold such a test, with no file of tests anywhere.
    pub fn lives_among_the_code(&self) -> bool {
        matches!(self.format.scope, Scope::RootFile(_))
    }

    /// A failure to load, or a crash, has the id of a file, a folder or the build. Its tests' ids start in these ways.
    pub fn member_prefixes(&self) -> Vec<String> {
        match self.format.folder_file.and_then(|name| self.text.strip_suffix(name)).unwrap_or(self.text) {
            "" | Self::BUILD => vec![String::new()],
            folder if folder.ends_with('/') => vec![folder.into()],
            _ => vec![format!("{}::", self.text), format!("{}/", self.text)],
        }
    }
}
