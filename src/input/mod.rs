//! Reads what users write into types. An error names the key and what it must be, in the format's words and not Rust's.
//!
//! Each error is a clause that can follow "Cannot use FILE: ", with no full stop at its end.

#[cfg(test)]
mod tests;
pub mod unique_keys;
mod wording;

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::{Value, error::Category};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

pub use wording::flag_problem;
use wording::{Format, misfit};

pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| toml_problem(&error, text))
}

pub fn toml_problem(error: &toml::de::Error, text: &str) -> String {
    let span = error.span().unwrap_or_default();
    let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
    let Ok(table) = DeTable::parse(text) else {
        let problem = match (error.message(), text.get(span)) {
            ("duplicate key", Some(key)) => format!("`{key}` is given twice. Keep one"),
            (message, _) => format!("it is not valid TOML: {message}"),
        };
        return format!("line {line}: {problem}");
    };
    match key_at(&span, &DeValue::Table(table.into_inner())) {
        Some(key) => format!("line {line}: {}", misfit(key.trim_start_matches('.'), error.message(), Format::Toml)),
        None => misfit("", error.message(), Format::Toml),
    }
}

/// The path, such as `.checks.a` or `.allowed[2]`, to the key or the value that is written at this place.
fn key_at(span: &Range<usize>, value: &DeValue) -> Option<String> {
    let below = |inner: &Spanned<DeValue>| key_at(span, inner.get_ref()).or((inner.span() == *span).then(String::new));
    match value {
        DeValue::Table(table) => table.iter().find_map(|(key, inner)| {
            let rest = below(inner).or((key.span() == *span).then(String::new))?;
            Some(format!(".{}{rest}", key.get_ref()))
        }),
        DeValue::Array(items) => {
            items.iter().enumerate().find_map(|(index, inner)| Some(format!("[{index}]{}", below(inner)?)))
        }
        _ => None,
    }
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // Keeping track of the key is slow, so that is left to a second reading of what has failed.
    serde_json::from_str(text).map_err(|error| {
        if error.classify() != Category::Data {
            let problem = error.to_string().replace("EOF while parsing", "it ends in the middle of");
            return format!("it is not valid JSON: {}", problem.replace(" at line 1 ", " at "));
        }
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let key = tracked.err().map(|error| error.path().to_string()).unwrap_or_default();
        let (message, place) = (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
        misfit(&key, message.trim_end_matches(&place), Format::Json)
    })
}

pub fn from_value<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| misfit(&error.path().to_string(), &error.inner().to_string(), Format::Json))
}

/// The part of a URL after its `?`.
pub fn from_query<T: DeserializeOwned>(query: &str) -> Result<T, String> {
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(pairs)
        .map_err(|error| misfit(&error.path().to_string(), &error.inner().to_string(), Format::Json))
}

pub fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = || serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| {
        // The parser's errors about types name no key.
        match serde_saphyr::from_str_with_options(text, options()).map(from_value::<T>) {
            Ok(Err(problem)) => problem,
            Ok(Ok(_)) => yaml_problem(&error),
            Err(error) => yaml_problem(&error),
        }
    })
}

pub fn yaml_problem(error: &serde_saphyr::Error) -> String {
    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
}
