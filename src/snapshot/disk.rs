//! Opens the files of a tree on disk.
//!
//! Every open is relative to an open folder and refuses symlinks, so a tree that changes meanwhile cannot lead
//! outside.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read},
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, Stat, fstat, openat, statat},
    io::Errno,
};

use super::progress;
use crate::model::{
    Error,
    tree::{Kind, RelPath},
};

const MAX_TEXT_BYTES: u64 = 4 << 20;

/// A regular file.
pub struct Opened {
    pub file: File,
    /// From before any of it was read.
    pub stat: Stat,
    remaining: u64,
}

impl Opened {
    pub fn at(folder: &OwnedFd, name: &[u8], path: &RelPath) -> Result<Self, Error> {
        // Without NONBLOCK, a file swapped for a FIFO would hang the open.
        Self::of(open(folder, name, OFlags::NONBLOCK).map_err(unreadable(path))?, path)
    }

    fn of(handle: OwnedFd, path: &RelPath) -> Result<Self, Error> {
        let file = File::from(handle);
        let stat = fstat(&file).map_err(unreadable(path))?;
        if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
            return Err(changed_meanwhile(path));
        }
        Ok(Self { file, stat, remaining: stat.st_size as u64 })
    }

    pub fn length(&self) -> u64 {
        self.stat.st_size as u64
    }

    pub fn kind(&self) -> Kind {
        Kind::of_file_mode(self.stat.st_mode)
    }

    /// Yields exactly `length` bytes in all, and then 0, or fails. What is appended meanwhile is left out.
    pub fn read_part(&mut self, buffer: &mut [u8], path: &RelPath) -> Result<usize, Error> {
        progress::note();
        let length = (&self.file).take(self.remaining).read(buffer).map_err(unreadable(path))?;
        if length == 0 && self.remaining > 0 {
            return Err(changed_meanwhile(path));
        }
        self.remaining -= length as u64;
        Ok(length)
    }

    pub fn read_all(&mut self, path: &RelPath, mut take: impl FnMut(&[u8])) -> Result<(), Error> {
        let mut buffer = vec![0; self.length().clamp(1, 128 << 10) as usize];
        loop {
            match self.read_part(&mut buffer, path)? {
                0 => return Ok(()),
                length => take(&buffer[..length]),
            }
        }
    }

    pub fn bytes(mut self, path: &RelPath) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.read_all(path, |part| bytes.extend(part)).map(|()| bytes)
    }

    /// For a file of rules.
    pub fn text(self, path: &RelPath) -> Result<Vec<u8>, Error> {
        if self.length() > MAX_TEXT_BYTES {
            return Err(Error::too_large(format!("{path} is larger than {} MiB.", MAX_TEXT_BYTES >> 20)));
        }
        self.bytes(path)
    }
}

/// A folder below which files are opened without following a link.
pub struct Root {
    pub handle: OwnedFd,
    /// The folder of the last file, in which the next is likely to be.
    last: Option<(Vec<u8>, OwnedFd)>,
}

impl Root {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Going through `.` fails unless it is a folder.
        Ok(Self { handle: File::open(path.join("."))?.into(), last: None })
    }

    pub fn of_workspace(path: &Path) -> Result<Self, Error> {
        Self::open(path).map_err(unreadable(&RelPath::default()))
    }

    /// None if there is no regular file, or the way to it has a symlink.
    pub fn file(&mut self, path: &RelPath) -> Result<Option<Opened>, Error> {
        let (folder, name) = (path.folders().last().unwrap_or_default(), path.names().last().unwrap_or(b"."));
        let is = |handle: &OwnedFd, name: &[u8], wanted| match statat(handle, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(false),
            stat => stat.map(|stat| FileType::from_raw_mode(stat.st_mode) == wanted).map_err(unreadable(path)),
        };
        let handle = match self.last.take() {
            Some(last) if last.0 == folder => &self.last.insert(last).1,
            _ => {
                let mut handle = self.handle.try_clone().map_err(unreadable(path))?;
                for name in path.names().take(path.folders().count()) {
                    if !is(&handle, name, FileType::Directory)? {
                        return Ok(None);
                    }
                    handle = match open(&handle, name, OFlags::DIRECTORY) {
                        Err(Errno::NOENT) => return Ok(None),
                        opened => opened.map_err(unreadable(path))?,
                    };
                }
                &self.last.insert((folder.into(), handle)).1
            }
        };
        if !is(handle, name, FileType::RegularFile)? {
            return Ok(None);
        }
        match open(handle, name, OFlags::NONBLOCK) {
            Err(Errno::NOENT) => Ok(None),
            opened => Opened::of(opened.map_err(unreadable(path))?, path).map(Some),
        }
    }
}

pub fn open(folder: impl AsFd, name: &[u8], flags: OFlags) -> rustix::io::Result<OwnedFd> {
    openat(folder, name, flags | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

pub fn unreadable<E: Display>(path: &RelPath) -> impl Fn(E) -> Error + '_ {
    move |error| {
        Error::bad_input(format!("Cannot read {path} in the workspace: {error}. Make it readable, or ignore it."))
    }
}

pub fn changed_meanwhile(path: &RelPath) -> Error {
    Error::bad_input(format!("{path} changed while it was being read. Stop whatever writes to it, and try again."))
}
