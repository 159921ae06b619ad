//! Writes the members of the archive that the client uploads.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    mem::ManuallyDrop,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sha2::{Digest as _, Sha256};
use tar::{EntryType, Header};

use super::{disk::Opened, member};
use crate::model::{
    Error,
    tree::{Allowance, Digest, Kind, RelPath},
};

/// A dropped builder writes the end marker, which would make a failed archive look whole.
pub struct Archive<W: Write>(ManuallyDrop<tar::Builder<W>>);

impl<W: Write> Archive<W> {
    pub fn new(output: W) -> Self {
        Self(ManuallyDrop::new(tar::Builder::new(output)))
    }

    pub fn finish(self) -> Result<(), Error> {
        ManuallyDrop::into_inner(self.0).into_inner().and_then(|mut output| output.flush()).map_err(not_sent)
    }

    pub fn json(&mut self, name: &str, value: &impl serde::Serialize) -> Result<(), Error> {
        self.document(name, &serde_json::to_vec(value).map_err(|error| not_sent(error.into()))?)
    }

    pub fn document(&mut self, name: &str, content: &[u8]) -> Result<(), Error> {
        self.file(Path::new(name), Kind::File, content.len() as u64, content).map_err(not_sent)
    }

    pub fn bytes(&mut self, section: &str, path: &RelPath, kind: Kind, content: &[u8]) -> Result<(), Error> {
        self.file(&name(section, path), kind, content.len() as u64, content).map_err(not_sent)
    }

    /// Returns the digest of what was sent.
    pub fn opened(
        &mut self,
        section: &str,
        path: &RelPath,
        opened: Opened,
        allowance: &mut Allowance,
    ) -> Result<Digest, Error> {
        let (kind, length) = (opened.kind(), opened.length());
        allowance.spend(path, kind, length)?;
        let mut reader = FileReader { opened, hasher: Sha256::new(), path, failure: None };
        let appended = self.file(&name(section, path), kind, length, &mut reader);
        reader.failure.map_or(appended.map_err(not_sent), Err)?;
        Ok(reader.hasher.finalize().into())
    }

    pub fn symlink(&mut self, section: &str, path: &RelPath, target: &[u8]) -> Result<(), Error> {
        self.link(EntryType::Symlink, &name(section, path), target)
    }

    pub fn link_base_to_candidate(&mut self, path: &RelPath) -> Result<(), Error> {
        self.link(EntryType::Link, &name(member::BASE, path), name(member::CANDIDATE, path).as_os_str().as_bytes())
    }

    fn file(&mut self, name: &Path, kind: Kind, length: u64, content: impl Read) -> io::Result<()> {
        let mut header = header(EntryType::Regular, length);
        header.set_mode(if kind == Kind::Executable { 0o755 } else { 0o644 });
        self.0.append_data(&mut header, name, content)
    }

    /// `tar::Builder::append_link` tidies the target, and a link's exact bytes are its content.
    fn link(&mut self, kind: EntryType, name: &Path, target: &[u8]) -> Result<(), Error> {
        let mut link = header(kind, 0);
        if link.set_link_name_literal(target).is_err() {
            let mut long = header(EntryType::GNULongLink, target.len() as u64);
            self.0.append_data(&mut long, "@LongLink", target).map_err(not_sent)?;
        }
        self.0.append_data(&mut link, name, io::empty()).map_err(not_sent)
    }
}

fn name(section: &str, path: &RelPath) -> PathBuf {
    Path::new(section).join(OsStr::from_bytes(path.as_bytes()))
}

fn header(kind: EntryType, length: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(length);
    header
}

fn not_sent(error: io::Error) -> Error {
    Error::instrument_fault(format!("Cannot send the workspace: {error}."))
}

/// Yields exactly the length that the header promised, or keeps the reason why it could not.
struct FileReader<'a> {
    opened: Opened,
    hasher: Sha256,
    path: &'a RelPath,
    failure: Option<Error>,
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.opened.read_part(buffer, self.path).inspect(|length| self.hasher.update(&buffer[..*length]));
        read.map_err(|failure| {
            self.failure = Some(failure);
            io::ErrorKind::InvalidData.into()
        })
    }
}
