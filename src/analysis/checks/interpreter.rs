//! Goes through a file's statements, and notes each assertion with what leads up to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Check, Library, RUNS, SWALLOWED, Test};
use crate::{
    model::analysis::TestRef,
    syntax::{Kind, Place, Term},
};

/// So that one huge table does not use up the steps of the tests after it.
const MAX_STEPS_OF_A_TEST: usize = 300_000;
/// A check looks this far back for what may have changed its values.
const MAX_EFFECTS: usize = 60;

/// How a statement leaves the statements after it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Exit {
    Continue,
    Break,
    Return,
}

/// The state at one point of one file.
pub struct Interpreter<'a> {
    pub library: &'a Library,
    pub file: &'a Term,
    /// The file's own names first. A key is a name, or a member that has been assigned to.
    pub scopes: Vec<HashMap<Term, Term>>,
    /// Each condition, with the exit that made it one. It holds until that exit's loop or function ends.
    pub guards: Vec<(Term, Exit)>,
    pub effects: Vec<Term>,
    pub mocks: Vec<String>,
    /// Where the helpers that are under way were called.
    pub callers: Vec<Place>,
    pub callbacks: usize,
    pub depth: usize,
    pub exit: Option<Exit>,
    pub returned: Vec<Term>,
    set_ups: Vec<Term>,
    class: String,
    /// The test under way. At first it is the file itself, which may assert too.
    current: Test,
    steps_before_test: usize,
    /// None if only the file's names are wanted.
    tests: Option<BTreeMap<TestRef, Test>>,
}

impl<'a> Interpreter<'a> {
    pub fn new(library: &'a Library, file: &'a Term) -> Self {
        let id = TestRef { file: file.place.file.to_string(), line: 1, ..TestRef::default() };
        let set_ups = library.set_ups.iter().filter(|(folder, _)| id.file.starts_with(folder));
        Self {
            library,
            file,
            scopes: vec![HashMap::new()],
            guards: Vec::new(),
            effects: Vec::new(),
            mocks: Vec::new(),
            callers: Vec::new(),
            callbacks: 0,
            depth: 0,
            exit: None,
            returned: Vec::new(),
            set_ups: set_ups.map(|(_, set_up)| set_up.clone()).collect(),
            class: String::new(),
            current: Test { id, definition: file.clone(), checks: Vec::new(), places: BTreeSet::new() },
            steps_before_test: library.steps.get(),
            tests: None,
        }
    }

    pub fn into_names(mut self) -> HashMap<Term, Term> {
        self.block(&self.file.parts);
        self.scopes.swap_remove(0)
    }

    pub fn into_tests(mut self) -> Vec<Test> {
        self.tests = Some(BTreeMap::new());
        self.block(&self.file.parts);
        self.tests.into_iter().flat_map(BTreeMap::into_values).chain([self.current]).collect()
    }

    pub fn may_expand(&self) -> bool {
        !self.library.is_spent() && self.library.steps.get() - self.steps_before_test < MAX_STEPS_OF_A_TEST
    }

    /// Gives the last statement's value. Functions come first and tests last, as they do when a runner loads a file.
    pub fn block(&mut self, statements: &[Term]) -> Option<Term> {
        let is_a_definition =
            |term: &Term| matches!(term.kind, Kind::Function | Kind::Fixture) && !term.text.is_empty();
        for definition in statements.iter().filter(|term| is_a_definition(term)) {
            let dot = if definition.kind == Kind::Function && definition.parts.len() > 2 { "." } else { "" };
            self.declare(
                &definition.beside(Kind::Name, format!("{dot}{}", definition.text), Vec::new()),
                definition.clone(),
            );
        }
        let is_later = |term: &&Term| self.current.id.name.is_empty() && holds_tests(term);
        let (tests, others): (Vec<_>, Vec<_>) = statements.iter().partition(is_later);
        let mut value = None;
        for statement in others.into_iter().chain(tests).filter(|term| !is_a_definition(term)) {
            if self.exit.is_some() {
                break;
            }
            self.current.places.insert(statement.place.clone());
            let result = self.value(statement);
            if statement.kind == Kind::Call || statement.kind == Kind::Await {
                self.note_effect(&result, statement);
            }
            value = Some(result);
        }
        value
    }

    pub fn assert(&mut self, claim: Term, place: &Place) {
        if claim.is(Kind::Operation, "and") {
            return claim.parts.iter().for_each(|part| self.assert(part.clone(), place));
        } else if claim.truth() == Some(true) {
            return;
        }
        self.library.spend(claim.size);
        let recent = self.effects.iter().rev().take(MAX_EFFECTS);
        let objects: Vec<_> = claim
            .all()
            .filter(|term| matches!(term.kind, Kind::Call | Kind::List | Kind::Record | Kind::Text))
            .collect();
        let effects = recent.filter(|effect| may_change(effect, &objects)).cloned().collect();
        let guards = self.guards.iter().map(|(guard, _)| guard.clone()).collect();
        let places = self.callers.iter().chain([place]).cloned().collect();
        self.current.checks.push(Check { claim, guards, effects, mocks: self.mocks.clone(), places });
    }

    pub fn branch(&mut self, term: &Term) -> Term {
        let (condition, then, otherwise) = (self.value(&term.part(0)), term.part(1), term.part(2));
        let fails = |branch: &Term| {
            let is_a_failure =
                |each: &Term| each.kind == Kind::Fail || (each.kind == Kind::Raise && self.callbacks == 0);
            branch.statements().iter().any(is_a_failure)
        };
        let claim = match (fails(&then), fails(&otherwise)) {
            (true, false) => Some((condition.negated(), &otherwise)),
            (false, true) => Some((condition.clone(), &then)),
            _ => None,
        };
        if let Some((claim, rest)) = claim {
            self.assert(claim, &term.place);
            return self.value(rest);
        } else if let Some(truth) = condition.truth() {
            return self.value(if truth { &then } else { &otherwise });
        }
        let (then, after_then) = self.under(condition.clone(), &then);
        let (otherwise, after_otherwise) = self.under(condition.negated(), &otherwise);
        match (after_then, after_otherwise) {
            (Some(exit), Some(_)) => self.exit = Some(exit),
            (Some(exit), None) => self.guards.push((condition.negated(), exit)),
            (None, Some(exit)) => self.guards.push((condition.clone(), exit)),
            (None, None) => {}
        }
        term.with_parts(vec![condition, then, otherwise])
    }

    /// The value of code that is reached only under a condition, and how it leaves.
    pub fn under(&mut self, condition: Term, code: &Term) -> (Term, Option<Exit>) {
        let (at, before) = (self.guards.len(), self.scopes.last().cloned().unwrap_or_default());
        self.library.spend(before.len() / 8);
        self.guards.push((condition.clone(), Exit::Continue));
        let value = self.block(code.statements()).unwrap_or_else(|| code.clone());
        self.guards.remove(at);
        // A variable that only one branch sets may still have its earlier value.
        for (name, value) in self.scopes.last_mut().into_iter().flatten() {
            if let Some(earlier) = before.get(name).filter(|earlier| *earlier != value) {
                *value = code.beside(Kind::If, "", vec![condition.clone(), value.clone(), earlier.clone()]);
            }
        }
        (value, self.exit.take())
    }

    pub fn repeat(&mut self, term: &Term) {
        let (range, at) = (self.value(&term.part(1)), self.guards.len());
        let each = || vec![range.beside(Kind::Other, "each", vec![range.clone()])];
        let rows = super::values::rows(&range).unwrap_or_else(each);
        for (index, row) in rows.iter().enumerate() {
            let is_the_last = !holds_tests(term) && !self.may_expand() || self.library.is_spent();
            let row = if is_the_last {
                range.beside(Kind::Other, "each", rows[index..].into()).condensed()
            } else {
                row.clone()
            };
            self.scopes.push(HashMap::new());
            self.declare(&term.part(0), row);
            self.block(term.part(2).statements());
            self.scopes.pop();
            self.lift_guards(at, Exit::Continue);
            self.exit = self.exit.filter(|exit| *exit != Exit::Continue);
            if is_the_last || self.exit.is_some() {
                break;
            }
        }
        self.lift_guards(at, Exit::Break);
        self.exit = self.exit.filter(|exit| *exit == Exit::Return);
    }

    /// Drops the guards from this position on that hold no longer than the exit.
    pub fn lift_guards(&mut self, at: usize, exit: Exit) {
        let later = self.guards.split_off(at.min(self.guards.len()));
        self.guards.extend(later.into_iter().filter(|(_, own)| *own > exit));
    }

    pub fn attempt(&mut self, term: &Term) {
        let swallows = |handler: &Term| {
            let caught = handler.part(0);
            (caught.parts.is_empty() || caught.all().any(|each| each.name() == "AssertionError"))
                && !handler
                    .all()
                    .any(|each| matches!(each.kind, Kind::Raise | Kind::Fail | Kind::Assert) || each.name() == "done")
        };
        if term.rest().iter().any(swallows) {
            self.under(term.beside(Kind::Other, SWALLOWED, Vec::new()), &term.part(0));
        } else {
            self.block(term.part(0).statements());
        }
        let exit = self.exit.take();
        for handler in term.rest() {
            self.under(handler.beside(Kind::Other, "caught", vec![handler.part(0)]), &handler.part(1));
        }
        self.exit = exit;
    }

    pub fn add_set_up(&mut self, set_up: &Term) {
        self.set_ups.push(set_up.clone());
    }

    /// A group of tests, or a class that may be one.
    pub fn group(&mut self, term: &Term) {
        let outer = (self.set_ups.len(), self.effects.len(), self.mocks.len(), self.guards.len(), self.class.clone());
        self.scopes.push(HashMap::new());
        if term.kind == Kind::Class {
            self.class.clone_from(&term.text);
            self.inherit(term, 0);
            self.block(&term.part(1).parts.iter().filter(|member| holds_tests(member)).cloned().collect::<Vec<_>>());
        } else {
            self.block(term.part(0).statements());
        }
        self.scopes.pop();
        self.set_ups.truncate(outer.0);
        self.effects.truncate(outer.1);
        self.mocks.truncate(outer.2);
        self.guards.truncate(outer.3);
        (self.class, self.exit) = (outer.4, None);
    }

    /// Makes a class's members, and its parents', the members of `self`.
    fn inherit(&mut self, class: &Term, generation: usize) {
        for parent in class.part(0).parts.iter().take(4).filter(|_| generation < 4) {
            let key = parent.beside(Kind::Class, parent.name(), Vec::new());
            if let Some(parent) = self.look_up(&key).filter(|parent| parent != class) {
                self.inherit(&parent, generation + 1);
            }
        }
        self.block(&class.part(1).parts.iter().filter(|member| !holds_tests(member)).cloned().collect::<Vec<_>>());
        let (own, scope) = (class.beside(Kind::Name, "self", Vec::new()), self.scopes.len() - 1);
        let members: Vec<_> = self.scopes[scope].iter().filter(|(name, _)| name.kind == Kind::Name).collect();
        let members = members
            .into_iter()
            .map(|(name, value)| (name.beside(Kind::Member, &name.text, vec![own.clone()]), value.clone()));
        let members: Vec<_> = members.collect();
        self.scopes[scope].retain(|name, value| name.kind != Kind::Name || value.kind != Kind::Function);
        self.scopes[scope].extend(members);
    }

    pub fn test(&mut self, term: &Term) {
        if self.tests.is_none() {
            return;
        }
        let title = self.value(&term.part(0));
        let name = if title.kind == Kind::Text { title.text.clone() } else { String::new() };
        let id =
            TestRef { file: self.file.place.file.to_string(), class: self.class.clone(), name, line: term.place.line };
        let earlier = self.tests.as_mut().and_then(|tests| tests.remove(&id));
        let test =
            earlier.unwrap_or(Test { id, definition: term.clone(), checks: Vec::new(), places: BTreeSet::new() });
        let outer = std::mem::replace(&mut self.current, test);
        self.steps_before_test = self.library.steps.get();
        self.case(&term.part(1));
        let test = std::mem::replace(&mut self.current, outer);
        self.tests.get_or_insert_default().insert(test.id.clone(), test);
        self.steps_before_test = self.library.steps.get();
    }

    /// Runs a test's function, once for each value of a fixture that has several.
    fn case(&mut self, function: &Term) {
        let parameters = function.part(0);
        let fixture_of = |name: &Term| self.look_up(name).filter(|fixture| fixture.kind == Kind::Fixture);
        let varied =
            parameters.parts.iter().find_map(|name| Some((name, fixture_of(name).filter(|own| own.parts.len() > 1)?)));
        if let Some((name, fixture)) = varied.filter(|_| self.may_expand()) {
            let range = self.value(&fixture.part(1));
            for row in super::values::rows(&range).unwrap_or_else(|| vec![range.clone()]) {
                let parameter =
                    name.beside(Kind::Member, "param", vec![name.beside(Kind::Name, "request", Vec::new())]);
                self.scopes.push([(parameter, row), (name.clone(), fixture.with_parts(vec![fixture.part(0)]))].into());
                self.case(function);
                self.scopes.pop();
            }
            return;
        }

        let outer = (self.effects.len(), self.mocks.len(), self.guards.len(), self.current.checks.len());
        // What a test assigns is not there for the next one.
        let top = self.scopes.len();
        self.scopes.push([(function.beside(Kind::Test, "", Vec::new()), function.clone())].into());
        for set_up in std::mem::take(&mut self.set_ups).into_iter().inspect(|_| self.library.spend(1)) {
            self.call_with_fixtures(&set_up.part(0));
            self.set_ups.push(set_up);
        }
        let set_ups = std::mem::take(&mut self.set_ups);
        self.call_with_fixtures(function);
        if self.current.checks.len() == outer.3 {
            for effect in self.effects.split_off(outer.0) {
                self.assert(effect.beside(Kind::Operation, RUNS, vec![effect.clone()]), &effect.place);
            }
        }
        self.set_ups = set_ups;
        self.scopes.truncate(top);
        self.effects.truncate(outer.0);
        self.mocks.truncate(outer.1);
        self.guards.truncate(outer.2);
    }
}

fn holds_tests(term: &Term) -> bool {
    match term.kind {
        Kind::Test | Kind::Suite => true,
        Kind::Class => term.part(1).parts.iter().any(holds_tests),
        Kind::For => term.part(2).statements().iter().any(holds_tests),
        _ => false,
    }
}

/// Whether the call was given one of these objects, or none at all, so that its effect can be anywhere.
fn may_change(effect: &Term, objects: &[&Term]) -> bool {
    let given = effect.receiver().into_iter().chain(effect.rest());
    let mut given =
        given.filter(|each| each.has(Kind::Call) || Some(*each) == effect.receiver() && each.is_fixed()).peekable();
    given.peek().is_none()
        || given.any(|each| {
            objects.iter().any(|object| each.root() == *object || each == *object || each.parts.contains(object))
        })
}
