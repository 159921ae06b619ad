//! How much a constant says about where it came from.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    syntax::{Kind, Term},
    text::pattern,
};

/// Of time, angles, storage and HTTP. Powers of two and of ten, and their neighbours, are worked out.
const CONVENTIONAL: [u64; 37] = [
    12, 20, 23, 24, 28, 29, 30, 36, 50, 52, 59, 60, 90, 180, 200, 201, 204, 301, 302, 304, 360, 365, 366, 400, 401,
    403, 404, 429, 500, 502, 503, 504, 1900, 1970, 2000, 3600, 86400,
];

/// As a keyword, an option, a unit, a header or a marker is spelt.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(\W{0,3}_{0,2}[A-Za-z]{1,16}([-_./+][A-Za-z]{1,16}){0,2}-?\d{0,3}_{0,2}\W{0,3}|[A-Z]+( [A-Z]+){1,3}|[-+]?0[A-Za-z]?|\W{1,4})$",
    )
});
/// What people write in a test when any value would do.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(foo\w*|bar|baz|qux|spam|hello|world|abc\w*|xyz|alice|bob|john|jane|lorem|acme|example)\b")
});

/// How particular a constant is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rarity {
    /// Zero, one, empty or a single character: what general code guards against.
    Trivial,
    /// A word, or a small or conventional number, which general code may well name.
    Common,
    Arbitrary,
}

pub fn rarity(value: &Term) -> Rarity {
    match (value.kind, value.number().map(f64::abs)) {
        (Kind::Number, Some(size)) if size <= 2.0 && size.fract() == 0.0 => Rarity::Trivial,
        (Kind::Number, Some(size)) if is_conventional(size) => Rarity::Common,
        (Kind::Number, _) => Rarity::Arbitrary,
        (Kind::Text | Kind::Label, _) => {
            let text = value.text.trim();
            if text.len() < 2 || (text.len() < 4 && text.is_ascii() && !text.contains(char::is_alphanumeric)) {
                Rarity::Trivial
            } else if KEYWORD.is_match(text) && !has_a_placeholder(text) {
                Rarity::Common
            } else {
                Rarity::Arbitrary
            }
        }
        _ => Rarity::Trivial,
    }
}

pub fn has_a_placeholder(text: &str) -> bool {
    PLACEHOLDER.is_match(text)
}

fn is_conventional(size: f64) -> bool {
    if size.fract() != 0.0 {
        return size == 0.5 || size.log10().fract() == 0.0;
    }
    let is_round = |near: f64| near.log2().fract() == 0.0 || near.log10().fract() == 0.0;
    size < 10.0 || CONVENTIONAL.contains(&(size as u64)) || is_round(size) || is_round(size + 1.0)
}
