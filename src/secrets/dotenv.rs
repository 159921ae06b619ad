//! Masks what a workspace's own `.env` files hold, by value, since such a secret need not look like one.

use std::{collections::BTreeSet, sync::LazyLock};

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use regex::Regex;

use super::MASK;
use crate::text::pattern;

/// Shorter values are settings such as `true` and `8080`, unless their name says otherwise.
const MIN_LENGTH: usize = 6;
const MIN_LENGTH_IF_NAMED: usize = 4;
/// Runners abbreviate long values, so any piece of a random one that is this long is masked too.
const PIECE_LENGTH: usize = 8;
/// A word of only letters, or only digits, counts as random from this length.
const LONG_WORD: usize = 20;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?mx) ^[\ \t]* (?:export[\ \t]+)? (?<name>[\w.-]+) [\ \t]* [=:] [\ \t]*
            (?: "(?<double>(?:[^"\\]|\\[\s\S])*)" | '(?<single>[^']*)' | `(?<backtick>[^`]*)` | (?<bare>.*) )"#,
    )
});
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"://[^:/@\s]*:([^/\s]+)@|(?i:pass(?:word)?|pwd|secret|token|key)=([^&;\s]+)"));
static TELLING_NAME: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)pass|pwd|secret|token|key|pin|salt|auth"));

/// The values to mask.
#[derive(Clone, Default)]
pub struct KnownSecrets(Option<AhoCorasick>);

/// Whether a file of this name holds variables for a program's environment.
pub fn is_dotenv(path: &[u8]) -> bool {
    let name = path.rsplit_str("/").next().unwrap_or_default().to_ascii_lowercase();
    let is_a_template = [".example", ".sample", ".template", ".dist"].iter().any(|word| name.contains_str(word));
    let is_named_so = [".env", ".flaskenv", ".dev.vars", ".secrets"].iter().any(|start| name.starts_with_str(start))
        || name.ends_with_str(".env");
    is_named_so && !is_a_template
}

/// Each line of each value that could be a secret.
pub fn values_in(text: &str) -> BTreeSet<String> {
    let mut values = BTreeSet::new();
    for found in ASSIGNMENT.captures_iter(text) {
        let quoted = ["double", "single", "backtick"].iter().find_map(|group| found.name(group));
        let value = match quoted {
            Some(quoted) => quoted.as_str(),
            None => found["bare"].split(" #").next().unwrap_or_default(),
        };
        let shortest = if TELLING_NAME.is_match(&found["name"]) { MIN_LENGTH_IF_NAMED } else { MIN_LENGTH };
        let lines = value.lines().flat_map(|line| line.split(r"\n")).map(str::trim);
        let is_a_switch = |line: &str| ["true", "false", "none", "null"].contains(&line.to_lowercase().as_str());
        values.extend(lines.filter(|line| line.len() >= shortest && !is_a_switch(line)).map(String::from));
        for part in URL_PASSWORD.captures_iter(value).map(|found| found.extract::<1>().1[0]) {
            let decoded = percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
            values.extend([part.to_owned(), decoded].into_iter().filter(|part| part.len() >= MIN_LENGTH_IF_NAMED));
        }
    }
    values
}

impl KnownSecrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut patterns = BTreeSet::new();
        for value in values {
            let has = |word: &str, kind: fn(&u8) -> bool| word.as_bytes().iter().any(kind);
            let words = value.split(|character: char| !character.is_ascii_alphanumeric());
            let is_mixed = |word: &str| has(word, u8::is_ascii_digit) && has(word, u8::is_ascii_alphabetic);
            for word in words.filter(|word| word.len() >= LONG_WORD || is_mixed(word)) {
                patterns.extend(word.as_bytes().windows(PIECE_LENGTH).map(Vec::from));
            }
            // As a program has it once it is read, and as a quoted string shows it.
            let unescaped = value.replace(r#"\""#, "\"").replace(r"\\", r"\");
            let quoted = [value.escape_debug().to_string(), value.replace('\\', r"\\").replace('"', r#"\""#)];
            patterns.extend(quoted.into_iter().chain([unescaped, value]).map(String::into_bytes));
        }
        Self((!patterns.is_empty()).then(|| AhoCorasick::new(patterns).expect("the files' size is limited")))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn mask(&self, text: &mut Vec<u8>) {
        let Some(patterns) = &self.0 else { return };
        let mut is_secret = vec![false; text.len()];
        for found in patterns.find_overlapping_iter(text.as_slice()) {
            is_secret[found.range()].fill(true);
        }
        let (mut masked, mut start) = (Vec::new(), 0);
        for run in is_secret.chunk_by(bool::eq) {
            masked.extend(if run[0] { MASK.as_bytes() } else { &text[start..start + run.len()] });
            start += run.len();
        }
        *text = masked;
    }

    pub fn mask_text(&self, text: &mut String) {
        let mut bytes = std::mem::take(text).into_bytes();
        self.mask(&mut bytes);
        *text = String::from_utf8_lossy(&bytes).into_owned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(file: &str, text: &str) -> String {
        let mut text = text.to_owned();
        KnownSecrets::new(values_in(file)).mask_text(&mut text);
        text
    }

    #[test]
    fn a_value_goes_however_it_is_written_or_shown() {
        for (file, shown) in [
            ("A=plainwords", "plainwords"),
            ("# note\r\n\r\nexport A = two words # why\r\n", "two words"),
            ("A='it # stays'", "it # stays"),
            ("A=\"first line\nsecond line\"\nB=1", "second line"),
            (r#"A="say \"when\"""#, r#"say "when""#),
            (r"A=back\slash", r"back\\slash"),
            ("PIN=4821", "4821"),
            ("A=mysql://ann:Zq81mmK2pW7x@db/shop", "81mmK2pW7x"),
            ("A=postgres://app:Correct%20Horse@db/shop", "Correct Horse"),
            ("A=Server=db;Password=OnlyLetters;", "OnlyLetters"),
            ("A=wintersunsetoverthemountainrange", "wintersunset"),
            ("A=pässwört", "pässwört"),
        ] {
            assert_eq!(masked(file, &format!("got <{shown}>")), "got <[masked]>", "{file}");
        }
    }

    #[test]
    fn settings_and_other_words_stay() {
        let text = "true on port 8080 of localhost: false";
        assert_eq!(masked("DEBUG=true\nPORT=8080\nAUTH=false\nEMPTY=\nURL=http://localhost/a", text), text);
    }

    #[test]
    fn files_of_variables_are_known_by_name() {
        assert!(
            [".env", "api/.env.local", "deploy/Prod.ENV", ".envrc", ".dev.vars"]
                .iter()
                .all(|path| is_dotenv(path.as_bytes()))
        );
        assert!(![".env.example", "env.py", ".env/notes"].iter().any(|path| is_dotenv(path.as_bytes())));
    }
}
