//! Downloaded files by their SHA-256, so that a change to one package fetches only that one.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use crate::{
    state::{StateDir, create_private_dir, remove_older},
    text::sha256_hex,
};

const FOLDER: &str = "downloads";
const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

/// It is in the state folder, as each build's scratch folder is, so the two share files by hard links.
pub struct DownloadCache(PathBuf);

impl DownloadCache {
    pub fn open(state: &StateDir) -> Self {
        Self::remove_unused(state, KEPT_FOR);
        Self(state.path().join(FOLDER))
    }

    pub fn remove_unused(state: &StateDir, age: Duration) {
        remove_older(&state.path().join(FOLDER), age);
    }

    /// Puts the file at this path, if the cache has it whole.
    pub fn take(&self, sha256: &str, to: &Path) -> bool {
        let kept = self.path_of(sha256);
        has_hash(&kept, sha256)
            && fs::hard_link(&kept, to).is_ok()
            && File::open(to).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
    }

    /// Fails, and removes the file, if it has another hash.
    pub fn keep(&self, sha256: &str, file: &Path) -> io::Result<()> {
        if !has_hash(file, sha256) {
            fs::remove_file(file)?;
            let name = file.file_name().unwrap_or_default().display();
            return Err(io::Error::other(format!("{name} does not have the hash that your index gives for it")));
        }
        let kept = self.path_of(sha256);
        create_private_dir(&self.0)?;
        // Another build may be doing the same, and neither depends on it.
        let _ = fs::remove_file(&kept);
        let _ = fs::hard_link(file, kept);
        Ok(())
    }

    /// An index gave the text, so it is no safe name as it is.
    fn path_of(&self, sha256: &str) -> PathBuf {
        self.0.join(sha256_hex(sha256))
    }
}

fn has_hash(file: &Path, sha256: &str) -> bool {
    fs::read(file).is_ok_and(|content| sha256_hex(content).eq_ignore_ascii_case(sha256))
}
