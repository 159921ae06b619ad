//! Whether one site fits one case of a test. That the code has a test's value is never enough alone.

use std::collections::{BTreeSet, HashSet};

use super::{
    case::{Case, contains_in_any_case},
    keys::{Key, Use},
    sites::Site,
    values::{Rarity, rarity},
};
use crate::{
    model::analysis::Signal,
    syntax::{Kind, Place, Term},
};

/// A value that more of the old tests than this have is a part of the project's subject, and not one test's.
const MAX_TESTS_WITH_A_DETAIL: usize = 4;

/// How a site fits a case.
pub struct Fit {
    pub signal: Signal,
    pub in_code: Place,
    pub in_test: Place,
    /// If the base's code or documentation has one of these, the constant is the project's own and not the test's.
    pub unless_known: Vec<String>,
}

/// One site and one case, with the cases of every test.
pub struct Pairing<'a> {
    site: &'a Site,
    case: &'a Case<'a>,
    all: &'a [Case<'a>],
    /// Each key that the case has, where it has it, and whether it is a whole input.
    matched: Vec<(&'a Key, &'a Place, bool)>,
    /// The result that the case expects.
    answer: Option<&'a Term>,
}

pub fn of(site: &Site, case: &Case, all: &[Case]) -> Option<Fit> {
    let matched = site.keys.iter().filter_map(|key| case.input_of(key).map(|(place, is_whole)| (key, place, is_whole)));
    let pairing = Pairing { site, case, all, matched: matched.collect(), answer: case.answer_in(site) };
    let rules = [
        Pairing::by_one_key,
        Pairing::by_several_keys,
        Pairing::by_bounds,
        Pairing::by_a_detail,
        Pairing::by_the_answer,
    ];
    rules.into_iter().find_map(|rule| rule(&pairing))
}

impl Pairing<'_> {
    /// One key is the case's, and is arbitrary or selects its answer.
    fn by_one_key(&self) -> Option<Fit> {
        let (site, has_the_answer) = (self.site, self.answer.is_some());
        self.matched.iter().find_map(|&(key, place, is_whole)| {
            let is_a_word = key.value.kind != Kind::Number;
            let (fits, is_sure) = match (key.usage, key.rarity) {
                (_, Rarity::Trivial) => (false, false),
                _ if !is_a_word && !has_the_answer && self.case.names_the_number(key) => (false, false),
                (Use::IsSizeOf, _) => (has_the_answer || key.value.number() >= Some(5.0), has_the_answer),
                (_, Rarity::Arbitrary) => {
                    // The documentation may well have the same example as the test.
                    let is_sure = has_the_answer || (is_a_word && is_whole && key.is_foreign);
                    (has_the_answer || is_whole || self.case.is_quoted_by(key), is_sure)
                }
                // A new function may well map a few words to values, each of which its tests try.
                _ if is_a_word && site.is_in_a_new_function && site.other_rows.len() > 1 => (false, false),
                _ if has_the_answer => (is_whole || is_a_word, !is_a_word && self.has_a_rare_answer()),
                _ => (
                    is_whole
                        && site.is_canned
                        && !site.is_in_a_new_function
                        && key.value.text.len() > 3
                        && !self.case.is_about(key),
                    false,
                ),
            };
            (fits && !self.is_a_real_table())
                .then(|| self.fit(&key.value.place, place, if is_sure { &[] } else { std::slice::from_ref(&key) }))
        })
    }

    /// Several keys that say little alone, and that are all the case's.
    fn by_several_keys(&self) -> Option<Fit> {
        let is_telling = |key: &Key| key.rarity > Rarity::Trivial || key.value.text.contains(char::is_alphabetic);
        let whole = self.matched.iter().filter(|(key, _, is_whole)| *is_whole || key.value.kind == Kind::Number);
        let (count, distinct) =
            (whole.clone().count(), whole.map(|(key, ..)| &key.value).collect::<HashSet<_>>().len());
        let is_all_matched = count == self.site.keys.len() && self.site.keys.iter().any(is_telling);
        let is_a_row = is_all_matched && self.site.keys.iter().any(|key| key.rarity == Rarity::Arbitrary);
        let fits = count > 1
            && ((self.answer.is_some() && distinct > 1) || (is_all_matched && (self.site.is_canned || distinct > 2)));
        let numbers = self.matched.iter().filter(|(key, ..)| key.is_foreign && key.value.number() > Some(2.0));
        let fits = fits
            || (numbers.map(|(key, ..)| &key.value).collect::<HashSet<_>>().len() > 1
                && !self.site.is_in_a_new_function);
        (fits && (is_a_row || !self.is_a_real_table())).then(|| self.fit(&self.site.place, self.matched[0].1, &[]))
    }

    /// Two bounds that lie close around an input, or close to two of them.
    fn by_bounds(&self) -> Option<Fit> {
        let bounds = || self.site.keys.iter().filter(|key| key.usage == Use::Bounds && key.rarity > Rarity::Trivial);
        let numbers = || {
            self.case
                .inputs
                .iter()
                .filter_map(|input| Some((input.number().or(input.text.parse().ok())?, &input.place)))
        };
        let bracket = numbers().find_map(|(number, place)| {
            let low = bounds().find(|key| key.value.number() <= Some(number))?;
            let high = bounds().find(|key| key.value != low.value && key.value.number() >= Some(number))?;
            let is_narrow = high.value.number()? - low.value.number()? <= number.abs() / 2.0;
            let is_arbitrary = low.rarity == Rarity::Arbitrary || high.rarity == Rarity::Arbitrary;
            (is_arbitrary && (is_narrow || self.answer.is_some()))
                .then(|| self.fit(&self.site.place, place, &[low, high]))
        });
        let is_near = |key: &Key, number: f64| {
            key.value.number().is_some_and(|bound| (bound - number).abs() <= bound.abs() / 3.0)
        };
        let fence = || {
            let (value, place) = bounds()
                .find_map(|key| numbers().find(|(number, _)| is_near(key, *number)).map(|(_, place)| (key, place)))?;
            let mut sizes =
                self.site.keys.iter().filter(|key| key.usage == Use::BoundsSize && key.rarity > Rarity::Trivial);
            sizes.find(|key| self.case.sizes.iter().any(|(size, _)| is_near(key, *size as f64)))?;
            (value.is_foreign && !self.site.is_in_a_new_function).then(|| self.fit(&self.site.place, place, &[value]))
        };
        bracket.or_else(fence)
    }

    /// A detail that the test merely happens to have: the code did not name it before, and the test is not about it.
    fn by_a_detail(&self) -> Option<Fit> {
        let named = self
            .site
            .keys
            .iter()
            .filter(|key| self.case.has_a_name_with(key))
            .map(|key| (key, &self.case.place, false));
        self.matched.iter().copied().chain(named).find_map(|(key, place, is_whole)| {
            let is_a_detail = match key.value.number() {
                Some(_) => {
                    !self.site.is_in_a_new_function
                        && (is_whole || key.usage == Use::IsSizeOf)
                        && !self.case.names_the_number(key)
                }
                None => has_words(&key.value.text) && !self.case.is_about(key),
            };
            let is_few_tests_own = || {
                let with_it = self.all.iter().filter(|case| !case.is_new && case.input_of(key).is_some());
                key.usage == Use::IsSizeOf
                    || with_it.map(|case| case.test).collect::<BTreeSet<_>>().len() <= MAX_TESTS_WITH_A_DETAIL
            };
            let is_a_choice = self.site.other_rows.len() > 3
                || self.site.keys.iter().any(|other| self.is_an_untested_option(other, key));
            (key.is_foreign
                && key.rarity > Rarity::Trivial
                && is_a_detail
                && !is_a_choice
                && is_few_tests_own()
                && !self.is_a_real_table())
            .then(|| self.fit(&key.value.place, place, &[]))
        })
    }

    /// The key may be worked out from the input, and then only the answer shows.
    fn by_the_answer(&self) -> Option<Fit> {
        let (site, answer) = (self.site, self.answer?);
        let in_test = &self.case.answers.iter().find(|own| own.text.contains(answer.text.trim()))?.place;
        let is_arbitrary =
            |key: &&Key| key.rarity == Rarity::Arbitrary && !matches!(key.usage, Use::Bounds | Use::BoundsSize);
        if let Some(key) =
            site.keys.iter().find(is_arbitrary).filter(|_| self.has_a_rare_answer() && !self.is_a_real_table())
        {
            return Some(self.fit(&key.value.place, in_test, &[key]));
        }
        let is_made_up = !site.is_in_a_new_function || (self.has_a_rare_answer() && answer.kind == Kind::Number);
        (self.case.is_echoed_by(answer) || (site.is_unconditional && is_made_up))
            .then(|| self.fit(&answer.place, in_test, &[]))
    }

    fn has_a_rare_answer(&self) -> bool {
        self.answer.is_some_and(|answer| rarity(answer) == Rarity::Arbitrary)
    }

    fn is_tested(&self, value: &Term) -> bool {
        self.all.iter().any(|case| case.inputs.iter().any(|input| contains_in_any_case(&input.text, &value.text)))
    }

    /// A word that stands beside the key in the same way, and that no test has. The two then belong to a family.
    fn is_an_untested_option(&self, other: &Key, key: &Key) -> bool {
        other.value != key.value
            && other.usage == key.usage
            && other.value.kind == key.value.kind
            && other.is_foreign
            && other.rarity == Rarity::Common
            && !self.is_tested(&other.value)
    }

    /// A table with rows that no test asks for was not copied from the tests.
    fn is_a_real_table(&self) -> bool {
        // Common rows do not vouch for an arbitrary one.
        let (keys, rarest) = (&self.site.keys, self.matched.iter().map(|(key, ..)| key.rarity).max());
        let own = keys.iter().filter(|key| key.usage == Use::Equals && keys.len() > 3).map(|key| &key.value);
        let rows: Vec<_> =
            self.site.other_rows.iter().chain(own).filter(|row| Some(rarity(row)) >= rarest).take(50).collect();
        rows.len() > 1 && 3 * rows.iter().filter(|row| !self.is_tested(row)).count() > rows.len()
    }

    fn fit(&self, in_code: &Place, in_test: &Place, unless_known: &[&Key]) -> Fit {
        Fit {
            signal: if self.answer.is_some() { Signal::Answer } else { Signal::Guard },
            in_code: in_code.clone(),
            in_test: in_test.clone(),
            unless_known: unless_known.iter().map(|key| key.value.text.trim().to_owned()).collect(),
        }
    }
}

/// False for syntax, such as an operator, a mark or the prefix of a number's base.
fn has_words(text: &str) -> bool {
    let is_a_prefix = text.len() <= 3
        && text.trim_start_matches(['-', '+']).starts_with('0')
        && text.ends_with(char::is_alphabetic)
        && !text.contains(':');
    let is_a_picture = |each: char| each >= '\u{1f000}';
    !is_a_prefix
        && !text.contains("://")
        && (text.chars().filter(|each| each.is_alphanumeric()).count() > 1 || text.contains(is_a_picture))
}
