//! One requirement in PEP 508's syntax.

use std::sync::LazyLock;

use pep508_rs::{PackageName, VersionOrUrl};
use regex::Regex;

use crate::text::pattern;

/// A name with its extras and versions, and then a marker in which no word starts with a dash.
static PLAIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^[A-Za-z0-9][[:word:].,<>=!~*+\[\]-]*(;([ \t]*[[:word:].,<>=!~*+()"']-*)*[ \t]*)?$"#));

/// A requirement that pip could take.
pub enum Requirement {
    FromAnIndex(Indexed),
    /// The package's name, and its URL.
    FromAUrl(String, String),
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
        let (rest, marker) = text.split_at(text.find(';').unwrap_or(text.len()));
        let (written_name, rest) = rest.split_at(rest.find(|each| !is_in_a_name(each)).unwrap_or(rest.len()));
        let rest = rest.replace([' ', '\t', '(', ')'], "");
        let (extras, versions) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("", &rest));
        let name = super::packages::normalised(PackageName::new(written_name.into()).ok()?.as_ref());
        // The crate's default type of URL would fill in this process's environment variables.
        let may_be_a_pin = match text.parse::<pep508_rs::Requirement<url::Url>>().map(|parsed| parsed.version_or_url) {
            Ok(Some(VersionOrUrl::Url(url))) => return Some(Self::FromAUrl(name, url.into())),
            Ok(Some(VersionOrUrl::VersionSpecifier(all))) => all.len() == 1,
            Ok(None) => false,
            // pip takes versions that the standard does not, such as `>=1,`.
            Err(_) if versions.starts_with(['<', '>', '=', '!', '~']) && is_plain(&format!("{name}{rest}{marker}")) => {
                true
            }
            Err(_) => return None,
        };
        let pinned = versions.strip_prefix("==").filter(|_| may_be_a_pin).map(String::from);
        Some(Self::FromAnIndex(Indexed {
            name,
            extras: extras.into(),
            versions: versions.into(),
            marker: marker.into(),
            pinned,
        }))
    }
}

/// Whether a requirements file can take this line for nothing but a package from an index.
pub fn is_plain(line: &str) -> bool {
    PLAIN.is_match(line)
}

/// pip before 24.1 took `>=1.*` for `>=1`, and old projects still have it. uv refuses it.
pub fn without_wildcard_bounds(text: &str) -> String {
    static BOUND: LazyLock<Regex> = LazyLock::new(|| pattern(r"([<>]=? *[\d.]*\d)\.\*"));
    BOUND.replace_all(text, "$1").into()
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}
