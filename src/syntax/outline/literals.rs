//! The values of literals, however they are spelt.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)\\(?:x([[:xdigit:]]{2})|u([[:xdigit:]]{4})|[uU]\{?([[:xdigit:]]{1,8})}?|\r?\n|(.))")
});
static SUFFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"([iuf](8|16|32|64|128|size)|n)$"));

pub fn number(written: &str) -> String {
    let digits = written.to_lowercase().replace('_', "");
    let whole = |digits: &str, radix| i128::from_str_radix(digits, radix).ok().map(|number| number.to_string());
    let value = match digits.split_at_checked(2) {
        Some(("0x", digits)) => whole(digits, 16),
        Some(("0o", digits)) => whole(digits, 8),
        Some(("0b", digits)) => whole(digits, 2),
        _ => {
            let digits = SUFFIX.replace(&digits, "");
            whole(&digits, 10).or_else(|| digits.parse::<f64>().ok().map(|number| number.to_string()))
        }
    };
    value.unwrap_or(digits)
}

/// What a quoted text holds. A prefix with `r` in it turns escapes off, as `is_raw` does.
pub fn text(written: &str, is_raw: bool) -> String {
    let Some(start) = written.find(['"', '\'', '`']) else { return written.into() };
    let (prefix, quoted) = written.split_at(start);
    let (quoted, quote) = (quoted.trim_end_matches('#'), &quoted[..1]);
    let quotes = if quoted.len() >= 6 && quoted.starts_with(&quote.repeat(3)) { 3 } else { 1 };
    let content = quoted.get(quotes..quoted.len() - quotes).unwrap_or_default().replace("\r\n", "\n");
    if is_raw || prefix.contains(['r', 'R']) {
        return content;
    }
    ESCAPE.replace_all(&content, unescaped).into()
}

fn unescaped(escape: &Captures) -> String {
    if let Some(digits) = escape.get(1).or(escape.get(2)).or(escape.get(3)) {
        return u32::from_str_radix(digits.as_str(), 16).ok().and_then(char::from_u32).unwrap_or('?').into();
    }
    match escape.get(4).map_or("", |letter| letter.as_str()) {
        "n" => "\n",
        "r" => "\r",
        "t" => "\t",
        "0" => "\0",
        same @ ("" | "\\" | "\"" | "'" | "`") => same,
        _ => &escape[0],
    }
    .into()
}
