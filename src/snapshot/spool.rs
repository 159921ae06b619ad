//! The content of one request's files: its upload, then what is added later in a file with no name.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use sha2::{Digest, Sha256};

/// Offsets from here on are in the file of additions.
const ADDED: u64 = 1 << 62;

/// Where some content is in the spool, and the digest that the daemon computed for it.
#[derive(Debug, Clone, Copy)]
pub struct Blob {
    pub digest: [u8; 32],
    pub length: u64,
    pub(super) offset: u64,
}

pub struct Spool {
    upload: Option<File>,
    added: File,
    added_length: AtomicU64,
}

impl Spool {
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        Ok(Self { upload: None, added: tempfile::tempfile_in(folder)?, added_length: AtomicU64::new(0) })
    }

    /// Makes the blobs that `receive` found in this archive readable.
    pub fn over(self, upload: File) -> Self {
        Self { upload: Some(upload), ..self }
    }

    pub fn add(&self, content: &[u8]) -> io::Result<Blob> {
        let length = content.len() as u64;
        let offset = self.added_length.fetch_add(length, Ordering::Relaxed);
        self.added.write_all_at(content, offset)?;
        Ok(Blob { digest: Sha256::digest(content).into(), length, offset: ADDED + offset })
    }

    /// Up to `most` bytes of the blob, from `start`.
    pub fn read_part(&self, blob: &Blob, start: u64, most: usize) -> io::Result<Vec<u8>> {
        let mut data = vec![0; most.min(blob.length.saturating_sub(start) as usize)];
        let file = if blob.offset < ADDED { self.upload.as_ref().ok_or(io::ErrorKind::NotFound)? } else { &self.added };
        file.read_exact_at(&mut data, blob.offset % ADDED + start)?;
        Ok(data)
    }

    pub fn read(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        self.read_part(blob, 0, usize::MAX)
    }
}
