//! Calls: a helper is gone through, and any other call stays a term.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::{
    interpreter::{Exit, Interpreter},
    values::{EVALUATED, simplified},
};
use crate::{
    syntax::{Kind, Place, Term},
    text::pattern,
};

const MAX_CALL_DEPTH: usize = 6;

/// Calls that change nothing which a test looks at.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(e?print\w*|fprint\w*|logf?|debug|dbg|diagnostic|helper|parallel|run|cleanup|addcleanup|close|plan|end|done|setup)$",
    )
});
/// A helper of this name asserts, even if its code cannot be seen.
static CHECKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^_?(assert|check|verify|expect|test|ensure|require)"));
/// These call a function later or never, when the test may be over.
static DEFERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(set(Timeout|Interval|Immediate)|on|once|add(Event)?Listener|Timer|Thread|AfterFunc|register)$")
});
static BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\d?(![rs]|:[sd])?\}|%[sdv]"));
static MOCKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(patch|object|setattr|spyOn|stub|mock|doMock|method|getter|replaceProperty)$"));

impl Interpreter<'_> {
    pub fn call(&mut self, term: &Term) -> Term {
        let callee = self.value(&term.part(0));
        let callee = match callee.kind {
            // A method of a table's row is not one of its missing fields.
            Kind::Constant if term.part(0).kind == Kind::Member => {
                term.part(0).with_parts(vec![self.value(&term.part(0).part(0))])
            }
            _ => callee,
        };
        let mut arguments: Vec<_> = term.rest().iter().map(|argument| self.value(argument)).collect();
        if callee.kind == Kind::Function && self.callers.len() < MAX_CALL_DEPTH && self.may_expand() {
            return self.invoke(&callee, &arguments, &term.place);
        }
        // A method of a table or a fake, which is declared apart from its type.
        if let Some(method) = self
            .look_up(&term.beside(Kind::Name, format!(".{}", callee.name()), Vec::new()))
            .filter(|_| callee.kind == Kind::Member)
            && method.kind == Kind::Function
            && method.has(Kind::Fail)
            && method.part(0).parts.len() == arguments.len() + 1
            && self.callers.len() < MAX_CALL_DEPTH
            && self.may_expand()
        {
            return self.invoke(&method, &[&[callee.part(0)], &arguments[..]].concat(), &term.place);
        } else if let Some(text) = formatted(&callee, &arguments) {
            return text;
        }
        if let [_, value] = &arguments[..]
            && self.is_typings_cast(&term.part(0), &callee)
        {
            return value.clone();
        }
        if let ("forEach" | "for_each", [function]) = (callee.name(), &arguments[..])
            && function.kind == Kind::Function
        {
            let range = term.beside(Kind::Other, EVALUATED, vec![callee.part(0)]);
            let row = term.beside(Kind::Name, "$row", Vec::new());
            let body = term.with_parts(vec![function.clone(), row.clone()]);
            self.repeat(&term.beside(Kind::For, "", vec![row, range, body]));
            return term.beside(Kind::Nothing, "", Vec::new());
        }
        for argument in arguments.iter_mut().filter(|argument| argument.kind == Kind::Function) {
            *argument = self.callback(argument, &callee);
        }
        if MOCKS.is_match(callee.name()) {
            let targets = arguments.iter().take(2).filter(|argument| argument.kind == Kind::Text);
            self.mocks.extend(targets.filter_map(|target| target.text.rsplit(['.', '/']).next()).map(String::from));
        }
        let callee = if callee.kind == Kind::Function { callee.condensed() } else { callee };
        term.with_parts([callee].into_iter().chain(arguments).collect())
    }

    /// That one only speaks to a type checker. Any other function of its name could answer for the subject.
    fn is_typings_cast(&self, written: &Term, callee: &Term) -> bool {
        if written.text != "cast" || (callee.kind, callee.name()) != (Kind::Name, "cast") {
            return false;
        }
        let (name, module) = match (written.kind, written.parts.first()) {
            (Kind::Name, _) => (written, self.library.origin(written)),
            (Kind::Member, Some(name)) if name.kind == Kind::Name => {
                (name, self.library.only_import_of(name).map(|import| import.text.as_str()))
            }
            _ => return false,
        };
        let class = name.beside(Kind::Class, &name.text, Vec::new());
        let is_assigned = self.scopes.iter().any(|scope| scope.contains_key(written));
        module == Some("typing") && !is_assigned && [name, &class].iter().all(|own| self.look_up(own).is_none())
    }

    /// A function that is handed on may be called, with arguments that are not known.
    fn callback(&mut self, function: &Term, callee: &Term) -> Term {
        if self.callers.len() >= MAX_CALL_DEPTH || !self.may_expand() {
            return function.condensed();
        }
        let given = |(index, name): (usize, &Term)| match callee.name() {
            // A subtest's own handle keeps its name, so that it is the same with and without the subtest.
            "Run" => name.clone(),
            _ => function.beside(Kind::Other, format!("argument {index}"), vec![callee.clone()]),
        };
        let (arguments, effects): (Vec<_>, _) =
            (function.part(0).parts.iter().enumerate().map(given).collect(), self.effects.len());
        // Only a subtest is sure to be called.
        let guards = self.guards.len();
        if !matches!(callee.name(), "Run" | "test" | "it") {
            let guard = if DEFERS.is_match(callee.name()) {
                function.beside(Kind::Other, "deferred", Vec::new())
            } else {
                function.beside(
                    Kind::Other,
                    "called back by",
                    vec![callee.beside(Kind::Label, callee.name(), Vec::new())],
                )
            };
            self.guards.push((guard, Exit::Return));
        }
        self.callbacks += 1;
        let result = self.invoke(function, &arguments, &function.place);
        self.callbacks -= 1;
        self.guards.truncate(guards);
        self.effects.truncate(effects);
        function.beside(Kind::Other, "callback", vec![result])
    }

    pub fn invoke(&mut self, function: &Term, arguments: &[Term], place: &Place) -> Term {
        let (parameters, mut positional) = (function.part(0), arguments.iter().filter(|each| each.kind != Kind::Pair));
        self.scopes.push(HashMap::new());
        for parameter in parameters.parts.iter().filter(|parameter| !matches!(parameter.name(), "self" | "cls")) {
            let name = if parameter.kind == Kind::Pair { parameter.part(0) } else { parameter.clone() };
            let named = arguments.iter().find(|each| each.kind == Kind::Pair && each.part(0).text == name.text);
            let value = match named.map(|pair| pair.part(1)).or_else(|| positional.next().cloned()) {
                Some(value) => value,
                None => self.value(&parameter.part(1)),
            };
            self.declare(&name, value);
        }
        // A function with no name is part of the code around it.
        let callers = self.callers.len();
        self.callers.push(if function.text.is_empty() {
            self.callers.last().unwrap_or(place).clone()
        } else {
            place.clone()
        });
        let result = self.body_of(function);
        self.callers.truncate(callers);
        result
    }

    /// For a test, a fixture or a set-up, whose parameters the runner fills in.
    pub fn call_with_fixtures(&mut self, function: &Term) -> Term {
        self.scopes.push(HashMap::new());
        for name in &function.part(0).parts {
            if let Some(fixture) = self.look_up(name).filter(|fixture| fixture.kind == Kind::Fixture) {
                // A fixture may ask for another of its own name.
                self.declare(name, name.clone());
                self.depth += 20;
                let value = if self.depth < 150 && self.may_expand() {
                    self.call_with_fixtures(&fixture.part(0))
                } else {
                    fixture.condensed()
                };
                self.depth -= 20;
                self.declare(name, value);
            }
        }
        self.body_of(function)
    }

    /// Goes through the body, and closes the scope that has the parameters.
    fn body_of(&mut self, function: &Term) -> Term {
        let (guards, outer) = (self.guards.len(), std::mem::take(&mut self.returned));
        let last = self.block(function.part(1).statements()).filter(|_| self.exit.is_none());
        let mut returned = std::mem::replace(&mut self.returned, outer);
        returned.extend(last.filter(|last| last.kind != Kind::Nothing));
        self.exit = None;
        self.lift_guards(guards, Exit::Return);
        let scope = self.scopes.pop().unwrap_or_default();
        match &returned[..] {
            [] => function.beside(Kind::Nothing, "", Vec::new()),
            [inner] if inner.kind == Kind::Function => closure(inner, scope),
            [only] => only.clone(),
            _ => function.beside(Kind::Other, "either", returned),
        }
    }

    /// For a call that is a statement of its own. `written` is the call before its names were filled in.
    pub fn note_effect(&mut self, value: &Term, written: &Term) {
        if value.kind != Kind::Call
            || HARMLESS.is_match(value.name())
                && !value.receiver().is_some_and(|own| own.kind == Kind::Call && value.name() == "run")
        {
            return;
        }
        if CHECKS.is_match(value.name()) || value.rest().iter().any(|argument| argument.is(Kind::Name, "t")) {
            self.assert(value.clone(), &written.place);
        } else if self.effects.last() != Some(value) || value.place == written.place {
            self.effects.push(value.clone());
        }
    }
}

/// A text that a call fills in, as the same term as one that is filled in where it is written.
fn formatted(callee: &Term, arguments: &[Term]) -> Option<Term> {
    let (template, values) = match (callee.name(), callee.parts.first()) {
        ("format", Some(template)) => (template, arguments),
        ("format" | "Sprintf", _) => arguments.split_first()?,
        _ => return None,
    };
    let pieces: Vec<_> =
        BLANK.split(&template.text).map(|piece| template.beside(Kind::Text, piece, Vec::new())).collect();
    let values = Some(values).filter(|values| template.kind == Kind::Text && values.len() + 1 == pieces.len())?;
    let parts = pieces
        .iter()
        .enumerate()
        .flat_map(|(index, piece)| [Some(piece).filter(|piece| !piece.text.is_empty()), values.get(index)]);
    Some(simplified(&template.beside(Kind::Other, "format", Vec::new()), parts.flatten().cloned().collect()))
}

/// The function, with the variables that it was made among.
fn closure(function: &Term, scope: HashMap<Term, Term>) -> Term {
    let mut variables: Vec<_> = scope.into_iter().filter(|(_, value)| value != function).collect();
    variables.sort();
    let declare = |(name, value): (Term, Term)| {
        function.beside(Kind::Declare, "", vec![name, function.beside(Kind::Other, EVALUATED, vec![value])])
    };
    let body = variables.into_iter().map(declare).chain(function.part(1).statements().to_vec()).collect();
    function.with_parts(vec![function.part(0), function.beside(Kind::Block, "", body)])
}
