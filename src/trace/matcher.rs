//! Whether one event matches. Values compare as in Python, where the grammar comes from.

use std::{borrow::Cow, cmp::Ordering};

use serde_json::{Map, Value};
use unicode_normalization::UnicodeNormalization;

use super::{Event, canonical_json, grammar::known_keys};
use crate::text::first_characters;

pub const MATCHER_KEYS: [&str; 4] = ["type", "node_id", "where", "satisfies"];
const OPERATORS: [&str; 6] = ["in", "gt", "gte", "lt", "lte", "contains"];

/// Conditions on one event.
#[derive(Debug)]
pub struct Matcher {
    kind: Option<Value>,
    node_id: Option<Value>,
    /// Each with its dotted path in the payload.
    tests: Vec<(String, Test)>,
    needs_output: bool,
}

#[derive(Debug)]
enum Test {
    OneOf(Vec<Value>),
    PartOf(String),
    Compares(fn(Ordering) -> bool, Value),
    Contains(String),
}

impl Matcher {
    /// Reads the matcher's own keys, and leaves any others to the caller.
    pub fn parse(fields: &Map<String, Value>) -> Result<Self, String> {
        if !MATCHER_KEYS.iter().any(|key| fields.contains_key(*key)) {
            return Err(format!("a matcher is empty; give it one of {}", MATCHER_KEYS.join(", ")));
        }
        let single = |key: &str| match fields.get(key) {
            Some(Value::Array(_) | Value::Object(_)) => Err(format!("`{key}` takes one value, not a list or a map")),
            Some(Value::Null) if key == "type" => Err("`type` has no value".into()),
            value => Ok(value.cloned()),
        };
        let mut tests = Vec::new();
        if let Some(conditions) = fields.get("where") {
            let conditions = conditions.as_object().filter(|all| !all.is_empty());
            for (path, condition) in conditions.ok_or("`where` must map paths in the payload to conditions")? {
                let own = Test::all_in(condition).map_err(|problem| format!("at {path:?}, {problem}"))?;
                tests.extend(own.into_iter().map(|test| (path.clone(), test)));
            }
        }
        let needs_output = match fields.get("satisfies") {
            Some(name) if name != "nonempty_output" => {
                return Err(format!("the predicate {name} is unknown; use nonempty_output"));
            }
            name => name.is_some(),
        };
        Ok(Self { kind: single("type")?, node_id: single("node_id")?, tests, needs_output })
    }

    /// An error says which comparison cannot be made, where the answer depends on it.
    pub fn matches(&self, event: &Event) -> Result<bool, String> {
        let outputs = ["output", "text", "answer"].map(|key| &event.payload[key]);
        let output = outputs.into_iter().find(|value| is_truthy(value));
        if self.needs_output && output.is_none_or(|output| text_of(output).trim().is_empty()) {
            return Ok(false);
        }
        let mut answer = Ok(true);
        for (key, wanted, value) in [("type", &self.kind, &event.kind), ("node_id", &self.node_id, &event.node_id)] {
            match wanted {
                Some(wanted) if spells(wanted, value) || spells(value, wanted) => {
                    let problem =
                        format!("is {value}, which is not of the same type as {wanted}; write both in one way");
                    answer = Err(format!("at seq {}, `{key}` {problem}", event.seq));
                }
                Some(wanted) if !equal(wanted, value) => return Ok(false),
                _ => {}
            }
        }
        for (path, test) in &self.tests {
            match value_at(&event.payload, path).and_then(|value| test.passes(value)) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(problem) => answer = Err(format!("at seq {}, `{path}` {problem}", event.seq)),
            }
        }
        answer
    }
}

/// A missing path is null.
fn value_at<'a>(payload: &'a Value, path: &str) -> Result<&'a Value, String> {
    path.split('.').try_fold(payload, |value, key| match value {
        Value::String(_) if written_in(value).is_some_and(|inner| inner.get(key).is_some()) => {
            Err("is inside a string of JSON; log it as an object".into())
        }
        Value::Array(_) => Err("goes through a list, which a path cannot enter; use `contains` on the list".into()),
        _ => Ok(&value[key]),
    })
}

/// What a string spells, if that is JSON, or a boolean as Python prints it.
fn written_in(value: &Value) -> Option<Value> {
    match value.as_str()?.trim() {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        text => serde_json::from_str(text).ok(),
    }
}

impl Test {
    fn all_in(condition: &Value) -> Result<Vec<Self>, String> {
        if !condition.is_object() {
            return Ok(vec![Self::OneOf(vec![condition.clone()])]);
        }
        let parse = |(operator, argument): (&String, &Value)| match (operator.as_str(), argument) {
            ("in", Value::Array(values)) => Ok(Self::OneOf(values.clone())),
            ("in", Value::String(text)) => Ok(Self::PartOf(text.clone())),
            ("in", _) => Err("`in` takes a list or a string".to_owned()),
            ("contains", Value::Null | Value::Array(_) | Value::Object(_)) => Err("`contains` takes a string".into()),
            ("contains", part) => Ok(Self::Contains(text_of(part).into())),
            ("gt", Value::Number(_)) => Ok(Self::Compares(Ordering::is_gt, argument.clone())),
            ("gte", Value::Number(_)) => Ok(Self::Compares(Ordering::is_ge, argument.clone())),
            ("lt", Value::Number(_)) => Ok(Self::Compares(Ordering::is_lt, argument.clone())),
            ("lte", Value::Number(_)) => Ok(Self::Compares(Ordering::is_le, argument.clone())),
            _ => Err(format!("`{operator}` takes a number")),
        };
        match known_keys(condition, &OPERATORS)? {
            operators if operators.is_empty() => Err("the condition is empty".into()),
            operators => operators.iter().map(parse).collect(),
        }
    }

    fn passes(&self, value: &Value) -> Result<bool, String> {
        let is_not = |wanted: &str| format!("is {}, which is not {wanted}", first_characters(&value.to_string(), 60));
        match self {
            Self::OneOf(values) if values.iter().any(|each| equal(each, value)) => Ok(true),
            Self::OneOf(values) => match values.iter().find(|each| spells(each, value) || spells(value, each)) {
                Some(wanted) => Err(is_not(&format!("of the same type as {wanted}; write both in one way"))),
                None => Ok(false),
            },
            Self::PartOf(_) | Self::Compares(..) if value.is_null() => Ok(false),
            Self::PartOf(text) => {
                let part = value.as_str().ok_or_else(|| is_not("a string; give `in` a list"))?;
                Ok(composed(text).contains(&*composed(part)))
            }
            Self::Compares(holds, bound) => {
                order(value, bound).map(holds).ok_or_else(|| is_not("a number; log it as one, or narrow the matcher"))
            }
            Self::Contains(part) => Ok(composed(&text_of(value)).contains(&*composed(part))),
        }
    }
}

/// Whether one is the other, a number or a boolean, written as a string.
fn spells(text: &Value, other: &Value) -> bool {
    (other.is_number() || other.is_boolean()) && written_in(text).is_some_and(|written| equal(&written, other))
}

/// None unless both are numbers or booleans.
fn order(one: &Value, other: &Value) -> Option<Ordering> {
    let whole = |value: &Value| value.as_number()?.as_i128();
    let real = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    whole(one).zip(whole(other)).map(|(one, other)| one.cmp(&other)).or_else(|| real(one)?.partial_cmp(&real(other)?))
}

fn equal(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| equal(one, other))
        }
        (Value::String(one), Value::String(other)) => composed(one) == composed(other),
        _ => order(one, other).map_or(one == other, Ordering::is_eq),
    }
}

/// An accent is one character or two, depending on the system that typed it.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => !equal(value, &0.into()),
    }
}

/// As Python's `str`, but that a string inside a list or a map is never escaped.
fn text_of(value: &Value) -> Cow<'_, str> {
    let inner = |value: &Value| value.as_str().map_or_else(|| text_of(value).into(), |text| format!("'{text}'"));
    match value {
        Value::String(text) => text.into(),
        Value::Null => "None".into(),
        Value::Bool(is_true) => if *is_true { "True" } else { "False" }.into(),
        Value::Number(_) => canonical_json(value).into(),
        Value::Array(items) => format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(", ")).into(),
        Value::Object(fields) => {
            let pairs: Vec<_> = fields.iter().map(|(key, value)| format!("'{key}': {}", inner(value))).collect();
            format!("{{{}}}", pairs.join(", ")).into()
        }
    }
}
