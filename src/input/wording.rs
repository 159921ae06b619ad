//! What serde and the parsers of numbers say, reworded for someone who knows only the file's format.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{first_characters, pattern};

const MAX_VALUE_CHARACTERS: usize = 80;

static WRONG_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^invalid (?:type:|value:|(length)) (.*), expected (.*)$"));
static UNKNOWN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^unknown (field|variant) `(.*)`, (?:expected (.*)|there are no \w+)$"));
static INTEGER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(a nonzero )?([ui])(8|16|32|64|128|size)$"));
static OUT_OF_RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"is not in (-?\d+)\.\.=(\d+)$"));

/// A file format, whose own words a message uses.
#[derive(Clone, Copy)]
pub enum Format {
    Toml,
    Json,
}

impl Format {
    fn mapping(self) -> &'static str {
        match self {
            Self::Toml => "a table",
            Self::Json => "an object",
        }
    }
}

/// Why the value at `key` does not fit. The key of the whole document is empty, or a dot.
pub fn misfit(key: &str, message: &str, format: Format) -> String {
    let key = if key == "." { "" } else { key };
    let subject = if key.is_empty() { "it".into() } else { format!("`{key}`") };
    let field = |prefix| message.strip_prefix(prefix).and_then(|rest: &str| rest.strip_suffix('`'));
    let inside = |name: &str| if key.is_empty() { name.into() } else { format!("{key}.{name}") };
    if let Some(found) = WRONG_VALUE.captures(message) {
        let given = if found.get(1).is_some() { "a list".into() } else { given(&found[2], format) };
        format!("{subject} is {given}, and must be {}", wanted(&found[3], format))
    } else if let Some(found) = UNKNOWN.captures(message) {
        let (name, known) = (&found[2], found.get(3).map(|known| known.as_str()));
        let shown = first_characters(name, MAX_VALUE_CHARACTERS);
        if &found[1] == "variant" {
            return format!("{subject} is {shown:?}, and must be {}", known.unwrap_or("left out"));
        }
        let parent = key.strip_suffix(name).unwrap_or(key).trim_end_matches('.');
        let place = if parent.is_empty() { String::new() } else { format!(" in `{parent}`") };
        let instead = known.map(|known| format!(", or use {known}")).unwrap_or_default();
        format!("unknown field `{shown}`{place}. Remove it{instead}")
    } else if let Some(name) = field("missing field `") {
        format!("`{}` is missing. Add it", inside(name))
    } else if let Some(name) = field("duplicate field `") {
        format!("`{}` is given twice. Keep one", inside(name))
    } else if let Some(wanted) = number_wanted(message) {
        format!("{subject} must be {wanted}")
    } else if message.starts_with("wanted ") {
        // The TOML reader's words for anything but one of a fixed set of names.
        format!("{subject} must be a name in quotes")
    } else if key.is_empty() {
        message.into()
    } else {
        format!("in {subject}, {message}")
    }
}

/// None if the cause is not from a parser of numbers, and so is in our own words already.
pub fn flag_problem(flag: &str, value: &str, cause: &str) -> Option<String> {
    let value = first_characters(value, MAX_VALUE_CHARACTERS);
    Some(format!("`{flag}` is {value:?}, and must be {}", number_wanted(cause)?))
}

fn number_wanted(cause: &str) -> Option<String> {
    let wanted = match cause {
        "invalid digit found in string" | "cannot parse integer from empty string" => "a whole number, in digits alone",
        "number would be zero for non-zero type" => "1 or more",
        "number too small to fit in target type" => "a larger number",
        "number too large to fit in target type" | "integer number overflowed" => "a smaller number",
        "floating-point number overflowed" => "a smaller number",
        _ if cause.ends_with(" value was too large") => "a smaller number",
        _ => {
            return OUT_OF_RANGE
                .captures(cause)
                .map(|ends| format!("a whole number from {} to {}", &ends[1], &ends[2]));
        }
    };
    Some(wanted.into())
}

fn given(unexpected: &str, format: Format) -> String {
    let given = match unexpected {
        "map" => format.mapping().into(),
        "sequence" => "a list".into(),
        "unit value" | "Option value" => "null".into(),
        _ => match unexpected.strip_prefix("string ") {
            Some(quoted) => format!("the text {quoted}"),
            // Such as "integer `5`".
            None => unexpected.split('`').nth(1).unwrap_or(unexpected).into(),
        },
    };
    first_characters(&given, MAX_VALUE_CHARACTERS)
}

fn wanted(expected: &str, format: Format) -> String {
    if let Some(integer) = INTEGER.captures(expected) {
        let least = u8::from(integer.get(1).is_some());
        return match (&integer[2], integer[3].parse::<u32>()) {
            ("u", Ok(bits @ ..=32)) => format!("a whole number from {least} to {}", (1_u64 << bits) - 1),
            ("u", _) => format!("a whole number, {least} or more"),
            _ => "a whole number".into(),
        };
    }
    let wanted = match expected {
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a string" | "a borrowed string" => "text in quotes",
        "path string" => "a path in quotes",
        "a sequence" => "a list",
        "a map" => format.mapping(),
        "string or map" | "variant identifier" => "a name in quotes",
        _ if expected.starts_with("enum ") => "a name in quotes",
        _ if expected.starts_with("struct ") => format.mapping(),
        _ if expected.starts_with("a tuple") || expected.starts_with("an array") => "a list",
        _ => expected,
    };
    wanted.into()
}
