//! Masks a value's strings as it is written out, so that no field can be forgotten.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use bstr::ByteVec;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

use super::{MASK, mask_text};

/// Compact JSON with each string masked.
pub fn mask_json(value: &impl Serialize) -> String {
    let mut json = Vec::new();
    write_masked_json(value, &mut json).expect("only string keys");
    json.into_string_lossy()
}

/// Holds one string at a time, since a report can be large.
pub fn write_masked_json(value: &impl Serialize, output: impl Write) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(output, Masking::default()))?)
}

#[derive(Default)]
struct Masking {
    text: String,
    is_in_a_key: bool,
    /// For each masked key, a number for each key that it stands for.
    masked_keys: HashMap<String, HashMap<String, usize>>,
}

impl Formatter for Masking {
    fn begin_string<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.text.clear();
        Ok(())
    }

    fn write_string_fragment<W: ?Sized + Write>(&mut self, _: &mut W, fragment: &str) -> io::Result<()> {
        self.text += fragment;
        Ok(())
    }

    fn write_char_escape<W: ?Sized + Write>(&mut self, _: &mut W, escape: CharEscape) -> io::Result<()> {
        let mut quoted = vec![b'"'];
        CompactFormatter.write_char_escape(&mut quoted, escape)?;
        quoted.push(b'"');
        self.text.push(serde_json::from_slice(&quoted)?);
        Ok(())
    }

    fn end_string<W: ?Sized + Write>(&mut self, output: &mut W) -> io::Result<()> {
        let mut masked = mask_text(&self.text);
        // Two keys that differ only in a secret must stay two, and one test must have one name in every run.
        if self.is_in_a_key && masked.contains(MASK) {
            let numbers = self
                .masked_keys
                .entry(masked.trim_end_matches(|end: char| end.is_ascii_digit() || " #".contains(end)).into())
                .or_default();
            let next = numbers.len() + 1;
            let number = *numbers.entry(self.text.clone()).or_insert(next);
            if number > 1 {
                masked.push_str(&format!(" #{number}"));
            }
        }
        Ok(serde_json::to_writer(output, &masked)?)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, output: &mut W, is_first: bool) -> io::Result<()> {
        self.is_in_a_key = true;
        CompactFormatter.begin_object_key(output, is_first)
    }

    fn end_object_key<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.is_in_a_key = false;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn json_stays_valid_and_keeps_each_key(noise: String, secret in "[a-z]{6}[0-9]{6}") {
            let [one, other] = ["a", "b"].map(|end| format!("{noise} password=\"{secret}{end}\""));
            let masked = mask_json(&json!({&one: [&noise], &other: {"n": 1, "text": &one}}));
            prop_assert!(!masked.contains(&secret));
            prop_assert_eq!(mask_json(&["a\0\n\"\\"]), json!(["a\0\n\"\\"]).to_string());
            prop_assert_eq!(serde_json::from_str::<Value>(&masked).unwrap().as_object().unwrap().len(), 2);
        }
    }
}
