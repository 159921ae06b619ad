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
    time::SystemTime,
};

use crate::{protocol::WORKSPACE, sys};

pub struct Unpacker {
    uid: u32,
    open_file: Option<File>,
    last_folder: PathBuf,
    /// Every file gets this time. Otherwise `make` would act on the order in which they came.
    modified: SystemTime,
    /// Once set, orders are read and dropped: the daemon is still sending, and must not be blocked.
    out_of_room: bool,
}

impl Unpacker {
    pub fn writing_as(uid: u32) -> Self {
        sys::create_files_as(uid);
        Self { uid, open_file: None, last_folder: WORKSPACE.into(), modified: SystemTime::now(), out_of_room: false }
    }

    pub fn file(&mut self, path: &[u8], executable: bool, data: &[u8]) -> io::Result<()> {
        self.attempt(|unpacker| {
            let mode = if executable { 0o755 } else { 0o644 };
            let file = File::options().write(true).create_new(true).mode(mode).open(unpacker.place(path)?)?;
            unpacker.open_file = Some(file);
            unpacker.write(data)
        })
    }

    pub fn append(&mut self, data: &[u8]) -> io::Result<()> {
        self.attempt(|unpacker| unpacker.write(data))
    }

    pub fn link(&mut self, path: &[u8], target: &[u8]) -> io::Result<()> {
        self.attempt(|unpacker| symlink(OsStr::from_bytes(target), unpacker.place(path)?))
    }

    pub fn remove(&mut self, path: &[u8]) -> io::Result<()> {
        self.attempt(|unpacker| {
            (unpacker.open_file, unpacker.last_folder) = (None, WORKSPACE.into());
            let path = Path::new(WORKSPACE).join(OsStr::from_bytes(path));
            fs::remove_file(&path)?;
            for folder in path.ancestors().skip(1).take_while(|folder| *folder != Path::new(WORKSPACE)) {
                match fs::remove_dir(folder) {
                    Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => break,
                    other => other?,
                }
            }
            Ok(())
        })
    }

    /// Does other work with the supervisor's own rights.
    pub fn aside(&self, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        sys::create_files_as(0);
        let done = work();
        sys::create_files_as(self.uid);
        done
    }

    pub fn is_out_of_room(&self) -> bool {
        self.out_of_room
    }

    fn write(&mut self, data: &[u8]) -> io::Result<()> {
        let file = self.open_file.as_mut().ok_or(io::ErrorKind::InvalidData)?;
        file.write_all(data).and_then(|()| file.set_modified(self.modified))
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

impl Drop for Unpacker {
    fn drop(&mut self) {
        sys::create_files_as(0);
    }
}
