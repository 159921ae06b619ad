//! Files that describe both the package and its tests, and so split by section.

use serde_json::{Map, Value};

/// A manifest's top-level keys and their values.
pub type Sections = Map<String, Value>;

/// One kind of such file.
pub struct Manifest {
    pub file_name: &'static str,
    /// The sections that are instrument, with spaces between them and `/` between a section and its part.
    pub instrument_keys: &'static str,
    /// Further ones, each as its path, that depend on what the two versions hold.
    pub other_instrument: fn(&Sections, &Sections) -> Vec<Vec<String>>,
    pub parse: fn(&str) -> Option<Sections>,
    pub print: fn(&Sections) -> Option<String>,
    /// A file of nothing but test sections would describe no package, and is left out.
    pub needs_a_package: bool,
}

impl PartialEq for Manifest {
    fn eq(&self, other: &Self) -> bool {
        self.file_name == other.file_name
    }
}

impl Manifest {
    /// A manifest in TOML, for the rest to be filled in.
    pub const TOML: Self = Self {
        file_name: "",
        instrument_keys: "",
        other_instrument: |_, _| Vec::new(),
        parse: |text| toml::from_str(text).ok(),
        print: |sections| toml::to_string(sections).ok(),
        needs_a_package: false,
    };

    pub fn named(file_name: &str) -> Option<&'static Self> {
        super::all().flat_map(|ecosystem| ecosystem.split_manifests()).copied().find(|own| own.file_name == file_name)
    }

    /// For a format whose sections are kept as their own lines.
    pub fn print_lines(sections: &Sections) -> Option<String> {
        Some(sections.values().filter_map(Value::as_str).collect())
    }

    /// One version with the other's test sections. A version that needs no change keeps its exact text.
    /// None if either cannot be parsed. An absent file is an empty text.
    pub fn with_tests_of(&self, own: &str, other: &str) -> Option<String> {
        let parse = |text: &str| if text.trim().is_empty() { Some(Sections::new()) } else { (self.parse)(text) };
        let (before, theirs) = (parse(own)?, parse(other)?);
        let mut merged = before.clone();
        for key in self.instrument_keys.split_whitespace() {
            graft(&mut merged, &theirs, &key.split('/').collect::<Vec<_>>());
        }
        for key in (self.other_instrument)(&before, &theirs) {
            graft(&mut merged, &theirs, &key.iter().map(String::as_str).collect::<Vec<_>>());
        }
        if merged == before {
            Some(own.into())
        } else if merged == theirs {
            Some(other.into())
        } else {
            (self.print)(&merged)
        }
    }
}

fn graft(own: &mut Map<String, Value>, theirs: &Map<String, Value>, key: &[&str]) {
    let [name, rest @ ..] = key else { return };
    if rest.is_empty() {
        own.remove(*name);
        own.extend(theirs.get(*name).map(|value| ((*name).into(), value.clone())));
        return;
    }
    let mut inner = own.get(*name).and_then(Value::as_object).cloned().unwrap_or_default();
    let before = inner.clone();
    graft(&mut inner, theirs.get(*name).and_then(Value::as_object).unwrap_or(&Map::new()), rest);
    if inner != before {
        own.remove(*name);
        if !inner.is_empty() {
            own.insert((*name).into(), inner.into());
        }
    }
}
