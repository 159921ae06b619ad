//! Paths that cannot leave the workspace.

use std::{
    borrow::{Borrow, Cow},
    fmt,
    sync::Arc,
};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// The kernel's limit, less room for the workspace's own path.
const MAX_BYTES: usize = 4000;
const MAX_NAME_BYTES: usize = 255;
const MAX_DEPTH: usize = 128;

/// Names joined by `/`, none of them empty, `.` or `..`. The root is the empty path.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RelPath(Arc<[u8]>);

impl RelPath {
    /// Reads a path from an archive or a git tree, where `..` is never legitimate.
    pub fn stored(bytes: &[u8]) -> Result<Self, String> {
        let shown = || crate::text::first_characters(&bytes.to_str_lossy(), 200);
        let names = || bytes.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
        let (depth, name_bytes) = names().fold((0, 0), |(depth, sum), name| (depth + 1, sum + name.len()));
        if bytes.starts_with(b"/") {
            Err(format!("{:?} is absolute; write it from the workspace's root", shown()))
        } else if names().any(|name| name == b"..") {
            Err(format!("{:?} leaves the workspace through `..`", shown()))
        } else if bytes.contains(&0) {
            Err(format!("{:?} contains a NUL", shown()))
        } else if bytes.len() > MAX_BYTES || depth > MAX_DEPTH || names().any(|name| name.len() > MAX_NAME_BYTES) {
            Err(format!("{:?} is over {MAX_BYTES} bytes, {MAX_DEPTH} levels or {MAX_NAME_BYTES} bytes a name", shown()))
        } else if name_bytes + depth == bytes.len() + 1 {
            Ok(Self(bytes.into()))
        } else {
            Ok(Self(bstr::join("/", names()).into()))
        }
    }

    /// Reads a path that someone wrote, where `a/../b` is `b`.
    pub fn typed(text: &str) -> Result<Self, String> {
        if text.starts_with('/') {
            return Self::stored(text.as_bytes());
        }
        let mut names = Vec::new();
        for name in text.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if name != ".." {
                names.push(name);
            } else if names.pop().is_none() {
                return Self::stored(text.as_bytes());
            }
        }
        Self::stored(names.join("/").as_bytes())
    }

    pub fn join(&self, below: &[u8]) -> Result<Self, String> {
        Self::stored(&[if self.is_root() { b"." } else { self.as_bytes() }, b"/", below].concat())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// As it is displayed, and seldom copied.
    pub fn text(&self) -> Cow<'_, str> {
        str::from_utf8(&self.0).ok().filter(|text| !text.is_empty()).map_or_else(|| self.to_string().into(), Cow::from)
    }

    /// Without comparing the bytes, if they are shared.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { std::cmp::Ordering::Equal } else { self.cmp(other) }
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|byte| *byte == b'/').filter(|name| !name.is_empty())
    }

    /// The folders that hold this path, outermost first, without the root.
    pub fn folders(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.0.len()).filter(|end| self.0[*end] == b'/').map(|end| &self.0[..end])
    }

    /// The folder that holds this file, if the file has this name.
    pub fn folder_if_named(&self, name: &[u8]) -> Option<&[u8]> {
        let above = self.0.strip_suffix(name)?;
        above.strip_suffix(b"/").or(above.is_empty().then_some(above))
    }

    /// The rest of the path, if it is inside `folder`.
    pub fn below(&self, folder: &Self) -> Option<Self> {
        if folder.is_root() {
            return Some(self.clone());
        }
        self.0.strip_prefix(&*folder.0)?.strip_prefix(b"/").map(|rest| Self(rest.into()))
    }

    /// What every path inside this folder starts with.
    pub fn as_prefix(&self) -> Vec<u8> {
        if self.is_root() { Vec::new() } else { [self.as_bytes(), b"/"].concat() }
    }
}

/// As it is displayed, so a name that is not UTF-8 does not come back as it was.
impl From<RelPath> for String {
    fn from(path: RelPath) -> Self {
        path.to_string()
    }
}

impl TryFrom<String> for RelPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::stored(text.as_bytes())
    }
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RelPath {
    /// Bytes that are not UTF-8 are shown as `\xNN`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() {
            return formatter.write_str(".");
        }
        <[u8]>::utf8_chunks(&self.0)
            .try_for_each(|chunk| write!(formatter, "{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_typed_paths_may_go_up_and_only_inside_the_workspace() {
        assert_eq!(RelPath::typed("./src/../ci//a.yml").unwrap().to_string(), "ci/a.yml");
        assert!(RelPath::typed("src/../../a").unwrap_err().contains("leaves the workspace"));
        assert!(RelPath::stored(b"src/../a").unwrap_err().contains("leaves the workspace"));
        assert!(RelPath::stored("a/".repeat(129).as_bytes()).unwrap_err().contains("128 levels"));
        assert_eq!(RelPath::stored(b"caf\xe9").unwrap().to_string(), r"caf\xe9");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_accepted_path_can_leave(text in "(/|\\.|\\.\\.|a|\\x00){0,8}") {
            for path in [RelPath::typed(&text), RelPath::stored(text.as_bytes())].into_iter().flatten() {
                prop_assert!(!path.as_bytes().starts_with(b"/") && !path.as_bytes().contains(&0));
                prop_assert!(path.names().all(|name| name != b".." && name != b"."));
            }
        }
    }
}
