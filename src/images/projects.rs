//! The records of project images: one file for each builder and each digest of a project's needs.
//!
//! A record's modification time is when its image was last used.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    model::{Error, image::Pin},
    state::StateDir,
};

const FOLDER: &str = "environments";

/// Whose claims a project image serves.
#[derive(Clone, Copy)]
pub enum Owner {
    Caller(u32),
    /// An administrator built it.
    Everyone,
}

/// The file that names one project image, whether or not it exists.
pub struct ProjectRecord {
    pub path: PathBuf,
    pub owner: Owner,
}

impl ProjectRecord {
    pub fn at(state: &StateDir, owner: Owner, digest: &str) -> Self {
        Self { path: state.path().join(file_name(owner, digest)), owner }
    }

    pub fn all(state: &StateDir) -> Vec<Self> {
        let mut records = Vec::new();
        for folder in paths_in(&state.path().join(FOLDER)) {
            let uid = folder.file_name().and_then(|name| name.to_str()?.parse().ok());
            let owner = uid.map_or(Owner::Everyone, Owner::Caller);
            let files = paths_in(&folder).filter(|path| path.extension().is_some_and(|ending| ending == "json"));
            records.extend(files.map(|path| Self { path, owner }));
        }
        records
    }

    pub fn write(state: &StateDir, owner: Owner, digest: &str, image: &Pin) -> Result<(), Error> {
        state.write(&file_name(owner, digest), crate::text::to_json(image).as_bytes()).map(drop)
    }

    pub fn read(&self) -> Result<Option<Pin>, Error> {
        match Pin::read(&self.path, "Run `reprove env build --rebuild` in its project, or remove the file.") {
            Err(_) if !self.path.exists() => Ok(None),
            read => read.map(Some),
        }
    }

    pub fn mark_used(&self) {
        if let Err(error) = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now())) {
            tracing::warn!(%error, "cannot record the use of a project image");
        }
    }
}

fn file_name(owner: Owner, digest: &str) -> String {
    match owner {
        Owner::Caller(uid) => format!("{FOLDER}/{uid}/{digest}.json"),
        Owner::Everyone => format!("{FOLDER}/shared/{digest}.json"),
    }
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
