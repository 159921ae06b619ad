//! The `.gitignore` files above the walk's position. Rules from anywhere else hide nothing.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

use gix::{
    glob::{pattern::Case, search::pattern::List},
    ignore::search::{Ignore, pattern_matching_relative_path},
};

use crate::model::tree::RelPath;

pub const IGNORE_FILE: &[u8] = b".gitignore";

/// The ignore rules that apply in one folder.
#[derive(Clone, Default)]
pub struct IgnoreRules {
    /// What turns a path in the workspace into one from the repository's root.
    prefix: Vec<u8>,
    files: Vec<Arc<List<Ignore>>>,
    /// Inside an ignored folder, no rule can bring a file back.
    everything: bool,
}

impl IgnoreRules {
    /// The rules inside `folder`, which has this `.gitignore`.
    pub fn inside(&self, folder: &RelPath, ignore_file: Option<&[u8]>) -> Self {
        Self { everything: self.ignores(folder, true), ..self.for_files(folder, ignore_file.unwrap_or_default()) }
    }

    /// Adds rules that say nothing of what is inside a folder that they match.
    pub fn for_files(&self, folder: &RelPath, patterns: &[u8]) -> Self {
        let mut rules = self.clone();
        let source = [b"/", self.prefix.as_slice(), &folder.as_prefix(), IGNORE_FILE].concat();
        let parse =
            |bytes| List::from_bytes(bytes, OsStr::from_bytes(&source).into(), Some(Path::new("/")), Ignore::default());
        rules
            .files
            .extend(Some(patterns).filter(|bytes| !bytes.is_empty()).and_then(|bytes| parse(bytes).ok()).map(Arc::new));
        rules
    }

    /// The same rules, for paths written from `subfolder`.
    pub fn seen_from(self, subfolder: &RelPath) -> Self {
        Self { prefix: subfolder.as_prefix(), everything: self.ignores(subfolder, true), ..self }
    }

    pub fn with_prefix(self, subfolder: &RelPath) -> Self {
        Self { prefix: subfolder.as_prefix(), ..self }
    }

    pub fn everything() -> Self {
        Self { everything: true, ..Self::default() }
    }

    pub fn ignores(&self, path: &RelPath, is_folder: bool) -> bool {
        if self.everything || path.is_root() || self.files.is_empty() {
            return self.everything;
        }
        let path = [&self.prefix, path.as_bytes()].concat();
        let name_start = path.iter().rposition(|byte| *byte == b'/').map(|slash| slash + 1);
        let nearest = self.files.iter().rev().find_map(|file| {
            pattern_matching_relative_path(file, path.as_slice().into(), name_start, Some(is_folder), Case::Sensitive)
        });
        nearest.is_some_and(|rule| !rule.pattern.is_negative())
    }
}
