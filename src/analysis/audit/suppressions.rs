//! Findings that someone has accepted, for a reason and for a time.

use jiff::civil::Date;
use serde::Deserialize;

use super::rules;
use crate::{
    model::{
        Error,
        audit::{Audit, SUPPRESSION_FILES, Suppressed},
        claim::PathGlob,
    },
    snapshot::Content,
    text,
};

/// Stands for a rule, to accept that some files are not examined.
const NOT_EXAMINED: &str = "not-examined";
const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    suppressions: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule_id: String,
    reason: String,
    id: Option<String>,
    path: Option<PathGlob>,
    expires: Option<Date>,
}

/// A project's list of accepted findings.
pub struct Suppressions(Vec<Entry>);

impl Suppressions {
    /// One for each of `SUPPRESSION_FILES`.
    pub fn parse(files: Vec<Option<Content>>, is_for_a_change: bool) -> Result<Self, Error> {
        let mut all = Vec::new();
        for (name, content) in SUPPRESSION_FILES.into_iter().zip(files) {
            let entries = content.map(|content| entries(content, name == SUPPRESSION_FILES[0])).transpose();
            all.extend(entries.map_err(|problem| {
                Error::bad_configuration(crate::secrets::mask_text(&format!("Cannot use {name}: {problem}.")))
            })?);
        }
        // A credential's id says nothing of the secret, so it would cover any other that a change put in its place.
        let names_a_credential =
            |entry: &Entry| entry.id.as_ref().is_some_and(|id| id.starts_with(rules::secrets::RULE.id));
        Ok(Self(all.into_iter().flatten().filter(|entry| !(is_for_a_change && names_a_credential(entry))).collect()))
    }

    /// A suppression holds through the day on which it expires.
    pub fn apply(&self, audit: &mut Audit, today: Date) {
        let Audit { findings, not_examined, suppressed, expired, .. } = audit;
        let mut stands = |rule_id: &str, id: Option<&String>, path: &String| {
            let covers = |entry: &&Entry| {
                let has_the_path = |pattern: &PathGlob| pattern.to_string() == *path || pattern.matches(path);
                entry.rule_id.trim().eq_ignore_ascii_case(rule_id)
                    && entry.id.as_ref().is_none_or(|own| Some(own) == id)
                    && entry.path.as_ref().is_none_or(has_the_path)
            };
            let Some(entry) = self.0.iter().filter(covers).max_by_key(|entry| entry.expires.unwrap_or(Date::MAX))
            else {
                return true;
            };
            let has_expired = entry.expires.is_some_and(|last_day| last_day < today);
            let record = Suppressed {
                rule_id: rule_id.into(),
                id: id.cloned(),
                path: path.clone(),
                reason: entry.reason.clone(),
                expires: entry.expires,
            };
            if has_expired { &mut *expired } else { &mut *suppressed }.push(record);
            has_expired
        };
        findings.retain(|risk| stands(&risk.rule_id, Some(&risk.id), &risk.path));
        not_examined.retain(|file| stands(NOT_EXAMINED, None, &file.path));
    }
}

fn entries(content: Content, must_expire: bool) -> Result<Vec<Entry>, String> {
    let bytes = match content {
        Content::Whole(bytes) if bytes.len() <= MAX_BYTES => bytes,
        _ => return Err(format!("it must be a plain file of up to {} MiB", MAX_BYTES >> 20)),
    };
    let file: Option<File> = crate::input::from_yaml(&text::decode(&bytes)?)?;
    let File { version, suppressions } = file.unwrap_or_default();
    let entries = suppressions.unwrap_or_default();
    if version.is_some_and(|version| version != 1) || entries.len() > MAX_ENTRIES {
        return Err(format!("this release reads version 1, with up to {MAX_ENTRIES} suppressions"));
    }
    for (number, entry) in (1..).zip(&entries) {
        let known: Vec<_> = rules::all().map(|rule| rule.id).chain([NOT_EXAMINED]).collect();
        if !known.iter().any(|id| id.eq_ignore_ascii_case(entry.rule_id.trim())) {
            return Err(format!(
                "suppression {number} has the `rule_id` {:?}; use one of {}",
                entry.rule_id,
                known.join(", ")
            ));
        } else if entry.reason.trim().is_empty() {
            return Err(format!("suppression {number} needs a `reason`"));
        } else if must_expire && entry.expires.is_none() {
            return Err(format!("suppression {number} needs `expires`, a date such as 2030-01-31"));
        }
    }
    Ok(entries)
}
