//! One requirement in PEP 508's syntax.

use pep508_rs::{VersionOrUrl, pep440_rs::Operator};

/// A requirement that pip could take.
pub enum Requirement {
    FromAnIndex(Indexed),
    /// It gives a URL for the package of this name.
    FromAUrl(String),
}

/// The parts stay as they were written, since the digests of stored project images cover that text.
pub struct Indexed {
    pub name: String,
    pub extras: String,
    pub versions: String,
    /// With its `;`.
    pub marker: String,
    /// The one version that it allows, if it names one.
    pub pinned: Option<String>,
}

impl Requirement {
    pub fn parse(text: &str) -> Option<Self> {
        // The crate's default type of URL would fill in this process's environment variables.
        let parsed: pep508_rs::Requirement<url::Url> = text.parse().ok()?;
        let name = super::packages::normalised(text.split(|each: char| !is_in_a_name(each)).next()?);
        let pinned = match &parsed.version_or_url {
            Some(VersionOrUrl::Url(_)) => return Some(Self::FromAUrl(name)),
            Some(VersionOrUrl::VersionSpecifier(all)) => {
                matches!(&all[..], [only] if matches!(only.operator(), Operator::Equal | Operator::EqualStar))
            }
            None => false,
        };
        let (rest, marker) = text.split_at(text.find(';').unwrap_or(text.len()));
        let rest = rest.trim_start_matches(is_in_a_name).replace([' ', '\t', '(', ')'], "");
        let (extras, versions) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("", &rest));
        let pinned = pinned.then(|| versions.trim_start_matches('=').into());
        Some(Self::FromAnIndex(Indexed {
            name,
            extras: extras.into(),
            versions: versions.into(),
            marker: marker.into(),
            pinned,
        }))
    }
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}
