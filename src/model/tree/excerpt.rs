//! Some of a tree's paths, without their content, in a form that can be stored.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{Blob, Digest, Entry, RelPath, Tree};

/// The paths of a tree that a verdict depends on.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Excerpt(BTreeMap<RelPath, Listed>);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Listed {
    File {
        bytes: u64,
        #[serde(with = "hex")]
        sha256: Digest,
    },
    Symlink(String),
}

impl<'a> FromIterator<(&'a RelPath, &'a Entry)> for Excerpt {
    fn from_iter<T: IntoIterator<Item = (&'a RelPath, &'a Entry)>>(files: T) -> Self {
        let listed = |entry: &Entry| match entry {
            Entry::File { blob, .. } => Listed::File { bytes: blob.length, sha256: blob.digest },
            Entry::Symlink(target) => Listed::Symlink(target.to_str_lossy().into()),
        };
        Self(files.into_iter().map(|(path, entry)| (path.clone(), listed(entry))).collect())
    }
}

impl Excerpt {
    /// Its files cannot be read, and none is executable.
    pub fn as_tree(&self) -> Tree {
        let entry = |listed: &Listed| match listed {
            Listed::File { bytes, sha256 } => {
                Entry::File { blob: Blob { length: *bytes, digest: *sha256, ..Blob::default() }, executable: false }
            }
            Listed::Symlink(target) => Entry::Symlink(target.as_bytes().into()),
        };
        self.0.iter().map(|(path, listed)| (path.clone(), entry(listed))).collect()
    }
}
