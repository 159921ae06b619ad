//! Writes the members of the archive that the client uploads.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::File,
    io::{self, Read, Write},
    mem::ManuallyDrop,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use tar::{EntryType, Header};

use super::{
    Kind, RelPath,
    conversion::{Conversions, Digests},
    git::{GitFile, Listing},
    member,
    tree::Allowance,
    walk::{self, Content},
};
use crate::claim::{Finding, Reason};

/// A dropped builder writes the end marker, which would make a failed archive look whole.
pub struct Archive<W: Write>(ManuallyDrop<tar::Builder<W>>);

impl<W: Write> Archive<W> {
    pub fn new(output: W) -> Self {
        Self(ManuallyDrop::new(tar::Builder::new(output)))
    }

    pub fn finish(self) -> Result<(), Finding> {
        ManuallyDrop::into_inner(self.0).into_inner().and_then(|mut output| output.flush()).map_err(not_sent)
    }

    pub fn json(&mut self, name: &str, value: &impl serde::Serialize) -> Result<(), Finding> {
        let bytes = serde_json::to_vec(value).map_err(|error| not_sent(error.into()))?;
        self.file(Path::new(name), Kind::File, bytes.len() as u64, bytes.as_slice()).map_err(not_sent)
    }

    /// Adds a file of the working tree, and says whether it is the same as the base's.
    pub fn content(
        &mut self,
        section: &str,
        path: &RelPath,
        content: Content,
        allowance: &mut Allowance,
        at_base: Option<(&GitFile, &Conversions)>,
    ) -> Result<bool, Finding> {
        let (file, length, kind) = match content {
            Content::File { file, length, kind } => (file, length, kind),
            Content::Symlink(target) => {
                allowance.spend(path, Kind::Symlink, target.len() as u64)?;
                return self.link(EntryType::Symlink, &name(section, path), &target).map(|()| false);
            }
        };
        allowance.spend(path, kind, length)?;
        let at_base = at_base.filter(|(stored, _)| stored.kind == kind);
        let base_id = at_base.map(|(stored, _)| stored.id);
        let digests = at_base.filter(|(_, conversions)| conversions.may_apply_to(path)).map(|_| Digests::default());
        let mut hasher = base_id.map(|id| gix::hash::hasher(id.kind()));
        hasher
            .iter_mut()
            .for_each(|hasher| hasher.update(&gix::objs::encode::loose_header(gix::objs::Kind::Blob, length)));

        let mut reader = FileReader { file, remaining: length, hasher, digests, path, failure: None };
        let appended = self.file(&name(section, path), kind, length, &mut reader);
        reader.failure.map_or(appended.map_err(not_sent), Err)?;
        let is_same = reader.hasher.is_some_and(|hasher| hasher.try_finalize().ok() == base_id);
        match at_base.zip(reader.digests) {
            Some(((stored, conversions), digests)) if !is_same => conversions.is_checkout_of(path, stored, digests),
            _ => Ok(is_same),
        }
    }

    /// Adds a commit's files. Those that the candidate left alone travel once, and the base links to them.
    pub fn commit(
        &mut self,
        section: &str,
        listing: &Listing,
        unchanged: &BTreeSet<RelPath>,
        conversions: &Conversions,
    ) -> Result<(), Finding> {
        let mut allowance = Allowance::default();
        for (path, file) in &listing.files {
            let member = name(section, path);
            if unchanged.contains(path) {
                self.link(EntryType::Link, &member, name(member::CANDIDATE, path).as_os_str().as_bytes())?;
                continue;
            }
            let content = conversions.content_of(path, file)?;
            allowance.spend(path, file.kind, content.len() as u64)?;
            match file.kind {
                Kind::Symlink => self.link(EntryType::Symlink, &member, &content)?,
                kind => self.file(&member, kind, content.len() as u64, content.as_slice()).map_err(not_sent)?,
            }
        }
        Ok(())
    }

    fn file(&mut self, name: &Path, kind: Kind, length: u64, content: impl Read) -> io::Result<()> {
        let mut header = header(EntryType::Regular, length);
        header.set_mode(if kind == Kind::Executable { 0o755 } else { 0o644 });
        self.0.append_data(&mut header, name, content)
    }

    /// `tar::Builder::append_link` tidies the target, and a link's exact bytes are its content.
    fn link(&mut self, kind: EntryType, name: &Path, target: &[u8]) -> Result<(), Finding> {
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

fn not_sent(error: io::Error) -> Finding {
    Reason::InstrumentFault.because(format!("Cannot send the workspace: {error}."))
}

/// Yields exactly the length that the header promised, or keeps the reason why it could not.
struct FileReader<'a> {
    file: File,
    remaining: u64,
    hasher: Option<gix::hash::Hasher>,
    digests: Option<Digests>,
    path: &'a RelPath,
    failure: Option<Finding>,
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.failure = Some(match self.file.read(buffer) {
            Ok(length) if length as u64 <= self.remaining && (length > 0 || self.remaining == 0) => {
                self.remaining -= length as u64;
                self.hasher.iter_mut().for_each(|hasher| hasher.update(&buffer[..length]));
                self.digests.iter_mut().for_each(|digests| digests.update(&buffer[..length]));
                return Ok(length);
            }
            Ok(_) => walk::changed_meanwhile(self.path),
            Err(error) => walk::unreadable(self.path)(error),
        });
        Err(io::ErrorKind::InvalidData.into())
    }
}
