//! Files that git's checkout converts: line endings and LFS. No filter is run, so the base's side is worked out here.

use std::{io::Read, path::PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{
    git::{Listing, Repository},
    ignore::IgnoreRules,
};
use crate::model::{
    Error,
    tree::{Digest, RelPath},
};

pub const ATTRIBUTES_FILE: &[u8] = b".gitattributes";
pub const POINTER: &str = "version https://git-lfs.github.com/spec/";
const MAX_POINTER_BYTES: usize = 1024;

/// Which files are converted, by the base's `.gitattributes` files and the user's `core.autocrlf`.
#[derive(Default)]
pub struct Conversions {
    /// Attribute patterns are ignore patterns, so these "ignore" the files that have the attribute.
    text: IgnoreRules,
    crlf: IgnoreRules,
    lfs: IgnoreRules,
    lfs_objects: PathBuf,
}

/// What may be done to one file.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conversion {
    is_text: bool,
    pub is_lfs: bool,
}

/// Digests of a working file as it is read: as it is, and with CRLF as LF.
#[derive(Default)]
pub struct Digests {
    raw: Sha256,
    with_lf: Sha256,
    holds_cr: bool,
}

impl Digests {
    pub fn raw(&self) -> Digest {
        self.raw.clone().finalize().into()
    }

    pub fn update(&mut self, data: &[u8]) {
        self.raw.update(data);
        let joined = [&b"\r"[..usize::from(self.holds_cr)], data].concat();
        self.holds_cr = joined.ends_with(b"\r");
        self.with_lf.update(joined[..joined.len() - usize::from(self.holds_cr)].replace("\r\n", "\n"));
    }
}

impl Conversions {
    /// `above` has the attribute files of the folders above the workspace, outermost first.
    pub fn read(
        repository: &Repository,
        converts_line_endings: bool,
        above: Vec<(RelPath, Vec<u8>)>,
        subfolder: &RelPath,
        base: &Listing,
    ) -> Result<Self, Error> {
        let mut files = above;
        for (folder, file) in base.named(ATTRIBUTES_FILE) {
            files.push((subfolder.join(folder).unwrap_or_default(), base.content(file)?));
        }
        let lfs_objects = repository.common_folder().join("lfs/objects");
        Ok(Self { lfs_objects, ..Self::of_attributes(files, subfolder, converts_line_endings) })
    }

    /// Each file comes with its folder, from the repository's root.
    pub fn of_attributes(mut files: Vec<(RelPath, Vec<u8>)>, subfolder: &RelPath, converts_line_endings: bool) -> Self {
        files.sort_by_key(|(folder, _)| folder.names().count());
        let rules = |everywhere: bool, says: fn(&str) -> Option<bool>| {
            let start = IgnoreRules::default().for_files(&RelPath::default(), if everywhere { b"*" } else { b"" });
            let add = |rules: IgnoreRules, (folder, text): &(RelPath, Vec<u8>)| {
                let rule = |line: &str| {
                    let mut words = line.split_whitespace();
                    let pattern = words.next().filter(|pattern| !pattern.starts_with(['#', '!']))?;
                    words
                        .filter_map(says)
                        .next_back()
                        .map(|is_set| format!("{}{pattern}\n", if is_set { "" } else { "!" }))
                };
                rules.for_files(folder, text.to_str_lossy().lines().filter_map(rule).collect::<String>().as_bytes())
            };
            files.iter().fold(start, add).with_prefix(subfolder)
        };
        let text = rules(converts_line_endings, |word| match word {
            "text" | "text=auto" | "eol=crlf" | "eol=lf" => Some(true),
            "-text" | "binary" => Some(false),
            _ => None,
        });
        let lfs = rules(false, |word| word.contains("filter").then_some(word == "filter=lfs"));
        let crlf = rules(false, |word| word.contains("eol").then_some(word == "eol=crlf"));
        Self { text, crlf, lfs, lfs_objects: PathBuf::new() }
    }

    pub fn of(&self, path: &RelPath) -> Conversion {
        Conversion { is_text: self.is_text(path), is_lfs: self.is_lfs(path) }
    }

    pub fn is_text(&self, path: &RelPath) -> bool {
        self.text.ignores(path, false)
    }

    /// Whether every checkout gets CRLF, whatever its settings.
    pub fn is_crlf(&self, path: &RelPath) -> bool {
        self.crlf.ignores(path, false)
    }

    pub fn is_lfs(&self, path: &RelPath) -> bool {
        self.lfs.ignores(path, false)
    }

    /// An LFS file's real bytes, if the repository has them. Any other file is as git stores it.
    pub fn content_of(&self, path: &RelPath, stored: Vec<u8>) -> Vec<u8> {
        let real = self.of(path).pointer(&stored).and_then(|object| {
            let file = self.lfs_objects.join(format!("{}/{}/{object}", &object[..2], &object[2..4]));
            let (length, mut real) = (file.symlink_metadata().ok().filter(|file| file.is_file())?.len(), Vec::new());
            std::fs::File::open(file).ok()?.take(length.min(1 << 30)).read_to_end(&mut real).ok()?;
            (crate::text::sha256_hex(&real) == object).then_some(real)
        });
        real.unwrap_or(stored)
    }
}

impl Conversion {
    /// Whether checking out what git stores could have given the working file.
    pub fn could_give(self, stored: &[u8], working: Digests) -> bool {
        match self.pointer(stored) {
            Some(object) => object == hex::encode(working.raw()),
            None => {
                let with_lf = working.with_lf.chain_update(&b"\r"[..usize::from(working.holds_cr)]);
                self.is_text && !stored.contains(&0) && with_lf.finalize() == Sha256::digest(stored)
            }
        }
    }

    fn pointer(self, stored: &[u8]) -> Option<String> {
        let is_a_pointer = self.is_lfs && stored.len() <= MAX_POINTER_BYTES && stored.starts_with_str(POINTER);
        let object = stored.lines().take_while(|_| is_a_pointer).find_map(|line| line.strip_prefix(b"oid sha256:"))?;
        (object.len() == 64 && object.iter().all(u8::is_ascii_hexdigit)).then(|| object.to_str_lossy().into())
    }
}
