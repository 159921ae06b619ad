//! setup.cfg and tox.ini, by the rules of Python's `configparser`.

use std::collections::BTreeMap;

/// For each section and key, the lines of the value that are not blank.
#[derive(Debug, Default)]
pub struct Ini(BTreeMap<(String, String), Vec<String>>);

impl Ini {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut values = BTreeMap::<_, Vec<String>>::new();
        let mut section = None;
        // The last key, and how far it is indented. Lines that are indented further go on with its value.
        let mut open: Option<((String, String), usize)> = None;
        for (number, whole) in (1..).zip(text.lines()) {
            let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            if let Some((place, _)) = open.as_ref().filter(|(_, own_indent)| indent > *own_indent) {
                values.entry(place.clone()).or_default().push(line.into());
            } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                section = Some(name);
                open = None;
            } else if let Some((section, (key, value))) = section.zip(line.split_once(['=', ':'])) {
                let place = (section.to_owned(), key.trim().to_lowercase());
                let first = Some(value.trim().to_owned()).filter(|value| !value.is_empty());
                values.insert(place.clone(), first.into_iter().collect());
                open = Some((place, indent));
            } else {
                return Err(format!(
                    "line {number} is not a `[section]`, a `key = value` under one, or an indented part of a value. Correct it"
                ));
            }
        }
        Ok(Self(values))
    }

    pub fn lines(&self, section: &str, key: &str) -> &[String] {
        self.0.get(&(section.into(), key.into())).map_or(&[], Vec::as_slice)
    }

    pub fn section<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a [String])> {
        let own = self.0.iter().filter(move |((section, _), _)| section == name);
        own.map(|((_, key), lines)| (key.as_str(), lines.as_slice()))
    }
}
