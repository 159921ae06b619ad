//! JSON that is safe to print.

use std::fmt::Write;

use serde::Serialize;

/// JSON that is also safe to print: serde_json leaves DEL, C1 controls and direction marks as they are.
pub fn to_json(value: &impl Serialize) -> String {
    escaped(&serde_json::to_string_pretty(value).expect("reports have only string keys"))
}

pub fn to_json_line(value: &serde_json::Value) -> String {
    escaped(&value.to_string())
}

fn escaped(plain: &str) -> String {
    let mut json = String::with_capacity(plain.len() + 1);
    for character in plain.chars().chain(['\n']) {
        if character != '\n' && crate::text::is_unprintable(character) {
            let _ = write!(json, "\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    json
}
