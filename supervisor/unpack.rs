//! Writes the workspace, with no more rights than the command will have.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use crate::{protocol::WORKSPACE, sys};

pub struct Unpacker {
    open_file: Option<File>,
    last_folder: PathBuf,
    /// Once set, orders are read and dropped: the daemon is still sending, and must not be blocked.
    out_of_room: bool,
}

impl Unpacker {
    pub fn writing_as(uid: u32) -> Self {
        sys::create_files_as(uid);
        Self { open_file: None, last_folder: WORKSPACE.into(), out_of_room: false }
    }

    pub fn file(&mut self, path: &[u8], executable: bool, data: &[u8]) -> io::Result<()> {
        self.attempt(|unpacker| {
            let mode = if executable { 0o755 } else { 0o644 };
            let file = File::options().write(true).create_new(true).mode(mode).open(unpacker.place(path)?)?;
            unpacker.open_file.insert(file).write_all(data)
        })
    }

    pub fn append(&mut self, data: &[u8]) -> io::Result<()> {
        self.attempt(|unpacker| unpacker.open_file.as_mut().ok_or(io::ErrorKind::InvalidData)?.write_all(data))
    }

    pub fn link(&mut self, path: &[u8], target: &[u8]) -> io::Result<()> {
        self.attempt(|unpacker| symlink(OsStr::from_bytes(target), unpacker.place(path)?))
    }

    /// Whether everything fitted.
    pub fn finish(self) -> bool {
        sys::create_files_as(0);
        !self.out_of_room
    }

    fn place(&mut self, path: &[u8]) -> io::Result<PathBuf> {
        let path = Path::new(WORKSPACE).join(OsStr::from_bytes(path));
        if let Some(folder) = path.parent().filter(|folder| *folder != self.last_folder) {
            fs::create_dir_all(folder)?;
            self.last_folder = folder.to_owned();
        }
        Ok(path)
    }

    fn attempt(&mut self, write: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        if !self.out_of_room {
            match write(self) {
                Err(error) if error.kind() == io::ErrorKind::StorageFull => self.out_of_room = true,
                other => other?,
            }
        }
        Ok(())
    }
}
