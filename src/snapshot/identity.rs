//! The names that git would give a tree, worked out from the bytes that ran.

use std::{collections::BTreeMap, io};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use sha1::{Digest as _, Sha1};

use super::{
    RequestBlobs,
    conversion::{ATTRIBUTES_FILE, Conversions, POINTER},
};
use crate::model::tree::{Blob, BlobHasher, Entry, RelPath, Tree};

const MAX_ATTRIBUTES_BYTES: u64 = 1 << 20;
/// A file is held whole while its line endings are converted.
const MAX_CONVERTED_BYTES: u64 = 32 << 20;

/// A tree's digest, and its id in git.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity {
    pub digest: String,
    pub git_tree: String,
    /// Set if git would store some of the files in another form.
    pub stored: Option<Stored>,
}

/// A tree as git would store it, where that differs from what ran.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stored {
    pub digest: String,
    pub git_tree: String,
    pub conversions: BTreeMap<RelPath, Converted>,
}

/// One file that git stores in another form.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Converted {
    pub by: Converter,
    #[serde(with = "hex")]
    pub ran_sha256: super::Digest,
    #[serde(with = "hex")]
    pub stored_sha256: super::Digest,
}

/// What makes git store a file in another form.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Converter {
    Lfs,
    /// `eol=crlf`, so any checkout has the bytes that ran.
    LineEndings,
    /// Another checkout may have other line endings than those that ran.
    LocalLineEndings,
}

impl Identity {
    /// The tree's own `.gitattributes` files say what is converted.
    pub fn of(tree: &Tree, blobs: &RequestBlobs, converts_line_endings: bool) -> io::Result<Self> {
        let mut attributes = Vec::new();
        for (path, entry) in tree.iter() {
            if let Some(folder) = path.folder_if_named(ATTRIBUTES_FILE)
                && let Entry::File { blob: blob @ Blob { length: ..=MAX_ATTRIBUTES_BYTES, .. }, .. } = entry
            {
                attributes.push((RelPath::stored(folder).unwrap_or_default(), blobs.read(blob)?));
            }
        }
        let rules = Conversions::of_attributes(attributes, &RelPath::default(), converts_line_endings);
        let (mut as_stored, mut conversions) = (tree.clone(), BTreeMap::new());
        for (path, entry) in tree.iter() {
            let Entry::File { blob, executable } = entry else { continue };
            if let Some((by, content)) = stored_form(path, blob, &rules, blobs)? {
                let stored = BlobHasher::of(&content);
                conversions
                    .insert(path.clone(), Converted { by, ran_sha256: blob.digest, stored_sha256: stored.digest });
                as_stored.insert(path.clone(), Entry::File { blob: stored, executable: *executable });
            }
        }
        let stored = (!conversions.is_empty()).then(|| Stored {
            digest: as_stored.digest(),
            git_tree: git_tree(&as_stored),
            conversions,
        });
        Ok(Self { git_tree: git_tree(tree), digest: tree.digest(), stored })
    }

    /// Whether a commit with these files is this tree, but for the conversions that a checkout makes.
    pub fn is_stored_as(&self, committed: &Tree, allows_local_line_endings: bool) -> bool {
        let mut committed = committed.clone();
        for (path, converted) in self.stored.iter().flat_map(|stored| &stored.conversions) {
            if let Some(&Entry::File { mut blob, executable }) = committed.get(path.as_bytes())
                && blob.digest == converted.stored_sha256
                && (converted.by != Converter::LocalLineEndings || allows_local_line_endings)
            {
                blob.digest = converted.ran_sha256;
                committed.insert(path.clone(), Entry::File { blob, executable });
            }
        }
        committed.digest() == self.digest
    }
}

fn stored_form(
    path: &RelPath,
    blob: &Blob,
    rules: &Conversions,
    blobs: &RequestBlobs,
) -> io::Result<Option<(Converter, Vec<u8>)>> {
    // git-lfs leaves an empty file, and one that is a pointer already, as it is.
    if rules.is_lfs(path) && blob.length > 0 && blobs.read_part(blob, 0, POINTER.len())? != POINTER.as_bytes() {
        let pointer = format!("{POINTER}v1\noid sha256:{}\nsize {}\n", hex::encode(blob.digest), blob.length);
        return Ok(Some((Converter::Lfs, pointer.into())));
    }
    if !blob.is_text_with_crlf || blob.length > MAX_CONVERTED_BYTES || !rules.is_text(path) {
        return Ok(None);
    }
    let ran = blobs.read(blob)?;
    let stored = ran.replace("\r\n", "\n");
    let is_as_checked_out = rules.is_crlf(path) && stored.replace("\n", "\r\n") == ran;
    Ok(Some((if is_as_checked_out { Converter::LineEndings } else { Converter::LocalLineEndings }, stored)))
}

/// git sorts a folder as if its name ended in `/`, so whole paths are in its order already.
fn git_tree(tree: &Tree) -> String {
    let mut open: Vec<(&[u8], Vec<u8>)> = vec![(b"", Vec::new())];
    let add = |open: &mut Vec<(&[u8], Vec<u8>)>, mode: &str, name: &[u8], id: &[u8]| {
        let (_, entries) = open.last_mut().expect("the root stays open");
        for part in &[mode.as_bytes(), b" ", name, b"\0", id] {
            entries.extend(*part);
        }
    };
    let id_of =
        |entries: Vec<u8>| Sha1::new_with_prefix(format!("tree {}\0", entries.len())).chain_update(entries).finalize();
    let close_down_to = |open: &mut Vec<(&[u8], Vec<u8>)>, depth: usize| {
        while open.len() > depth + 1 {
            let (name, entries) = open.pop().expect("it is not empty");
            add(open, "40000", name, &id_of(entries));
        }
    };
    for (path, entry) in tree.iter() {
        let (folder, name) = path.as_bytes().rsplit_once_str("/").unwrap_or((b"", path.as_bytes()));
        let folders = || folder.split(|byte| *byte == b'/').filter(|name| !name.is_empty());
        let shared = folders().zip(&open[1..]).take_while(|(own, (other, _))| own == other).count();
        close_down_to(&mut open, shared);
        open.extend(folders().skip(shared).map(|name| (name, Vec::new())));
        let id = match entry {
            Entry::File { blob, .. } => blob.git_id,
            Entry::Symlink(target) => BlobHasher::of(target).git_id,
        };
        add(&mut open, entry.git_mode(), name, &id);
    }
    close_down_to(&mut open, 0);
    hex::encode(id_of(open.remove(0).1))
}
