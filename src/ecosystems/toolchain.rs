//! The version of its language that a project asks for, and where that comes from if the stock image lacks it.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use semver::{Op, Version, VersionReq};

use super::needs::{Project, items};
use crate::text::{first_characters, pattern};

/// The files of asdf and mise, which can name every language.
pub const SHARED_FILES: [&str; 3] = [".tool-versions", "mise.toml", ".mise.toml"];

static COMPARATOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(===?|~=|!=|[<>]=?|[=^~])?\s*v?(\d+(?:\.\d+){0,2})(?:\.[*xX])*[\w.]*"));
static HYPHEN_RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\S+) - (\S+)"));

/// A language's compiler or interpreter.
pub struct Toolchain {
    /// As people write it.
    pub language: &'static str,
    /// What asdf and mise call it.
    pub tool_names: &'static [&'static str],
    /// Its own files for choosing a version, the most usual first.
    pub version_files: &'static [&'static str],
    /// The words that stand for a version, each with that version. An empty one allows any.
    pub aliases: &'static [(&'static str, &'static str)],
    /// What version managers put before a version, to say whose build of the same sources it is.
    pub vendors: &'static [&'static str],
    /// The version in the stock image.
    pub stock: &'static str,
    /// Debian keeps updating it, so the stock image may have a later one.
    pub stock_moves: bool,
    /// The lines of releases that a range may be met by, the most suitable first.
    pub series: &'static [&'static str],
    /// Its name on conda-forge.
    pub package: &'static str,
    /// Further packages that go with it.
    pub companions: &'static [&'static str],
    /// The starts of the names of packages that it depends on, and whose work the stock image does.
    pub left_out: &'static [&'static str],
}

/// What a project says of its toolchain.
pub struct Asked {
    /// A version, or a range as pip, npm or cargo write one.
    pub text: String,
    /// The file or the key that says so.
    pub source: String,
}

impl Asked {
    /// None if the text is blank.
    pub fn by(source: &str, text: &str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| Self { text: text.trim().into(), source: source.into() })
    }
}

impl Toolchain {
    /// What a file that is there to choose the version says. The nearest folder wins.
    pub fn pinned_in(&self, project: &Project) -> Result<Option<Asked>, String> {
        for folder in project.and_above() {
            for file in self.version_files.iter().chain(&SHARED_FILES) {
                let version = match *file {
                    ".tool-versions" => self.in_tool_versions(&folder.text(file)?),
                    "mise.toml" | ".mise.toml" => self.in_mise(&folder.toml(file)?["tools"]),
                    _ if folder.text(file)?.contains("[toolchain]") => {
                        folder.toml(file)?["toolchain"]["channel"].as_str().map(Into::into)
                    }
                    _ => without_comments(&folder.text(file)?).next().map(String::from),
                };
                if let Some(asked) = version.and_then(|version| Asked::by(file, &version)) {
                    return Ok(Some(asked));
                }
            }
        }
        Ok(None)
    }

    fn in_tool_versions(&self, text: &str) -> Option<String> {
        without_comments(text).find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [tool, version, ..] if self.tool_names.contains(&tool) => Some(version.into()),
            _ => None,
        })
    }

    fn in_mise(&self, tools: &serde_json::Value) -> Option<String> {
        let asked = self.tool_names.iter().find_map(|name| tools.get(name))?;
        let first = items(asked).next().unwrap_or(asked);
        first.as_str().or(first["version"].as_str()).map(Into::into)
    }

    /// The versions to install, as conda writes them. None if the stock image's will do.
    ///
    /// What no release can meet is handed on as a version that does not exist, so that it is refused by name.
    pub fn to_install(&self, asked: &str) -> Option<String> {
        let asked = asked.to_lowercase();
        let of_a_vendor = self.vendors.iter().find_map(|vendor| asked.strip_prefix(vendor)?.split('+').next());
        let asked = of_a_vendor.map_or(asked.clone(), String::from);
        let alias = self.aliases.iter().find(|(word, _)| *word == asked).map(|(_, version)| *version);
        let asked = alias.unwrap_or(&asked);
        if matches!(asked, "" | "*" | "x" | "system") {
            return None;
        }
        let Some(ranges) = ranges(asked) else {
            let word: String = asked.chars().filter(|each| each.is_ascii_alphanumeric() || *each == '.').collect();
            return Some(format!("=0{}", first_characters(&word, 40)));
        };
        let allows = |version: Version| ranges.iter().any(|range| range.matches(&version));
        if allows(padded(self.stock, 0))
            && (!self.stock_moves || allows(Version::new(padded(self.stock, 0).major, 999, 0)))
        {
            return None;
        }
        if let [range] = &ranges[..]
            && let [only] = &range.comparators[..]
            && only.op == Op::Exact
        {
            return Some(only.to_string());
        }
        if let Some(series) = self.series.iter().find(|series| allows(padded(series, 999))) {
            // The newest of a series is no use if the channel has only releases from before the least that will do.
            let least = ranges.iter().flat_map(|range| &range.comparators).filter(|each| each.op == Op::GreaterEq);
            let least = least.map(|each| each.to_string()).find(|least| least.starts_with(&format!(">={series}.")));
            return Some(least.map_or(format!("={series}"), |least| format!(" {series}.*,{least}")));
        }
        Some(format!(
            " {}",
            ranges.iter().map(|range| range.to_string().replace(' ', "")).collect::<Vec<_>>().join("|")
        ))
    }

    /// Any release of the stock image's series, to download with.
    pub fn like_the_stock(&self) -> String {
        format!("={}", self.series[0])
    }
}

/// The version of each package of conda-forge that an image needs, by name.
pub type Tools = BTreeMap<String, String>;

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.split('#').next().unwrap_or(line).trim()).filter(|line| !line.is_empty())
}

/// The version, with this number for each part that it lacks.
fn padded(version: &str, filler: u64) -> Version {
    let mut parts = version.split('.').map(|part| part.parse().unwrap_or(filler));
    let [major, minor, patch] = [(); 3].map(|()| parts.next().unwrap_or(filler));
    Version::new(major, minor, patch)
}

/// The alternatives of a range in any ecosystem's spelling. None if it is not one.
fn ranges(text: &str) -> Option<Vec<VersionReq>> {
    let range = |text: &str| {
        let text = HYPHEN_RANGE.replace(text, ">=$1 <=$2");
        if !COMPARATOR.replace_all(&text, "").chars().all(|each| ", *".contains(each)) {
            return None;
        }
        let comparators = COMPARATOR.captures_iter(&text).filter_map(|found| {
            let version = &found[2];
            match found.get(1).map_or("=", |operator| operator.as_str()) {
                // Only old or broken releases are left out so.
                "!=" => None,
                "~=" if version.matches('.').count() == 1 => Some(format!("^{version}")),
                "~=" => Some(format!("~{version}")),
                "==" | "===" => Some(format!("={version}")),
                operator => Some(format!("{operator}{version}")),
            }
        });
        match comparators.collect::<Vec<_>>().join(",") {
            none if none.is_empty() => Some(VersionReq::STAR),
            some => some.parse().ok(),
        }
    };
    text.split('|').filter(|alternative| !alternative.is_empty()).map(range).collect()
}
