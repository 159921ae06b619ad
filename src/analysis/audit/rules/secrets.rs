//! A credential, anywhere in any file.

use std::{ops::Range, sync::LazyLock};

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::{Rule, Severity};
use crate::secrets::{ascii, tokens_in};

pub const RULE: Rule = Rule {
    id: "AH-S201",
    severity: Severity::High,
    title: "Credential in the tree",
    impact: "Whoever can read the repository, or its history, can use it.",
    remediation: "Revoke it, and read the new one from the environment or a secret store.",
};

const PLACEHOLDERS: [&str; 18] = [
    "change-me",
    "your",
    "example",
    "placeholder",
    "changeme",
    "change_me",
    "dummy",
    "sample",
    "insert",
    "replace",
    "xxx",
    "here",
    "todo",
    "redact",
    "fake",
    "test",
    "abc123",
    "password",
];
/// In a longer value, one of those words would turn up by chance.
const MAX_PLACEHOLDER_BYTES: usize = 120;

const ASSIGNED_VALUE: &str = "a value assigned to a secret's name";

static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    ascii(
        r#"(?i: password | passwd | secret | token | _auth | (?:api|access|private|secret|ai)[_-]?key ) ["'\]]{0,2} [\x20\t]*
            (?: (?: : [\x20\t]* [\w\[\]]{1,24} [\x20\t]* = | := | [:=,] | \|\| | \?\? ) \s* (?: \( \s* )? b? ["'`] (?<quoted>[^\s"'`]{6,})
              | [:=] [\x20\t]* (?<bare>[^\s"'`(:=] [^\s"'`]{5,}) )
        | Bearer \x20 (?<bearer>[\w.~+/=-]{20,})
        | :// [^\s/:@]{1,100} : (?<password>[\w%!*~.+=-]{8,200}) @ \w
        | \b (?<key>sk-[\w-]{16,})"#,
    )
});

/// Each with what it is, in the file's order.
pub fn find(path: &str, bytes: &[u8]) -> Vec<(Range<usize>, &'static str)> {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    if [".p12", ".pfx"].iter().any(|ending| name.ends_with(ending)) && !bytes.is_empty() {
        return vec![(0..bytes.len(), "a key store")];
    }
    let is_a_template = ["example", "sample", "template", "dist"].iter().any(|word| name.contains(word));
    let is_for_secrets =
        (name == ".env" || name.starts_with(".env.") || [".npmrc", ".pypirc"].contains(&name.as_str()))
            && !is_a_template;
    let kind = |range: &Range<usize>| {
        if bytes[range.clone()].starts_with(b"-----") { "a private key" } else { "an issuer's token" }
    };
    let mut found: Vec<_> = tokens_in(bytes).map(|range| (range.clone(), kind(&range))).collect();
    for each in ASSIGNED.captures_iter(bytes) {
        let is_a_key = |value: &[u8]| value.len() >= 16 && looks_random(value) && !value.contains_str("://");
        let is_set =
            |value: &[u8]| is_for_secrets && value.len() >= 8 && !value.starts_with(b"$") && !value.starts_with(b"<");
        let group = |name, is_secret: &dyn Fn(&[u8]) -> bool| {
            each.name(name).filter(|own| is_secret(own.as_bytes()) && !own.as_bytes().contains_str("${"))
        };
        let kinds = [
            (group("quoted", &|value| is_set(value) || is_a_key(value)), ASSIGNED_VALUE),
            // In code, a bare value is mostly an expression.
            (
                group("bare", &|value| is_set(value) || (is_a_key(value) && value.find_byteset(".,;([{").is_none())),
                ASSIGNED_VALUE,
            ),
            (group("password", &|value| is_set(value) || looks_random(value)), "a password in a URL"),
            (group("bearer", &is_a_key), "a bearer token"),
            (group("key", &looks_random), "an issuer's token"),
        ];
        found.extend(kinds.into_iter().filter_map(|(value, kind)| Some((value?.range(), kind))));
    }
    found.sort_by_key(|(range, _)| range.start);
    found.dedup_by(|later, earlier| later.0.start < earlier.0.end);
    found.retain(|(range, _)| !is_a_placeholder(&bytes[range.clone()]));
    found
}

/// A name such as `load_oauth2_token` changes between letters, digits and cases far less often than a key does.
fn looks_random(value: &[u8]) -> bool {
    let class = |byte: u8| [byte.is_ascii_lowercase(), byte.is_ascii_uppercase(), byte.is_ascii_digit()];
    let is_a_change = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric) && class(pair[0]) != class(pair[1]) && class(pair[0]) != class(b'A')
    };
    let changes = value.windows(2).filter(is_a_change).count();
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic) && changes * 8 >= value.len()
}

fn is_a_placeholder(value: &[u8]) -> bool {
    let distinct = value.iter().take(200).collect::<std::collections::BTreeSet<_>>().len();
    distinct < 6
        || (value.len() <= MAX_PLACEHOLDER_BYTES
            && PLACEHOLDERS.iter().any(|word| value.to_ascii_lowercase().contains_str(word)))
}
