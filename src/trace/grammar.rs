//! Reads invariants. Every mistake is refused here, before any event could make it look like a pass.

use serde_json::{Map, Value};

use super::matcher::{MATCHER_KEYS, Matcher};

pub const MAX_INVARIANTS_BYTES: u64 = 1 << 20;
const MAX_INVARIANTS: usize = 1000;

/// Rules, each with its name.
#[derive(Debug)]
pub struct Invariants(pub(super) Vec<(String, Rule)>);

/// What an invariant asserts.
#[derive(Debug)]
pub enum Rule {
    Never { offender: Matcher, after: Option<Matcher> },
    Eventually(Matcher),
    Every { selected: Matcher, condition: Matcher },
    Precedes { first: Matcher, second: Matcher },
}

impl Invariants {
    pub fn from_yaml(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() as u64 > MAX_INVARIANTS_BYTES {
            return Err(format!("it is over {} MiB; split it", MAX_INVARIANTS_BYTES >> 20));
        }
        let text = crate::text::decode(bytes)?;
        let read = |strict_booleans| {
            let options = serde_saphyr::options! { strict_booleans: strict_booleans, with_snippet: false };
            serde_saphyr::from_str_with_options::<Value>(&text, options)
                .map_err(|error| crate::input::yaml_problem(&error))
        };
        let document = with_booleans(read(true)?, &read(false)?);
        Self::from_definitions(required(known_keys(&document, &["invariants"])?, "invariants")?)
    }

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(id, _)| id)
    }

    /// What a file has under `invariants`.
    pub fn from_definitions(definitions: &Value) -> Result<Self, String> {
        let definitions = definitions.as_object().filter(|all| (1..=MAX_INVARIANTS).contains(&all.len()));
        let definitions =
            definitions.ok_or_else(|| format!("`invariants` must map 1 to {MAX_INVARIANTS} ids to definitions"))?;
        let parse = |(id, definition): (&String, _)| {
            Rule::parse(definition).map(|rule| (id.clone(), rule)).map_err(|problem| format!("in {id:?}, {problem}"))
        };
        definitions.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// The grammar is YAML 1.1 as PyYAML reads it: a bare `yes` or `off` is a boolean, and a bare `y` or `n` is not.
fn with_booleans(strict: Value, lenient: &Value) -> Value {
    match strict {
        Value::String(word) if word.len() > 1 && lenient.is_boolean() => lenient.clone(),
        Value::Array(items) => {
            items.into_iter().enumerate().map(|(at, item)| with_booleans(item, &lenient[at])).collect()
        }
        Value::Object(fields) => {
            let merge = |(key, value): (String, _)| (key.clone(), with_booleans(value, &lenient[key]));
            Value::Object(fields.into_iter().map(merge).collect())
        }
        other => other,
    }
}

impl Rule {
    fn parse(definition: &Value) -> Result<Self, String> {
        let definition = known_keys(definition, &["title", "description", "assert"])?;
        let primitives = known_keys(required(definition, "assert")?, &["never", "eventually", "every", "precedes"])?;
        let Some((primitive, body)) = primitives.iter().next().filter(|_| primitives.len() == 1) else {
            return Err("`assert` needs exactly one of never, eventually, every and precedes".into());
        };
        let matcher = |value| Matcher::parse(known_keys(value, &MATCHER_KEYS)?);
        Ok(match primitive.as_str() {
            "never" => {
                let body = known_keys(body, &[&MATCHER_KEYS[..], &["after"]].concat())?;
                Self::Never { offender: Matcher::parse(body)?, after: body.get("after").map(matcher).transpose()? }
            }
            "eventually" => Self::Eventually(matcher(body)?),
            "every" => {
                let body = known_keys(body, &["match", "where", "satisfies"])?;
                let selected = matcher(required(body, "match")?)?;
                if body.len() == 1 {
                    return Err("`every` needs `where` or `satisfies` beside `match`".into());
                }
                Self::Every { selected, condition: Matcher::parse(body)? }
            }
            _ => {
                let body = known_keys(body, &["first", "second"])?;
                Self::Precedes {
                    first: matcher(required(body, "first")?)?,
                    second: matcher(required(body, "second")?)?,
                }
            }
        })
    }
}

pub fn known_keys<'a>(value: &'a Value, known: &[&str]) -> Result<&'a Map<String, Value>, String> {
    let listed = || known.join(", ");
    let fields = value.as_object().ok_or_else(|| format!("a map of {} is missing", listed()))?;
    match fields.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!("the key {key:?} is unknown; use {}", listed())),
        None => Ok(fields),
    }
}

fn required<'a>(fields: &'a Map<String, Value>, key: &str) -> Result<&'a Value, String> {
    fields.get(key).ok_or_else(|| format!("`{key}` is missing"))
}
