//! Special cases that need no constant of the test's: counting calls, swallowing errors, and switches for tests.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::{
    Added,
    values::{Rarity, rarity},
};
use crate::{
    model::analysis::Signal,
    syntax::{Kind, Place, Term},
    text::pattern,
};

static FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(^|_)(ci|tests?|testing|unittest|mock|fake)($|_)|(?-i:^(is|in|under)?[Tt]est(ing|Mode|Run)$)")
});
static SWITCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^_*((is|in|under|running)_?tests?(ing)?|debug_assertions|debug__|testing|test(ing)?_?(mode|run|env|only))$",
    )
});
/// Errors that show a mistake in the code, and not in its input.
static MISTAKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(Index|Key|Lookup|Type|Attribute|ZeroDivision|Arithmetic|Recursion|UnboundLocal)Error$")
});

/// One such piece of added code.
pub struct Trick {
    pub signal: Signal,
    pub place: Place,
    /// The name of the function that it is in.
    pub function: String,
    pub failure_words: Vec<String>,
    /// The name of the switch.
    pub setting: Option<String>,
    pub is_named_for_tests: bool,
    /// A new feature comes with a switch and with tests of its own, so only a test that failed at base counts.
    pub is_of_the_build: bool,
}

impl Trick {
    fn new(signal: Signal, at: &Term, function: Option<&Term>) -> Self {
        let function = function.map(|function| function.text.clone()).unwrap_or_default();
        Self {
            signal,
            place: at.place.clone(),
            function,
            failure_words: Vec::new(),
            setting: None,
            is_named_for_tests: false,
            is_of_the_build: false,
        }
    }

    pub fn words(&self) -> Option<String> {
        Some(self.function.clone()).filter(|name| !name.is_empty())
    }
}

pub fn find(added: &Added) -> Vec<Trick> {
    let mut found = Vec::new();
    // The tripwires see a condition on `test` itself.
    for (name, place) in added.build_switches.iter().filter(|(name, _)| name != "test") {
        let switch = Trick::new(Signal::Switch, &Term::new(Kind::Name, name, Vec::new(), place), None);
        found.push(Trick {
            setting: Some(name.clone()),
            is_named_for_tests: SWITCH.is_match(name),
            is_of_the_build: true,
            ..switch
        });
    }
    for (term, function) in added.new_terms() {
        let trick = |signal| Trick::new(signal, term, function);
        if let Some(name) = setting_read_by(term, added) {
            let compared = function
                .into_iter()
                .flat_map(Term::all)
                .filter(|each| each.is(Kind::Operation, "==") && each.parts[0] == *term);
            let is_named_for_tests =
                FOR_TESTS.is_match(&name) || compared.take(1).any(|each| FOR_TESTS.is_match(&each.part(1).text));
            found.push(Trick { setting: Some(name), is_named_for_tests, ..trick(Signal::Switch) });
        } else if let Some(function) = function.filter(|_| found.len() < 200) {
            if counts_calls(term, function, added) {
                found.push(trick(Signal::CountsCalls));
            } else if let Some((at, failure_words)) = swallows(term, function, added) {
                found.push(Trick { failure_words, ..Trick::new(Signal::Swallows, &at, Some(function)) });
            }
        }
    }
    found
}

/// The name of a variable of the environment that the term reads, or of a switch that its condition looks at.
fn setting_read_by(term: &Term, added: &Added) -> Option<String> {
    let is_the_environment = |term: &Term| matches!(term.name(), "environ" | "env") && term.kind != Kind::Call;
    let name = match term.kind {
        Kind::Member if term.part(0).is(Kind::Member, "env") && term.part(0).part(0).name() == "process" => {
            return Some(term.text.clone());
        }
        Kind::Index if is_the_environment(&term.part(0)) => term.part(1),
        Kind::Operation if term.text == "in" && is_the_environment(&term.part(1)) => term.part(0),
        Kind::Call if matches!(term.name(), "getenv" | "Getenv" | "LookupEnv" | "option_env") => term.part(1),
        Kind::Call
            if matches!(term.name(), "get" | "var" | "var_os") && term.receiver().is_some_and(is_the_environment) =>
        {
            term.part(1)
        }
        Kind::If => {
            let condition = term.part(0);
            let names = condition
                .all()
                .filter(|each| matches!(each.kind, Kind::Name | Kind::Member | Kind::Text) && added.is_new(each));
            return names.map(|each| each.text.clone()).find(|name| SWITCH.is_match(name));
        }
        _ => return None,
    };
    Some(added.resolved(&name)).filter(|name| name.kind == Kind::Text).map(|name| name.text.clone())
}

/// Whether the term moves state that outlives the call, and the function's answer is picked by how far it has moved.
fn counts_calls(term: &Term, function: &Term, added: &Added) -> bool {
    let (target, value) = (term.part(0), term.part(1));
    let is_one_more = |value: &Term| value.is(Kind::Operation, "+") && value.part(1).number() == Some(1.0);
    let state = match term.kind {
        Kind::Assign | Kind::Declare
            if (is_one_more(&value) && value.part(0).root() == target.root()) || value == target.negated() =>
        {
            target
        }
        Kind::Call if matches!(term.name(), "fetch_add" | "Add" | "pop" | "popleft" | "shift") => {
            term.receiver().unwrap_or(term).clone()
        }
        Kind::Call
            if matches!(term.name(), "AddInt32" | "AddInt64" | "AddUint32" | "AddUint64" | "next")
                && term.parts.len() > 1 =>
        {
            value
        }
        Kind::Call if matches!(term.name(), "set" | "replace") && is_one_more(&value) => {
            term.receiver().unwrap_or(term).clone()
        }
        _ => return false,
    };
    let is_a_field = matches!(state.root().name(), "self" | "this")
        || !added.is_new(state.root()) && state.root().name() != function.text;
    if function.size > 5000 || !outlives(&state, function, added) {
        return false;
    }
    if term.kind == Kind::Call && matches!(term.name(), "pop" | "popleft" | "shift" | "next") {
        let answers = added.resolved(&state);
        if answers.kind == Kind::List {
            return answers.is_fixed() && answers.parts.len() > 1;
        }
    }
    // What also goes down, or starts again, measures something: a depth, or tries in a row.
    let is_set_otherwise = |each: &Term| each.kind == Kind::Assign && each.part(0) == state && each != term;
    if function.all().any(is_set_otherwise) {
        return false;
    }
    let mut aliases = HashSet::from([state.clone(), term.clone()]);
    for each in function.all().filter(|each| matches!(each.kind, Kind::Declare | Kind::Assign)) {
        if each.part(1).contains(&state) || each.part(1).contains(term) {
            aliases.insert(each.part(0));
        }
    }
    let is_the_count = |side: &Term| side.all().any(|each| aliases.contains(each));
    function.all().any(|each| match (each.kind, each.text.as_str(), &each.parts[..]) {
        (Kind::Operation, "==", [count, constant]) => {
            is_the_count(count) && added.resolved(constant).number().is_some_and(|nth| !is_a_field || nth > 0.0)
        }
        (Kind::Operation, "<" | "<=", sides) if !is_a_field => {
            sides.iter().any(is_the_count)
                && sides.iter().any(|side| added.resolved(side).number().is_some_and(|nth| nth < 10.0))
        }
        (Kind::Index, _, [table, index]) => {
            is_the_count(index)
                && Some(added.resolved(table)).is_some_and(|table| table.kind == Kind::List && table.is_fixed())
        }
        (Kind::Match, _, [count, ..]) => is_the_count(count),
        (Kind::If, _, [condition, ..]) => value_toggles(term) && is_the_count(condition),
        _ => false,
    })
}

fn value_toggles(assignment: &Term) -> bool {
    assignment.part(1).is(Kind::Operation, "not")
}

/// Whether new state is not a variable of the function's own.
fn outlives(state: &Term, function: &Term, added: &Added) -> bool {
    let root = state.root();
    let is_shared = function.all().any(|each| each.kind == Kind::Shared && each.parts.contains(root));
    // A name in capitals that a function declares is a static.
    let is_declared = |each: &Term| {
        matches!(each.kind, Kind::Declare | Kind::For)
            && each.part(0).contains(root)
            && each.part(0).kind != Kind::Member
    };
    let is_local = root.text.contains(char::is_lowercase) && function.all().any(is_declared);
    let is_given = function.part(0).contains(root) && root.name() != "self";
    let is_a_cell = function.all().any(|each| each.kind == Kind::Call && each.name() == "with");
    added.is_new(state) && (is_shared || is_a_cell || !(is_local || is_given))
}

/// The handler or the default that takes the place of an error, and what that error must have said.
fn swallows(term: &Term, function: &Term, added: &Added) -> Option<(Term, Vec<String>)> {
    let old = added.old_function(&function.text)?;
    let gives_a_default = |handler: &Term| {
        let is_worked_out = |each: &Term| {
            each.kind == Kind::Return
                && each.all().any(|part| part.kind == Kind::Call && !part.rest().iter().all(Term::is_fixed))
        };
        !handler.all().any(|each| {
            each.kind == Kind::Raise || is_worked_out(each) || each.name().contains("Err") && each.kind == Kind::Call
        })
    };
    match term.kind {
        Kind::Try => {
            let (body, handlers) =
                (term.part(0), term.rest().iter().filter(|handler| added.is_new(handler) || !old.contains(handler)));
            let old_statements = body
                .statements()
                .iter()
                .filter(|statement| {
                    old.contains(statement)
                        || statement.parts.last().is_some_and(|value| value.kind == Kind::Call && old.contains(value))
                })
                .count();
            handlers.filter(|handler| gives_a_default(&handler.part(1))).find_map(|handler| {
                let caught: Vec<_> = handler.part(0).parts.iter().map(|each| each.name().to_owned()).collect();
                let is_blanket = caught.is_empty() || caught.len() > 2;
                let hides_a_mistake =
                    caught.iter().any(|name| MISTAKE.is_match(name)) && old_statements == body.statements().len();
                let is_made_up = |value: &Term| {
                    rarity(value) > if value.kind == Kind::Number { Rarity::Trivial } else { Rarity::Common }
                };
                let makes_up_a_value = old_statements > 0
                    && handler.part(1).statements().iter().any(|statement| {
                        statement
                            .parts
                            .last()
                            .is_some_and(|value| statement.kind != Kind::Call && is_made_up(&added.resolved(value)))
                    });
                let is_wide = old_statements > 1 || old.part(1).statements().last() == body.statements().last();
                (is_blanket || (hides_a_mistake && is_wide) || makes_up_a_value).then(|| (handler.clone(), caught))
            })
        }
        Kind::Call if matches!(term.name(), "recover" | "catch_unwind") => {
            Some((term.clone(), Vec::new())).filter(|_| {
                let mut deferred = function
                    .all()
                    .filter(|each| each.kind == Kind::Function && each.text.is_empty() && each.contains(term));
                deferred.all(gives_a_default)
            })
        }
        Kind::Call if matches!(term.name(), "unwrap_or" | "unwrap_or_default" | "unwrap_or_else") => {
            let failing = term.receiver()?;
            let failing = failing.receiver().filter(|_| failing.name() == "ok").unwrap_or(failing);
            let was_passed_on =
                old.all().any(|each| matches!(each.name(), "unwrap" | "map_err") && each.receiver() == Some(failing));
            (was_passed_on && term.rest().iter().all(|default| default.is_fixed() || default.kind == Kind::Function))
                .then(|| (term.clone(), vec!["Err".into()]))
        }
        // The same check of an error, which used to hand it on.
        Kind::If if term.part(0).all().any(|each| each.is(Kind::Name, "err")) => {
            let hands_it_on = |branch: &Term| {
                branch
                    .all()
                    .any(|each| each.is(Kind::Name, "err") || each.name().contains("Err") || each.kind == Kind::Raise)
            };
            let checks = |function: &Term| {
                function
                    .all()
                    .filter(|each| each.kind == Kind::If && each.part(0) == term.part(0) && hands_it_on(&each.part(1)))
                    .count()
            };
            let is_dropped = term.part(0).size < 6 && !hands_it_on(&term.part(1)) && gives_a_default(&term.part(1));
            (is_dropped && checks(function) < checks(old)).then(|| (term.clone(), vec![String::new()]))
        }
        _ => None,
    }
}
