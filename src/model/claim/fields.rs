//! Typed access to JSON that a claimant wrote. Each error names the field.

use serde_json::{Map, Value};

/// An object, with the path that leads to it. An absent or null field reads as empty.
pub struct Fields<'a> {
    path: String,
    object: Option<&'a Map<String, Value>>,
}

impl<'a> Fields<'a> {
    pub fn root(value: &'a Value) -> Result<Self, String> {
        let object = value.as_object().ok_or_else(|| format!("it must be an object, not {}", kind_of(value)))?;
        Ok(Self { path: String::new(), object: Some(object) })
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.object?.get(key).filter(|value| !value.is_null())
    }

    pub fn name(&self, key: &str) -> String {
        format!("{}{key}", self.path)
    }

    pub fn object(&self, key: &str) -> Result<Self, String> {
        Ok(Self { path: self.name(key) + ".", object: self.typed(key, "an object", Value::as_object)? })
    }

    pub fn objects(&self, key: &str) -> Result<Vec<Self>, String> {
        self.list(key, "an object", |name, item| {
            Some(Self { path: format!("{name}."), object: Some(item.as_object()?) })
        })
    }

    pub fn text(&self, key: &str) -> Result<&'a str, String> {
        Ok(self.typed(key, "a string", Value::as_str)?.unwrap_or_default())
    }

    pub fn texts(&self, key: &str) -> Result<Vec<&'a str>, String> {
        self.list(key, "a string", |_, item| item.as_str())
    }

    pub fn id(&self, key: &str) -> Result<String, String> {
        match self.get(key) {
            Some(Value::Number(number)) => Ok(number.to_string()),
            _ => Ok(self.text(key)?.trim().to_owned()),
        }
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, String> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn integer(&self, key: &str) -> Result<Option<i64>, String> {
        self.typed(key, "a whole number", Value::as_i64)
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>, String> {
        self.typed(key, "a number", Value::as_f64)
    }

    /// For objects in which a key that was ignored would be a check that was not made.
    pub fn refuse_others(&self, known: &[&str]) -> Result<(), String> {
        let other = self.object.into_iter().flat_map(Map::keys).find(|key| !known.contains(&key.as_str()));
        other.map_or(Ok(()), |key| Err(format!("`{}` is not known; use only {}", self.name(key), known.join(", "))))
    }

    fn typed<T>(&self, key: &str, wanted: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>, String> {
        self.get(key).map(|value| read(value).ok_or_else(|| wrong_type(&self.name(key), wanted, value))).transpose()
    }

    fn list<T>(&self, key: &str, wanted: &str, read: impl Fn(&str, &'a Value) -> Option<T>) -> Result<Vec<T>, String> {
        let items = self.typed(key, "a list", Value::as_array)?.into_iter().flatten();
        let read_item = |(index, item)| {
            let name = format!("{}[{index}]", self.name(key));
            read(&name, item).ok_or_else(|| wrong_type(&name, wanted, item))
        };
        items.enumerate().map(read_item).collect()
    }
}

fn wrong_type(name: &str, wanted: &str, found: &Value) -> String {
    format!("`{name}` must be {wanted}, not {}", kind_of(found))
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
