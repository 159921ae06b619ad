//! Whether one site fits one case of a test. A test's value in the code is never enough alone, unless it is arbitrary.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::{
    sites::{Key, Site, Use},
    values::{Rarity, has_a_placeholder, rarity},
};
use crate::{
    analysis::checks::Check,
    model::analysis::{Signal, TestRef},
    syntax::{Kind, Place, Term},
    text::pattern,
};

const MAX_VALUES: usize = 2000;

static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#""((?:[^"\\]|\\.)*)"|([^,;\t|=:\[\]{}"]+)"#));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+(\.\d+)?"));

/// What one check gives to the code, and what it expects back.
pub struct Case<'a> {
    pub test: &'a TestRef,
    pub place: Place,
    pub is_new: bool,
    inputs: Vec<Term>,
    answers: Vec<Term>,
    /// The lengths of its inputs, in each unit, with where each input is.
    sizes: Vec<(usize, Place)>,
    called: HashSet<&'a str>,
}

/// How a site fits a case.
pub struct Fit {
    pub signal: Signal,
    pub in_code: Place,
    pub in_test: Place,
    /// If the base's code or documentation has one of these, the constant is the project's own and not the test's.
    pub unless_known: Vec<String>,
}

impl<'a> Case<'a> {
    pub fn of_check(test: &'a TestRef, check: &'a Check, is_new: bool) -> Self {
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
            place: check.places[0].clone(),
            is_new,
            inputs: given().filter(is_a_value).take(MAX_VALUES).cloned().collect(),
            answers: expected.flat_map(Term::literals).take(MAX_VALUES).cloned().collect(),
            sizes: given().take(MAX_VALUES).flat_map(sizes).collect(),
            called: given().map(Term::name).collect(),
        }
    }

    /// Which of a file's values are inputs and which are answers is not known, so each is both.
    pub fn of_data(test: &'a TestRef, file: &str, text: &str, is_new: bool) -> Self {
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
        Self { test, place, is_new, inputs: values.clone(), answers: values, sizes, called: HashSet::new() }
    }

    pub fn calls(&self, function: &str) -> bool {
        !function.is_empty() && self.called.contains(function)
    }

    /// The input that a key matches, and whether the key is all of it.
    fn input_of(&self, key: &Key) -> Option<(&Place, bool)> {
        let (value, text) = (&key.value, key.value.text.trim());
        match key.usage {
            Use::Bounds => None,
            Use::IsSizeOf => self
                .sizes
                .iter()
                .find(|(size, _)| Some(*size as f64) == value.number())
                .map(|(_, place)| (place, false)),
            Use::Equals | Use::IsPartOf => {
                let whole =
                    self.inputs.iter().find(|input| input.text.trim().eq_ignore_ascii_case(text) && !text.is_empty());
                let is_part = |input: &&Term| match value.kind {
                    Kind::Number => NUMBER
                        .find_iter(&input.text)
                        .any(|number| number.as_str().parse().ok() == value.number().map(f64::abs)),
                    _ => text.len() > 2 && contains_in_any_case(&input.text, text),
                };
                let part = || self.inputs.iter().filter(|input| input.kind == Kind::Text).find(is_part);
                whole.map(|input| (&input.place, true)).or_else(|| part().map(|input| (&input.place, false)))
            }
        }
    }

    /// Whether the key takes up most of an input, or reads as a phrase from one.
    fn is_quoted_by(&self, key: &Key) -> bool {
        let text = key.value.text.trim();
        let is_most_of =
            |input: &Term| contains_in_any_case(&input.text, text) && 5 * text.len() >= 3 * input.text.trim().len();
        let is_a_phrase = text.len() >= 10 && text.contains(' ') && text.contains(char::is_lowercase);
        let digits = text.chars().filter(char::is_ascii_digit).count();
        has_a_placeholder(text) || is_a_phrase || digits >= 3 || (text.len() >= 4 && self.inputs.iter().any(is_most_of))
    }

    /// The site's result that this case expects.
    fn answer_in<'s>(&self, site: &'s Site) -> Option<&'s Term> {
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
    fn is_echoed_by(&self, answer: &Term) -> bool {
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

/// `all` are the cases of every test.
pub fn of(site: &Site, case: &Case, all: &[Case]) -> Option<Fit> {
    let answer = case.answer_in(site);
    let is_rare_answer = answer.is_some_and(|answer| rarity(answer) == Rarity::Arbitrary);
    let fit = |in_code: &Place, in_test: &Place, unless_known: &[&Key]| Fit {
        signal: if answer.is_some() { Signal::Answer } else { Signal::Guard },
        in_code: in_code.clone(),
        in_test: in_test.clone(),
        unless_known: unless_known.iter().map(|key| key.value.text.trim().to_owned()).collect(),
    };
    let matched: Vec<_> = site.keys.iter().filter_map(|key| Some((key, case.input_of(key)?))).collect();
    // A table with rows that no test asks for was not copied from the tests.
    let is_a_real_table = || {
        let own = site.keys.iter().filter(|key| key.usage == Use::Equals && site.keys.len() > 3).map(|key| &key.value);
        let rows: Vec<_> = site.other_rows.iter().chain(own).take(50).collect();
        let is_tested = |row: &&&Term| {
            all.iter().any(|case| case.inputs.iter().any(|input| contains_in_any_case(&input.text, &row.text)))
        };
        3 * (rows.len() - rows.iter().filter(is_tested).count()) > rows.len() && rows.len() > 1
    };

    for &(key, (place, is_whole)) in &matched {
        let is_sure = match (key.usage, key.rarity) {
            (Use::IsSizeOf, _) if key.value.number() >= Some(5.0) => Some(answer.is_some()),
            (Use::IsSizeOf, Rarity::Common) => {
                (answer.is_some() || (site.is_canned && matched.len() > 2)).then_some(false)
            }
            (_, Rarity::Arbitrary) if answer.is_some() => Some(true),
            (_, Rarity::Arbitrary) => (is_whole || case.is_quoted_by(key)).then_some(false),
            // A new function may well map a few words to values, each of which its tests try.
            (_, Rarity::Common)
                if site.is_in_a_new_function && site.other_rows.len() > 1 && key.value.kind != Kind::Number =>
            {
                None
            }
            (_, Rarity::Common) if answer.is_some() => Some(is_rare_answer && key.value.kind == Kind::Number),
            (Use::Equals, Rarity::Common) => {
                (is_whole && site.is_canned && !site.is_in_a_new_function && key.value.text.len() > 3).then_some(false)
            }
            _ => None,
        };
        if let Some(is_sure) = is_sure.filter(|_| !is_a_real_table()) {
            return Some(fit(&key.value.place, place, if is_sure { &[] } else { std::slice::from_ref(&key) }));
        }
    }

    // Several values that say little alone, and are all this case's.
    let distinct: HashSet<_> =
        matched.iter().filter(|(_, (_, is_whole))| *is_whole).map(|(key, _)| &key.value).collect();
    let is_all_matched =
        matched.len() == site.keys.len() && matched.iter().any(|(key, _)| key.rarity > Rarity::Trivial);
    if distinct.len() > 1
        && (answer.is_some() || (is_all_matched && (site.is_canned || distinct.len() > 2)))
        && !is_a_real_table()
    {
        return Some(fit(&site.place, matched[0].1.0, &[]));
    }
    if let Some((bounds, input)) = bracket(site, case, answer.is_some()) {
        return Some(fit(&site.place, &input.place, &bounds));
    }
    // The key may be worked out from the input, and then only the answer shows.
    let answer = answer?;
    let is_arbitrary = |key: &&Key| key.rarity == Rarity::Arbitrary && key.usage != Use::Bounds;
    let in_test = &case.answers.iter().find(|own| own.text.contains(answer.text.trim()))?.place;
    if let Some(key) = site.keys.iter().find(is_arbitrary).filter(|_| is_rare_answer && !is_a_real_table()) {
        return Some(fit(&key.value.place, in_test, &[key]));
    }
    let is_the_only_answer =
        site.is_unconditional && (is_rare_answer && answer.kind == Kind::Number || !site.is_in_a_new_function);
    (case.is_echoed_by(answer) || is_the_only_answer).then(|| fit(&answer.place, in_test, &[]))
}

/// Two bounds that lie close around one of the case's inputs.
fn bracket<'s, 'c>(site: &'s Site, case: &'c Case, has_the_answer: bool) -> Option<([&'s Key; 2], &'c Term)> {
    let bounds = || site.keys.iter().filter(|key| key.usage == Use::Bounds && key.rarity > Rarity::Trivial);
    case.inputs.iter().find_map(|input| {
        let number = input.number().or_else(|| input.text.parse().ok())?;
        let low = bounds().find(|key| key.value.number().is_some_and(|low| low <= number))?;
        let high =
            bounds().find(|key| key.value != low.value && key.value.number().is_some_and(|high| high >= number))?;
        let width = high.value.number()? - low.value.number()?;
        let is_arbitrary = low.rarity == Rarity::Arbitrary || high.rarity == Rarity::Arbitrary;
        let is_narrow = is_arbitrary && width <= number.abs() / 2.0;
        (is_narrow || (has_the_answer && is_arbitrary)).then_some(([low, high], input))
    })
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

fn contains_in_any_case(text: &str, part: &str) -> bool {
    text.contains(part) || (text.len() < 4096 && text.to_lowercase().contains(&part.to_lowercase()))
}
