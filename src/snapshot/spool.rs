//! The content of one request's files, end to end in a file with no name, which a crash cannot leave behind.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use sha2::{Digest, Sha256};

/// Where some content is in the spool, and the digest that the daemon computed for it.
#[derive(Debug, Clone, Copy)]
pub struct Blob {
    pub digest: [u8; 32],
    pub length: u64,
    pub(super) offset: u64,
}

pub struct Spool {
    file: File,
    length: AtomicU64,
}

impl Spool {
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, length: AtomicU64::new(0) })
    }

    pub(super) fn length(&self) -> u64 {
        self.length.load(Ordering::Relaxed)
    }

    /// Returns where the data starts.
    pub(super) fn append(&self, data: &[u8]) -> io::Result<u64> {
        let offset = self.length.fetch_add(data.len() as u64, Ordering::Relaxed);
        self.file.write_all_at(data, offset).map(|()| offset)
    }

    pub fn add(&self, content: &[u8]) -> io::Result<Blob> {
        Ok(Blob { digest: Sha256::digest(content).into(), length: content.len() as u64, offset: self.append(content)? })
    }

    /// Up to `most` bytes of the blob, from `start`.
    pub fn read_part(&self, blob: &Blob, start: u64, most: usize) -> io::Result<Vec<u8>> {
        let mut data = vec![0; most.min(blob.length.saturating_sub(start) as usize)];
        self.file.read_exact_at(&mut data, blob.offset + start)?;
        Ok(data)
    }

    pub fn read(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        self.read_part(blob, 0, usize::MAX)
    }
}
