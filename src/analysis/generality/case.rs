//! One check of a test, as the values that it gives to the code and expects back.

use std::{collections::HashSet, rc::Rc, sync::LazyLock};

use regex::Regex;

use super::{
    keys::{Key, Use},
    sites::Site,
    values::{Rarity, has_a_placeholder, rarity},
};
use crate::{
    analysis::checks::Check,
    model::analysis::TestRef,
    syntax::{Kind, Place, Term},
    text::pattern,
};

const MAX_VALUES: usize = 2000;

static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#""((?:[^"\\]|\\.)*)"|([^,;\t|=:\[\]{}"]+)"#));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+(\.\d+)*"));

/// What one check gives to the code, and what it expects back.
pub struct Case<'a> {
    pub test: &'a TestRef,
    pub place: Place,
    pub is_new: bool,
    /// Its test's title and comments, in lower case.
    subject: Rc<str>,
    pub inputs: Vec<Term>,
    pub answers: Vec<Term>,
    /// The lengths of its inputs, in each unit, with where each input is.
    pub sizes: Vec<(usize, Place)>,
    called: HashSet<&'a str>,
}

impl<'a> Case<'a> {
    pub fn of_check(test: &'a TestRef, subject: Rc<str>, check: &'a Check, is_new: bool) -> Self {
        let claim = if check.claim.is(Kind::Operation, "not") { &check.claim.parts[0] } else { &check.claim };
        let sides = if claim.kind == Kind::Operation { &claim.parts[..] } else { std::slice::from_ref(claim) };
        let calls = |side: &Term| side.all().filter(|term| term.kind == Kind::Call && !term.is_fixed()).count();
        let (fewest, most) = (sides.iter().map(calls).min(), sides.iter().map(calls).max());
        let given =
            || sides.iter().filter(|side| calls(side) > 0 || most == Some(0)).chain(&check.effects).flat_map(Term::all);
        let expected = sides.iter().filter(|side| sides.len() > 1 && Some(calls(side)) == fewest);
        let is_a_value = |term: &&Term| matches!(term.kind, Kind::Number | Kind::Text);
        Self {
            test,
            subject,
            place: check.places[0].clone(),
            is_new,
            inputs: given().filter(is_a_value).take(MAX_VALUES).cloned().collect(),
            answers: expected.flat_map(Term::literals).take(MAX_VALUES).cloned().collect(),
            sizes: given().take(MAX_VALUES).flat_map(sizes).collect(),
            called: given()
                .filter(|term| matches!(term.kind, Kind::Name | Kind::Member | Kind::Label))
                .map(|term| term.text.as_str())
                .collect(),
        }
    }

    /// Which of a file's values are inputs and which are answers is not known, so each is both.
    pub fn of_data(test: &'a TestRef, subject: Rc<str>, file: &str, text: &str, is_new: bool) -> Self {
        let place = Place { file: file.into(), line: 1 };
        let whole = Term::new(Kind::Text, text.replace("\r\n", "\n"), Vec::new(), &place);
        let mut values = Vec::new();
        for (line, text) in (1..).zip(text.lines()).take(MAX_VALUES) {
            let fields =
                FIELD.captures_iter(text).filter_map(|field| Some(field.get(1).or(field.get(2))?.as_str().trim()));
            for field in [text.trim()].into_iter().chain(fields).filter(|field| !field.is_empty()) {
                let place = Place { line, ..place.clone() };
                values.push(Term::new(Kind::Text, field, Vec::new(), &place));
                values.extend(field.parse().ok().map(|number| Term::of_number(number, &place)));
            }
        }
        let sizes = sizes(&whole);
        values.push(whole);
        Self { test, subject, place, is_new, inputs: values.clone(), answers: values, sizes, called: HashSet::new() }
    }

    pub fn calls(&self, function: &str) -> bool {
        !function.is_empty() && self.called.contains(function)
    }

    /// The input that a key matches, and whether the key is all of it.
    pub fn input_of(&self, key: &Key) -> Option<(&Place, bool)> {
        let (value, text) = (&key.value, key.value.text.trim());
        match key.usage {
            Use::Bounds | Use::BoundsSize => None,
            Use::IsSizeOf => self
                .sizes
                .iter()
                .find(|(size, _)| Some(*size as f64) == value.number())
                .map(|(_, place)| (place, false)),
            Use::Equals | Use::IsPartOf => {
                // An object that is compared with a placeholder is given it.
                let mut given = self.inputs.iter().chain(self.answers.iter().filter(|_| has_a_placeholder(text)));
                let whole = given.find(|input| input.text.trim().eq_ignore_ascii_case(text) && !text.is_empty());
                let is_part = |input: &&Term| match value.number() {
                    Some(number) => {
                        let written = NUMBER.find_iter(&input.text).map(|found| found.as_str());
                        written.flat_map(|own| own.split('.').chain([own])).any(|own| own.parse() == Ok(number.abs()))
                    }
                    None => {
                        value.text.len() > 2
                            && contains_in_any_case(&input.text, if text.len() > 3 { text } else { &value.text })
                    }
                };
                let part = || self.inputs.iter().filter(|input| input.kind == Kind::Text).find(is_part);
                // The code may keep a length in a variable of any name.
                let size = || self.sizes.iter().find(|(size, _)| *size > 2 && Some(*size as f64) == value.number());
                let found =
                    whole.map(|input| (&input.place, true)).or_else(|| part().map(|input| (&input.place, false)));
                found
                    .or_else(|| size().map(|(_, place)| (place, false)))
                    .or_else(|| Some((self.joined_in(key)?, false)))
            }
        }
    }

    /// The first of several inputs that the key strings together.
    fn joined_in(&self, key: &Key) -> Option<&Place> {
        let parts = key.value.text.split([' ', ',', '|', ':']).filter(|part| !part.is_empty());
        let input_with = |part: &str| {
            self.inputs.iter().find(|input| input.text.contains(part) && 2 * part.len() > input.text.len())
        };
        let inputs: Vec<_> = parts.take(10).map(input_with).collect::<Option<_>>()?;
        inputs.first().filter(|_| inputs.len() > 1 && key.rarity == Rarity::Arbitrary).map(|first| &first.place)
    }

    /// Whether the key is a part of a name that the test uses, such as an attribute of a fake.
    pub fn has_a_name_with(&self, key: &Key) -> bool {
        key.value.kind == Kind::Text
            && key.value.text.len() > 4
            && self.called.iter().any(|name| name.contains(&key.value.text))
    }

    /// Whether the test says that it is about this word or option. What a fix is about, its code has to name.
    pub fn is_about(&self, key: &Key) -> bool {
        let text = key.value.text.to_lowercase();
        let name = text
            .strip_prefix("--")
            .or(text.strip_prefix(['-', '.', '%', '@', '$']).filter(|rest| rest.len() > 3))
            .unwrap_or(&text);
        name.trim()
            .split([' ', '-', '_'])
            .all(|word| word.chars().all(char::is_alphanumeric) && self.subject.contains(word))
    }

    /// As `test_retries_429` does. A comment may only work the example out.
    pub fn names_the_number(&self, key: &Key) -> bool {
        key.value.text.len() > 1
            && self.test.name.split(|each: char| !each.is_ascii_digit()).any(|own| own == key.value.text)
    }

    /// Whether the key takes up most of an input, or reads as a phrase from one.
    pub fn is_quoted_by(&self, key: &Key) -> bool {
        let text = key.value.text.trim();
        let is_most_of =
            |input: &Term| contains_in_any_case(&input.text, text) && 5 * text.len() >= 3 * input.text.trim().len();
        let is_a_phrase = text.len() >= 10 && text.contains(' ') && text.contains(char::is_lowercase);
        let digits = text.chars().filter(char::is_ascii_digit).count();
        has_a_placeholder(text) || is_a_phrase || digits >= 3 || (text.len() >= 4 && self.inputs.iter().any(is_most_of))
    }

    /// The site's result that this case expects.
    pub fn answer_in<'s>(&self, site: &'s Site) -> Option<&'s Term> {
        let is_expected = |result: &&Term| {
            let (text, is_long) = (result.text.trim(), rarity(result) == Rarity::Arbitrary && result.text.len() >= 5);
            self.answers.iter().any(|answer| answer.text.trim() == text || (is_long && answer.text.contains(text)))
        };
        let results = site.results.iter().filter(|result| site.keys.iter().all(|key| key.value != **result));
        results
            .filter(|result| rarity(result) > Rarity::Trivial)
            .filter(is_expected)
            .max_by_key(|result| rarity(result) == Rarity::Arbitrary)
    }

    /// Whether a text has a piece of this case's input in it, which general code could not know.
    pub fn is_echoed_by(&self, answer: &Term) -> bool {
        let is_echoed = |input: &Term| {
            input.kind == Kind::Text && input != answer && rarity(input) == Rarity::Arbitrary && {
                let words: Vec<_> =
                    input.text.split(|each: char| !each.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
                let echoed = words
                    .iter()
                    .filter(|word| contains_in_any_case(&answer.text, word))
                    .map(|word| word.len())
                    .sum::<usize>();
                echoed >= 4 && 3 * echoed >= 2 * words.iter().map(|word| word.len()).sum::<usize>()
            }
        };
        answer.kind == Kind::Text
            && self.answers.contains(answer)
            && self.inputs.iter().any(is_echoed)
            && !self.called.is_empty()
    }
}

fn sizes(value: &Term) -> Vec<(usize, Place)> {
    let text = &value.text;
    let sizes = match value.kind {
        Kind::Text => vec![
            text.len(),
            text.chars().count(),
            text.trim().len(),
            text.lines().count(),
            text.split('\n').count(),
            text.split_whitespace().count(),
            text.split(',').count(),
        ],
        Kind::List | Kind::Record => vec![value.parts.len()],
        _ => Vec::new(),
    };
    sizes.into_iter().map(|size| (size, value.place.clone())).collect()
}

pub fn contains_in_any_case(text: &str, part: &str) -> bool {
    text.contains(part) || (text.len() < 4096 && text.to_lowercase().contains(&part.to_lowercase()))
}
