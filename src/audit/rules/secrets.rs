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

const PLACEHOLDERS: [&str; 17] = [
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

static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    ascii(
        r#"(?i: password | passwd | secret | token | (?:api|access|private|secret)[_-]?key ) ["'\]]{0,2} [\x20\t]* [:=] [\x20\t]*
            (?<quote>["']?) (?<value>[\w/+=@!%&*^~.-]{6,})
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
    let is_for_secrets = name == ".env" || name.starts_with(".env.") || [".npmrc", ".pypirc"].contains(&name.as_str());
    let kind = |range: &Range<usize>| {
        if bytes[range.clone()].starts_with(b"-----") { "a private key" } else { "an issuer's token" }
    };
    let mut found: Vec<_> = tokens_in(bytes).map(|range| (range.clone(), kind(&range))).collect();
    for each in ASSIGNED.captures_iter(bytes) {
        let is_quoted = each.name("quote").is_some_and(|quote| !quote.is_empty());
        let is_literal =
            |value: &[u8]| value.len() >= 16 && looks_random(value) && (is_quoted || !value.contains(&b'.'));
        let value = each.name("value").filter(|own| {
            is_literal(own.as_bytes()) || (is_for_secrets && !own.as_bytes().iter().all(u8::is_ascii_digit))
        });
        let [password, key] =
            ["password", "key"].map(|group| each.name(group).filter(|own| looks_random(own.as_bytes())));
        let kinds = [
            (value, "a value assigned to a secret's name"),
            (password, "a password in a URL"),
            (key, "an issuer's token"),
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
