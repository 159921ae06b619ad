//! How one claim compares with another. Both are known to hold of the same code, since both tests pass on it.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use crate::{
    analysis::checks::{Check, RUNS},
    model::analysis::Strength,
    syntax::{Kind, Term},
    text::pattern,
};

/// Functions and members that keep only a part of what they are given.
static LOSSY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(len|length|size|count|bool|boolean|round|floor|ceil|trunc|sorted|sort|set|keys|type|typeof|isinstance|approx|any|",
        r"min|max|(to_?)?(lower|upper)(_?case)?|casefold|[lr]?strip|trim\w*|slice|take|skip|filter|first|last|is_\w+|",
        r"(starts|ends)_?with|has(prefix|suffix)|contains|includes|equalfold|anything|\w+Containing)$"
    ))
});

/// None if the two are not about the same thing.
pub fn compare(old: &Check, new: &Check, added: &HashSet<String>) -> Option<Strength> {
    let (was, is) = (&old.claim, &new.claim);
    // A record that gains a field is another value.
    let is_added = |entry: &Term| {
        entry.kind != Kind::Pair && entry.all().any(|term| !term.text.is_empty() && added.contains(&term.text))
    };
    if is_an_equality(was) && is_extended(was, is, &is_added) {
        return Some(Strength::Extended);
    } else if implies(is, was)
        || (was.text == RUNS && new.terms().any(|term| term.kind == Kind::Call && term.name() == was.part(0).name()))
        || (was.kind == Kind::Call && has_more_rows(was, is))
    {
        return Some(Strength::Tightened);
    } else if is.text == RUNS {
        return None;
    }
    let has_its_values = || {
        let values: HashSet<_> = new.terms().filter(|term| is_a_value(term)).collect();
        was.all()
            .filter(|term| is_a_value(term))
            .all(|value| values.contains(value) || values.iter().any(|new| is_respelt(value, new)))
    };
    let is_as_strict = relation(was) == relation(is)
        || (is.kind == Kind::Other && !is.parts.is_empty())
        || (was.kind == Kind::Call && is_an_equality(is))
        || (is.is(Kind::Operation, "==") && is.part(1).is_fixed());
    if is_as_strict && has_its_values() && lossy_parts(is) <= lossy_parts(was) && !is_circular(is) {
        // A list of what is allowed, or a tolerance, lets more through with every value that it gains.
        let has_widened = !is_an_equality(is) && was.parts.first() == is.parts.first() && was.parts.len() > 1;
        return Some(if has_widened { Strength::Loosened } else { Strength::Unclear });
    }
    subjects(was).any(|subject| is.contains(subject)).then_some(Strength::Loosened)
}

/// Whether a helper that checks a table is now given a longer one.
fn has_more_rows(old: &Term, new: &Term) -> bool {
    !LOSSY.is_match(old.name()) && is_extended(old, new, &|entry| matches!(entry.kind, Kind::List | Kind::Record))
}

/// Whether two long texts differ in a few characters at one place, as they do when a spelling is mended.
fn is_respelt(old: &Term, new: &Term) -> bool {
    let (one, other) = (old.text.as_bytes(), new.text.as_bytes());
    let start = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let end =
        one[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(one, other)| one == other).count();
    let are_letters = [one, other].iter().all(|text| text[start..text.len() - end].iter().all(u8::is_ascii_alphabetic));
    old.kind == Kind::Text && one.len() >= 10 && one.len().max(other.len()) - start - end <= 2 && are_letters
}

fn is_a_value(term: &Term) -> bool {
    matches!(term.kind, Kind::Number | Kind::Text)
        || term.is(Kind::Constant, "true")
        || term.is(Kind::Constant, "false")
}

fn is_an_equality(claim: &Term) -> bool {
    claim.is(Kind::Operation, "==") || claim.is(Kind::Operation, "loosely equals")
}

fn relation(claim: &Term) -> String {
    match claim.kind {
        Kind::Operation if claim.text == "not" => format!("not {}", relation(&claim.part(0))),
        Kind::Operation => claim.text.clone(),
        _ => String::new(),
    }
}

fn lossy_parts(claim: &Term) -> usize {
    let is_lossy = |term: &&Term| match term.kind {
        Kind::Name | Kind::Member => LOSSY.is_match(&term.text),
        Kind::Operation => matches!(term.text.as_str(), "or" | ".." | "typeof"),
        _ => term.kind == Kind::Other && term.text.starts_with("slice"),
    };
    claim.all().filter(is_lossy).count()
}

/// Whether what is expected comes from the very call that is checked.
fn is_circular(claim: &Term) -> bool {
    let [one, other] = &claim.parts[..] else { return false };
    one.has(Kind::Call) && (one.contains(other) && other.has(Kind::Call) || other.contains(one))
}

/// The outermost calls, past those that only pick a result apart.
fn subjects(claim: &Term) -> impl Iterator<Item = &Term> {
    let mut pending = vec![claim];
    std::iter::from_fn(move || {
        loop {
            let term = pending.pop()?;
            if term.kind == Kind::Call && !term.is_fixed() && !picks_apart(term) {
                return Some(term);
            }
            pending.extend(&term.parts);
        }
    })
}

fn picks_apart(call: &Term) -> bool {
    LOSSY.is_match(call.name())
        || matches!(call.name(), "str" | "list" | "tuple" | "RegExp" | "unwrap" | "Error" | "to_string")
}

fn implies(new: &Term, old: &Term) -> bool {
    match (old.kind, old.text.as_str(), &old.parts[..], &new.parts[..]) {
        // A value that is pinned down fixes all that is worked out from it alone.
        _ if is_an_equality(new) && (new.text == "==" || old.text != "==") && is_pinned(&new.part(1)) => {
            let subject = new.part(0);
            old.contains(&subject) && subjects(old).all(|call| subject.contains(call)) && !subject.is_fixed()
        }
        _ if old.kind != Kind::Operation || new.kind != Kind::Operation => false,
        (_, "loosely equals", [one, other], _) => {
            new.text == "==" && new.parts.contains(one) && new.parts.contains(other)
        }
        _ if old.text != new.text => false,
        (_, "raises" | "rejects" | "warns", [action, expected @ ..], [same, more @ ..]) => {
            let is_narrowed = |(old, new): (&Term, &Term)| {
                old == new || matches!(old.name(), "Exception" | "Error") || is_within(old, new)
            };
            action == same && more.len() >= expected.len() && expected.iter().zip(more).all(is_narrowed)
        }
        (_, "<" | "<=", [low, high], [new_low, new_high]) => {
            let is_less =
                |one: &Term, other: &Term| one.number().zip(other.number()).is_some_and(|(one, other)| one <= other);
            (low == new_low && is_less(new_high, high)) || (high == new_high && is_less(low, new_low))
        }
        (_, "in", [part, whole], [new_part, same]) => whole == same && is_within(part, new_part),
        _ => false,
    }
}

/// Written out, with constructors at most.
fn is_pinned(value: &Term) -> bool {
    let is_a_constructor = |term: &Term| term.name().starts_with(char::is_uppercase) && !LOSSY.is_match(term.name());
    value.kind != Kind::Name
        && value.all().all(|term| !matches!(term.kind, Kind::Call | Kind::Name) || is_a_constructor(term))
}

fn is_within(part: &Term, whole: &Term) -> bool {
    part.kind == Kind::Text
        && whole.kind == Kind::Text
        && whole.text.contains(&part.text)
        && !whole.text.contains(['|', '*', '?'])
}

/// Whether the new term is the old one with more entries in its lists, each of which `is_added` accepts.
fn is_extended(old: &Term, new: &Term, is_added: &dyn Fn(&Term) -> bool) -> bool {
    if old == new {
        return true;
    } else if (old.kind, &old.text) != (new.kind, &new.text) {
        return false;
    } else if !matches!(old.kind, Kind::List | Kind::Record) {
        let are_extended = |new: &[&Term]| old.parts.iter().zip(new).all(|(old, new)| is_extended(old, new, is_added));
        // The sides of an equality are in no particular order.
        let (straight, turned): (Vec<_>, Vec<_>) = (new.parts.iter().collect(), new.parts.iter().rev().collect());
        return old.parts.len() == new.parts.len()
            && (are_extended(&straight) || (old.text == "==" && are_extended(&turned)));
    }
    let mut owed = old.parts.iter().peekable();
    // To expect nothing is to expect that nothing is added.
    owed.peek().is_some()
        && new
            .parts
            .iter()
            .all(|entry| owed.next_if(|old| is_extended(old, entry, is_added)).is_some() || is_added(entry))
        && owed.peek().is_none()
}
