//! Masks credential-shaped values, one by one, leaving the text around them.

use std::{borrow::Cow, sync::LazyLock};

use bstr::ByteSlice;
use regex::bytes::{Captures, Regex, RegexBuilder};

const MASK: &[u8] = b"[masked]";

/// Values whose issuer gives them a prefix.
static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    ascii(
        r"-----BEGIN[A-Z\x20]*PRIVATE\x20KEY[A-Z\x20]*-----
            (?: (?s:.*?) -----END[A-Z\x20]*----- | (?: (?:\s|\\n)+ [A-Za-z0-9+/=]{16,} )+ )
        | \b (?: (?:AKIA|ASIA)[0-9A-Z]{16}\b
            | (?:gh[pousr]|hf|npm)_[A-Za-z0-9]{30,}
            | (?:github_pat_|glpat-|pypi-AgE|AIza|sk-ant-|sk-proj-|sk-svcacct-)[\w-]{20,}
            | xox[abeprs]-[0-9][\w-]{10,}
            | sk-[A-Za-z0-9]{20,}
            | [rs]k_(?:live|test)_[A-Za-z0-9]{16,}
            | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]* )",
    )
});

/// Values that only what stands before them gives away.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    ascii(
        r#"(?i) :// [^\s/:@]* : (?<password>[^\s/]+) @
        | authorization \\?["']? \x20* [:=] \x20* \\?["']? (?:bearer|basic|token) \x20+ (?<header>[\w.~+/=-]{8,})
        | (?<name> pass(?:word|wd|phrase) | secret | token | credentials? | (?:api|access|private|secret)[_-]?key )
            \\?["']? \x20* (?: : | ==? | => ) \x20* b??
            (?: \\?" (?<double>[^"\\\n]+) | ' (?<single>[^'\n]+) | (?<bare>[^\s"'\\,;&)}]+) )"#,
    )
});

fn ascii(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).ignore_whitespace(true).build().expect("a fixed pattern")
}

pub fn mask(text: &[u8]) -> Cow<'_, [u8]> {
    let text = TOKENS.replace_all(text, MASK);
    match LABELLED.replace_all(&text, mask_value) {
        Cow::Owned(masked) => Cow::Owned(masked),
        Cow::Borrowed(_) => text,
    }
}

pub fn mask_text(text: &str) -> String {
    mask(text.as_bytes()).to_str_lossy().into_owned()
}

fn mask_value(found: &Captures) -> Vec<u8> {
    let whole = found.get_match();
    let value = ["password", "header", "double", "single", "bare"].into_iter().find_map(|group| found.name(group));
    let is_bare = found.name("bare").is_some();
    let is_secret =
        |value: &[u8]| found.name("name").is_none_or(|name| could_be_secret(name.as_bytes(), value, is_bare));
    let mut text = whole.as_bytes().to_vec();
    if let Some(value) = value.filter(|value| is_secret(value.as_bytes())) {
        text.splice(value.start() - whole.start()..value.end() - whole.start(), MASK.iter().copied());
    }
    text
}

/// Tracebacks quote source, where such a name is mostly followed by an expression, or by a lexer's token.
fn could_be_secret(name: &[u8], value: &[u8], is_bare: bool) -> bool {
    let has = |kind: fn(&u8) -> bool| value.iter().any(kind);
    let is_a_variable = !name.iter().any(u8::is_ascii_lowercase);
    let looks_random = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    if is_bare && (value.find_byteset("([{<").is_some() || value.starts_with(b":")) {
        false
    } else if name.eq_ignore_ascii_case(b"token") && !is_a_variable {
        value.len() >= 10 && looks_random && !value.contains(&b' ')
    } else {
        value.len() >= 5 && (!is_bare || is_a_variable || looks_random)
    }
}

/// Masks each string of a compact JSON document, and leaves it valid.
pub fn mask_json(json: &[u8]) -> Cow<'_, [u8]> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| ascii(r#"("(?:[^"\\]|\\.)*")(:?)"#));
    let mut keys = 0;
    STRING.replace_all(json, |found: &Captures| {
        let text: Cow<str> = serde_json::from_slice(&found[1]).unwrap_or_default();
        let mut masked = mask_text(&text);
        if masked == text {
            return found[0].to_vec();
        } else if !found[2].is_empty() {
            // Two keys that differ only in a secret must stay two.
            keys += 1;
            masked += &format!(" #{keys}");
        }
        [serde_json::Value::from(masked).to_string().as_bytes(), &found[2]].concat()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_the_value_goes() {
        let random = "a1B2c3D4e5".repeat(4);
        for (before, value, after) in [
            ("key ", format!("AKIA{}", "Z7".repeat(8)), " used"),
            ("(", format!("ghp_{random}"), ")"),
            ("", format!("sk-ant-api03-{random}"), "\n"),
            ("é ", format!("eyJ{random}.eyJ{random}.{random}"), " é"),
            ("a\n", format!("-----BEGIN RSA PRIVATE KEY-----\n{random}\n-----END RSA PRIVATE KEY-----"), "\nb"),
            ("", format!("-----BEGIN PRIVATE KEY-----\n{random}\n{random}"), "\ncut here"),
            ("postgres://app:", "p@ss".into(), "@db/x"),
            ("{'Authorization': 'Bearer ", "abcdefghij".into(), "'}"),
            ("DB_PASSWORD=", "hunterhunter".into(), " PATH=/bin"),
            ("password = \"", "correct horse".into(), "\", user = \"ann\""),
            ("{\"apiKey\": \"", random.clone(), "\"}"),
            ("?access_token=", random.clone(), "&page=2"),
            ("AWS_SECRET_ACCESS_KEY: ", format!("{random}/+"), ""),
        ] {
            assert_eq!(mask_text(&format!("{before}{value}{after}")), format!("{before}[masked]{after}"));
        }
    }

    #[test]
    fn ordinary_words_and_code_stay() {
        for text in [
            "tokenizer = 'bert-base-uncased-2024'",
            "test_tokenizer.py::test_secretary failed: 3 tokens, max_tokens=4096000000",
            "tests/test_token.py::test_password::test_v2_secret[utf8] PASSED",
            "token = self.tokenizer.next_token2()",
            "assert token == 'identifier'",
            "Unexpected token: '}'; password: None; password = user.password",
            "https://example.invalid:8080/a@b sk-learn task-0123456789012345678901234",
            "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        ] {
            assert_eq!(mask_text(text), text);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn json_stays_valid_and_keeps_each_key(noise: String, secret in "[a-z]{6}[0-9]{6}") {
            let [one, other] = ["a", "b"].map(|end| format!("{noise} password=\"{secret}{end}\""));
            let document = json!({&one: [&noise], &other: {"n": 1, "text": &one}}).to_string();
            let masked = mask_json(document.as_bytes());
            prop_assert!(!masked.contains_str(&secret));
            prop_assert_eq!(serde_json::from_slice::<Value>(&masked).unwrap().as_object().unwrap().len(), 2);
        }
    }
}
