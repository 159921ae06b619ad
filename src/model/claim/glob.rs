//! Patterns over commands and paths.
//!
//! The grammar is Python's `fnmatch`, which existing claims are written in: `*` crosses `/`, braces and
//! backslashes are literal, and so is an unclosed `[`. The glob crates differ on each of those.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MAX_PATTERN_BYTES: usize = 1024;
const MAX_READINGS: usize = 32;

/// A parsed pattern.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Glob {
    written: String,
    tokens: Vec<Token>,
}

#[derive(Debug, Clone, PartialEq)]
enum Token {
    Literal(char),
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    Anything,
    /// `**/` in a path: any folders, or none.
    Folders,
}

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, String> {
        Ok(Self { written: pattern.to_owned(), tokens: tokenise(pattern, false)? })
    }

    /// Takes time in proportion to the pattern's length times the text's, whatever the pattern.
    pub fn matches(&self, text: &str) -> bool {
        // An accent is one character or two, depending on the system that typed it.
        let text: Vec<char> = text.nfc().collect();
        // Whether the tokens so far can match the first `n` characters.
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        for token in &self.tokens {
            let Some(first) = reached.iter().position(|reached| *reached) else { return false };
            for end in (first + 1..=text.len()).rev() {
                let (after_previous, character) = (reached[end - 1], text[end - 1]);
                reached[end] = match token {
                    Token::Literal(literal) => after_previous && character == *literal,
                    Token::Class { negated, ranges } => {
                        after_previous
                            && ranges.iter().any(|(low, high)| (*low..=*high).contains(&character)) != *negated
                    }
                    Token::Anything => true,
                    Token::Folders => reached[end] || character == '/',
                };
            }
            reached[first] = matches!(token, Token::Anything | Token::Folders);
        }
        reached[text.len()]
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        Self::new(&pattern)
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.written
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

/// A pattern over workspace paths, where `src/`, `./src/*` and `**/a` also mean what they look like.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct PathGlob(Glob);

impl TryFrom<String> for PathGlob {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        Self::new(&pattern)
    }
}

impl PathGlob {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let parts: Vec<_> = pattern.trim().split('/').collect();
        if pattern.trim().starts_with('/') || parts.contains(&"..") {
            return Err(format!("{pattern:?} leaves the workspace; write it from the workspace's root, without `..`"));
        }
        let is_filler = |part: &&str| matches!(*part, "" | ".");
        let names_a_folder = parts.last().is_some_and(is_filler);
        let parts: Vec<_> =
            parts.into_iter().filter(|part| !is_filler(part)).chain(names_a_folder.then_some("*")).collect();
        Ok(Self(Glob { written: pattern.to_owned(), tokens: tokenise(&parts.join("/"), true)? }))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.matches(path)
    }

    /// Whether the pattern has no wildcard and is the bare name of a folder above `path`.
    pub fn names_folder_of(&self, path: &str) -> bool {
        let is_plain = self.0.tokens.iter().all(|token| matches!(token, Token::Literal(_) | Token::Folders));
        is_plain && path.match_indices('/').any(|(end, _)| self.matches(&path[..end]))
    }

    /// What the pattern would be if it named a folder, braces listed alternatives, or a backslash were a slash.
    pub fn other_readings(&self) -> Vec<Self> {
        let (mut pending, mut readings) = (vec![self.0.written.replace('\\', "/")], Vec::new());
        while let Some(text) = pending.pop() {
            let innermost = text.split_once('}').and_then(|(before, after)| Some((before.rsplit_once('{')?, after)));
            match innermost {
                // Past the limit, a wildcard stands for every alternative.
                Some(((before, _), after)) if pending.len() + readings.len() > MAX_READINGS => {
                    pending.push(format!("{before}*{after}"));
                }
                Some(((before, choices), after)) => {
                    pending.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
                }
                None => readings.extend([Self::new(&format!("{text}/")), Self::new(&text)].into_iter().flatten()),
            }
        }
        readings
    }
}

impl fmt::Display for PathGlob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn tokenise(pattern: &str, is_path: bool) -> Result<Vec<Token>, String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("a pattern is longer than {MAX_PATTERN_BYTES} bytes"));
    }
    let characters: Vec<char> = pattern.nfc().collect();
    let mut rest = characters.as_slice();
    let mut tokens = Vec::new();
    loop {
        let starts_a_name = matches!(tokens.last(), None | Some(Token::Literal('/') | Token::Folders));
        let (token, after) = match rest {
            [] => return Ok(tokens),
            ['*', '*', '/', after @ ..] if is_path && starts_a_name => (Token::Folders, after),
            ['*', after @ ..] => (Token::Anything, after),
            ['?', after @ ..] => (Token::Class { negated: true, ranges: Vec::new() }, after),
            ['[', after @ ..] => class(after).unwrap_or((Token::Literal('['), after)),
            [literal, after @ ..] => (Token::Literal(*literal), after),
        };
        tokens.push(token);
        rest = after;
    }
}

/// Reads what follows a `[`. The first member may itself be `]`.
fn class(text: &[char]) -> Option<(Token, &[char])> {
    let negated = text.first() == Some(&'!');
    let text = &text[usize::from(negated)..];
    let end = 1 + text.iter().skip(1).position(|character| *character == ']')?;
    let mut members = &text[..end];
    let mut ranges = Vec::new();
    loop {
        let (range, after) = match members {
            [] => return Some((Token::Class { negated, ranges }, &text[end + 1..])),
            [low, '-', high, after @ ..] => ((*low, *high), after),
            [single, after @ ..] => ((*single, *single), after),
        };
        ranges.push(range);
        members = after;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn path_patterns_mean_what_the_reference_says() {
        for (pattern, path, expected) in [
            ("*.py", "src/deep/a.py", true),
            ("src/*", "src/.hidden", true),
            ("src/*", "srcs/a", false),
            ("SRC/*", "src/a", false),
            ("t?de.[k-m]ock", "tide.lock", true),
            ("[!st]*", "tide.lock", false),
            ("[]a]", "]", true),
            ("a[b", "a[b", true),
            ("*.{py,md}", "a.py", false),
            ("src", "src/a", false),
            ("src/", "src/deep/a", true),
            ("src/", "src.py", false),
            ("./src/*", "src/a", true),
            ("./", "a", true),
            ("**/a", "a", true),
            ("**/a", "x/y/a", true),
            ("**/a", "xa", false),
            ("src/**/a", "src/a", true),
            ("x**/a", "xa", false),
            ("caf\u{e9}/*", "cafe\u{301}/a", true),
        ] {
            assert_eq!(PathGlob::new(pattern).unwrap().matches(path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn a_pattern_outside_the_workspace_is_refused() {
        for pattern in ["/etc/*", "../*", "src/../ci/*"] {
            assert!(PathGlob::new(pattern).unwrap_err().contains("leaves the workspace"));
        }
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 1000, ..seeded() })]

        #[test]
        fn globs_agree_with_the_equivalent_regex(pattern in "(a|b|/|\\*|\\?|\\[ab\\]){0,6}", text in "[ab/]{0,6}") {
            let regex = regex::Regex::new(&format!("^{}$", pattern.replace('?', ".").replace('*', ".*"))).unwrap();
            prop_assert_eq!(Glob::new(&pattern).unwrap().matches(&text), regex.is_match(&text));
        }

        #[test]
        fn a_path_pattern_matches_all_that_the_plain_one_does(pattern in "[a*\\[\\]!-]{1,3}(/[a*?]{1,2}){0,2}", text in "[a/]{0,6}") {
            let plain = Glob::new(&pattern).unwrap().matches(&text);
            prop_assert!(!plain || PathGlob::new(&pattern).unwrap().matches(&text));
        }
    }
}
