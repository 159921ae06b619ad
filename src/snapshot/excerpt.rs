//! Some of a tree's paths, without their content, in a form that can be stored.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{Blob, Entry, RelPath, Tree};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Excerpt(BTreeMap<RelPath, Listed>);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Listed {
    Bytes(u64),
    Symlink(String),
}

impl<'a> FromIterator<(&'a RelPath, &'a Entry)> for Excerpt {
    fn from_iter<T: IntoIterator<Item = (&'a RelPath, &'a Entry)>>(files: T) -> Self {
        let listed = |entry: &Entry| match entry {
            Entry::File { blob, .. } => Listed::Bytes(blob.length),
            Entry::Symlink(target) => Listed::Symlink(target.to_str_lossy().into()),
        };
        Self(files.into_iter().map(|(path, entry)| (path.clone(), listed(entry))).collect())
    }
}

impl Excerpt {
    /// Its files cannot be read, and its digest means nothing.
    pub fn as_tree(&self) -> Tree {
        let entry = |listed: &Listed| match listed {
            Listed::Bytes(length) => {
                Entry::File { blob: Blob { length: *length, ..Blob::default() }, executable: false }
            }
            Listed::Symlink(target) => Entry::Symlink(target.as_bytes().into()),
        };
        self.0.iter().map(|(path, listed)| (path.clone(), entry(listed))).collect()
    }
}
