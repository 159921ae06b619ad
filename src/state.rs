//! The state folder: pins, uid leases and saved evidence.

use std::{
    env, fs,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{self, Path, PathBuf},
};

use etcetera::BaseStrategy;

use crate::claim::{Finding, Reason};

#[derive(Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// Finds the folder and creates it, readable by its owner alone.
    pub fn open() -> Result<Self, Finding> {
        let configured = env::var_os("REPROVE_STATE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = configured
            .or_else(|| Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("reprove")))
            .ok_or_else(|| Reason::InstrumentFault.because("There is no home folder. Set REPROVE_STATE_DIR."))?;
        create_private_dir(&path).and_then(|()| path::absolute(&path)).map(Self).map_err(unwritable(&path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces a file in one step, so that a crash or another process never sees half of it.
    pub fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf, Finding> {
        let path = self.0.join(name);
        let write = || {
            let folder = path.parent().unwrap_or(&self.0);
            create_private_dir(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(content)?;
            file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(unwritable(&path))?;
        Ok(path)
    }
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Finding + '_ {
    move |error| {
        Reason::InstrumentFault.because(format!(
            "Cannot write {}: {error}. Free some space, or set REPROVE_STATE_DIR to a folder that you can write.",
            path.display()
        ))
    }
}
