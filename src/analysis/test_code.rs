//! Which files of test code are read, and how their lines are quoted.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io,
    rc::Rc,
};

use aho_corasick::AhoCorasick;

use super::{
    checks::{self, Test, TestFile},
    renames::Renames,
    split::{Layout, Part},
};
use crate::{
    ecosystems::{
        self, Registry,
        conventions::is_named_as_a_test,
        files::{Files, file_name, folder_of},
    },
    model::{
        report::{Quote, Side},
        run::Conventions,
        tree::RelPath,
    },
    secrets::mask_text,
    syntax::{Place, Region, Source, Term},
    text::first_characters,
};

/// Of the files that a change does not touch, for each purpose.
const MAX_UNCHANGED_BYTES: usize = 1 << 20;
const MAX_QUOTED_CHARACTERS: usize = 200;

type FileOfASide = (usize, Rc<str>);

/// The test code of one change. Each file is outlined once.
pub struct TestCode<'a> {
    /// The base, then the candidate.
    pub sides: [&'a Files<'a>; 2],
    pub layout: &'a Layout<'a>,
    pub parts: &'a BTreeMap<RelPath, Part>,
    pub renames: &'a Renames,
    outlines: RefCell<HashMap<(usize, RelPath), Option<Term>>>,
    lines: RefCell<HashMap<FileOfASide, Rc<Lines>>>,
}

/// One file's lines, trimmed.
pub struct Lines {
    in_order: Vec<String>,
    all: HashSet<String>,
}

impl<'a> TestCode<'a> {
    pub const BASE: usize = 0;
    pub const CANDIDATE: usize = 1;

    pub fn new(
        sides: [&'a Files<'a>; 2],
        layout: &'a Layout<'a>,
        parts: &'a BTreeMap<RelPath, Part>,
        renames: &'a Renames,
    ) -> Self {
        Self { sides, layout, parts, renames, outlines: RefCell::default(), lines: RefCell::default() }
    }

    pub fn is_instrument(&self, path: &RelPath) -> bool {
        self.parts.get(path).copied().unwrap_or_else(|| self.layout.by_convention(path)) == Part::Instrument
    }

    /// The changed files whose test code differs.
    pub fn changed(&self) -> io::Result<Vec<&'a RelPath>> {
        let mut changed = Vec::new();
        for path in self.parts.keys().filter(|path| ecosystems::language_of(&path.text()).is_some()) {
            let [before, after] = [self.outline(Self::BASE, path)?, self.outline(Self::CANDIDATE, path)?];
            if before != after {
                changed.push(path);
            }
        }
        Ok(changed)
    }

    /// A file's test code, if it has any. The base's has the change's renames applied.
    pub fn outline(&self, side: usize, path: &RelPath) -> io::Result<Option<Term>> {
        let key = (if self.parts.contains_key(path) { side } else { Self::CANDIDATE }, path.clone());
        if let Some(outline) = self.outlines.borrow().get(&key) {
            return Ok(outline.clone());
        }
        let mut source = self.sides[side].source(path)?;
        if let Some(old) = source.as_ref().filter(|_| key.0 == Self::BASE)
            && let Some(renamed) = self.renames.applied(old, &self.sides[Self::CANDIDATE].text(path)?)
        {
            source = Source::parse(old.language(), renamed);
        }
        let region = if self.is_instrument(path) { Region::All } else { Region::Tests };
        let outline = source.map(|source| source.outline(&path.text(), region)).filter(|own| !own.parts.is_empty());
        self.outlines.borrow_mut().insert(key, outline.clone());
        Ok(outline)
    }

    /// The other files that may hold tests, those with the most of these words first. `is_wanted` gets that number.
    pub fn unchanged(
        &self,
        words: &BTreeSet<String>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> io::Result<Vec<&'a RelPath>> {
        let (candidate, searcher) = (self.sides[Self::CANDIDATE], AhoCorasick::new(words).map_err(io::Error::other)?);
        let mut found = Vec::new();
        let changed: HashSet<_> = self.changed()?.into_iter().collect();
        for (path, _) in candidate.tree.iter().filter(|(path, _)| !changed.contains(path)) {
            let name = path.text();
            let may_hold_tests = || self.is_instrument(path) || Registry.test_id(&name).lives_among_the_code();
            if ecosystems::language_of(&name).is_some() && may_hold_tests() {
                let text = candidate.text(path)?;
                let hits = searcher.find_overlapping_iter(&text).map(|hit| hit.pattern()).collect::<HashSet<_>>().len();
                if is_wanted(hits) && text.to_lowercase().contains("test") | self.is_instrument(path) {
                    found.push((std::cmp::Reverse(hits), text.len(), path));
                }
            }
        }
        Ok(within_the_limit(found))
    }

    /// The tests of these files, with the helpers that they may use.
    pub fn tests(&self, side: usize, paths: &[&RelPath]) -> io::Result<Vec<Test>> {
        let folders: BTreeSet<_> = paths.iter().map(|path| folder_of(&path.text()).to_owned()).collect();
        let mut helpers = Vec::new();
        for (path, entry) in self.sides[side].tree.iter().filter(|(path, _)| !paths.contains(path)) {
            let name = path.text();
            let shares_names = |own: &dyn ecosystems::Ecosystem| {
                own.keeps_tests_beside_the_code() && folders.contains(folder_of(&name))
            };
            if ecosystems::of_file(&name)
                .is_some_and(|own| shares_names(own) || !is_named_as_a_test(&name) || self.parts.contains_key(path))
                && self.is_instrument(path)
            {
                let is_near = folders.iter().any(|folder| folder.starts_with(folder_of(&name)));
                helpers.push(((!self.parts.contains_key(path), !is_near), entry.length() as usize, path));
            }
        }
        let mut files = Vec::new();
        for (path, is_run) in within_the_limit(helpers)
            .into_iter()
            .map(|path| (path, false))
            .chain(paths.iter().map(|path| (*path, true)))
        {
            let name = path.text();
            let serves_its_folder = Registry.test_id(&name).format.folder_file == Some(file_name(&name));
            files.extend(self.outline(side, path)?.map(|outline| TestFile { outline, is_run, serves_its_folder }));
        }
        Ok(without_shadowed(checks::read(&files)))
    }

    fn lines(&self, side: usize, file: &Rc<str>) -> Rc<Lines> {
        let read = || {
            let text = RelPath::stored(file.as_bytes()).ok().and_then(|path| self.sides[side].text(&path).ok());
            let in_order: Vec<_> = text.unwrap_or_default().lines().map(|line| line.trim().to_owned()).collect();
            Rc::new(Lines { all: in_order.iter().cloned().collect(), in_order })
        };
        self.lines.borrow_mut().entry((side, file.clone())).or_insert_with(read).clone()
    }

    /// Whether the other side's version of the file lacks this side's line.
    pub fn differs(&self, side: usize, place: &Place) -> bool {
        let (own, other) = (self.lines(side, &place.file), self.lines(1 - side, &place.file));
        own.in_order.get(place.line - 1).is_some_and(|line| !other.all.contains(line))
    }

    /// What one of the candidate's tests says about itself, in lower case.
    pub fn title_and_comments(&self, test: &Test) -> String {
        let (lines, last) = (
            self.lines(Self::CANDIDATE, &test.definition.place.file),
            test.definition.all().map(|term| term.place.line).max(),
        );
        let own = lines.in_order.iter().take(last.unwrap_or(0)).skip(test.id.line.saturating_sub(3)).take(60);
        let comments =
            own.filter_map(|line| ["# ", "// ", "\"\"\""].iter().find_map(|mark| Some(line.split_once(mark)?.1)));
        [&test.id.class[..], &test.id.name].into_iter().chain(comments).collect::<Vec<_>>().join(" ").to_lowercase()
    }

    pub fn quote(&self, side: Side, place: &Place) -> Quote {
        let lines = self.lines(if side == Side::Old { Self::BASE } else { Self::CANDIDATE }, &place.file);
        let text = mask_text(lines.in_order.get(place.line - 1).map_or("", String::as_str));
        Quote {
            side,
            path: place.file.to_string(),
            line: place.line,
            text: first_characters(&text, MAX_QUOTED_CHARACTERS),
        }
    }
}

/// Leaves out each test that a later one of the same name replaces.
fn without_shadowed(mut tests: Vec<Test>) -> Vec<Test> {
    let key = |test: &Test| (test.id.file.clone(), test.id.class.clone(), test.id.name.clone());
    let last_lines: HashMap<_, _> = tests.iter().map(|test| (key(test), test.id.line)).collect();
    let can_be_replaced = |test: &Test| ecosystems::of_file(&test.id.file).is_some_and(|own| own.replaces_namesakes());
    tests.retain(|test| last_lines[&key(test)] == test.id.line || !can_be_replaced(test));
    tests
}

/// Takes each file's rank, length and path, and gives the paths of the first that fit.
fn within_the_limit<R: Ord>(mut files: Vec<(R, usize, &RelPath)>) -> Vec<&RelPath> {
    files.sort();
    let mut room = MAX_UNCHANGED_BYTES;
    files.retain(|(_, length, _)| room.checked_sub(*length).map(|left| room = left).is_some());
    files.into_iter().map(|(.., path)| path).collect()
}
