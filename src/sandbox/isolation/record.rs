//! Whether what an engine or a cluster says it made is what we asked for.

use serde_json::Value;

use super::REWRITTEN;
use crate::{model::run::Check, text::abbreviated_list};

pub fn as_requested(differences: Vec<String>) -> Check {
    let seen = if differences.is_empty() {
        Ok("the same".into())
    } else {
        Err(format!("another {}", abbreviated_list(differences)))
    };
    Check::new("engine_record", "inspect equal to the request", seen, REWRITTEN)
}

pub fn differing(asked: &Value, seen: &Value) -> Vec<String> {
    let fields = asked.as_object().into_iter().flatten();
    fields.filter(|(name, value)| !satisfies(value, &seen[name])).map(|(name, _)| name.clone()).collect()
}

/// Engines add fields of their own, sort lists, and leave out empty values.
fn satisfies(asked: &Value, seen: &Value) -> bool {
    match (asked, seen) {
        (Value::Object(_), Value::Object(_)) => differing(asked, seen).is_empty(),
        (Value::Array(asked), Value::Array(seen)) => {
            asked.len() == seen.len() && asked.iter().all(|item| seen.iter().any(|other| satisfies(item, other)))
        }
        (Value::Array(asked), Value::Null) => asked.is_empty(),
        (_, Value::Null) => asked.is_null() || *asked == false || *asked == "",
        _ => asked == seen,
    }
}
