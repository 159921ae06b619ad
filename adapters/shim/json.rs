//! Just enough JSON for flat objects.

use std::{collections::BTreeMap, str::Chars};

pub fn quoted(text: &str) -> String {
    let mut json = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => json.extend(['\\', character]),
            _ if character < ' ' => json += &format!("\\u{:04x}", u32::from(character)),
            _ => json.push(character),
        }
    }
    json + "\""
}

/// The string fields of an object that has no nested value.
pub fn strings_of(line: &str) -> Option<BTreeMap<String, String>> {
    let mut rest = line.trim().strip_prefix('{')?.strip_suffix('}')?.chars();
    let mut fields = BTreeMap::new();
    while rest.any(|character| character == '"') {
        let key = string(&mut rest)?;
        if rest.find(|character| !matches!(character, ':' | ' '))? == '"' {
            fields.insert(key, string(&mut rest)?);
        }
    }
    Some(fields)
}

/// Reads up to the closing quote. Go escapes no character that needs a surrogate pair.
fn string(rest: &mut Chars) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            '"' => return Some(text),
            '\\' => match rest.next()? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\u{8}',
                'f' => '\u{c}',
                'u' => char::from_u32(u32::from_str_radix(&rest.take(4).collect::<String>(), 16).ok()?)?,
                other => other,
            },
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_full_parser(text in "(?s).{0,12}", noise in "[{}\":\\\\u1 ]{0,12}") {
            prop_assert_eq!(&serde_json::from_str::<String>(&quoted(&text)).unwrap(), &text);
            let line = serde_json::json!({"Elapsed": 0.5, "Output": text, "Test": "T"}).to_string();
            let fields = strings_of(&line).unwrap();
            prop_assert_eq!((&fields["Output"], fields["Test"].as_str(), fields.len()), (&text, "T", 2));
            prop_assert!(strings_of(&noise).is_none() || noise.trim().starts_with('{'), "{}", noise);
        }
    }
}
