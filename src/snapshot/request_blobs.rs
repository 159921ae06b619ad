//! The content of one request's files: its upload, its caller's blob cache, and what is added later in a file with no name.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use sha2::{Digest as _, Sha256};

use crate::model::tree::{Blob, BlobHasher};

/// Offsets from here on are on the blob cache, and from `ADDED` on in the file of additions.
const KEPT: u64 = 1 << 62;
const ADDED: u64 = 2 * KEPT;

impl Blob {
    pub(super) fn kept_at(self, offset: u64) -> Self {
        Self { offset: KEPT + offset, ..self }
    }

    pub fn is_uploaded(&self) -> bool {
        self.offset < KEPT
    }
}

/// Reads the content that a request's `Blob`s point to.
pub struct RequestBlobs {
    upload: Option<File>,
    blob_cache: Option<File>,
    folder: PathBuf,
    /// Most requests add nothing.
    added: OnceLock<File>,
    added_length: AtomicU64,
    is_blob_cache_damaged: AtomicBool,
}

impl RequestBlobs {
    pub fn within(folder: &Path) -> Self {
        Self {
            upload: Default::default(),
            blob_cache: Default::default(),
            folder: folder.into(),
            added: Default::default(),
            added_length: Default::default(),
            is_blob_cache_damaged: Default::default(),
        }
    }

    /// Makes the blobs that `receive` found in these readable.
    pub fn over(self, upload: Option<File>, blob_cache: Option<File>) -> Self {
        Self { upload, blob_cache, ..self }
    }

    pub fn add(&self, content: &[u8]) -> io::Result<Blob> {
        let length = content.len() as u64;
        let offset = self.added_length.fetch_add(length, Ordering::Relaxed);
        let file = match self.added.get() {
            Some(file) => file,
            None => tempfile::tempfile_in(&self.folder).map(|file| self.added.get_or_init(|| file))?,
        };
        file.write_all_at(content, offset)?;
        Ok(Blob { offset: ADDED + offset, ..BlobHasher::of(content) })
    }

    /// Up to `most` bytes of the blob, from `start`.
    pub fn read_part(&self, blob: &Blob, start: u64, most: usize) -> io::Result<Vec<u8>> {
        let mut data = vec![0; most.min(blob.length.saturating_sub(start) as usize)];
        let file = match blob.offset {
            ..KEPT => self.upload.as_ref(),
            KEPT..ADDED => self.blob_cache.as_ref(),
            ADDED.. => self.added.get(),
        };
        file.ok_or(io::ErrorKind::NotFound)?.read_exact_at(&mut data, blob.offset % KEPT + start)?;
        Ok(data)
    }

    /// The whole blob, in at least one part. What was kept is hashed again, and its last part fails if it has changed.
    pub fn parts<'a>(&'a self, blob: &'a Blob, size: usize) -> impl Iterator<Item = io::Result<Vec<u8>>> + 'a {
        let mut hasher = (KEPT..ADDED).contains(&blob.offset).then(Sha256::new);
        (0..blob.length.max(1)).step_by(size).map(move |start| {
            let part = self.read_part(blob, start, size)?;
            if let Some(hasher) = &mut hasher {
                hasher.update(&part);
            }
            let whole = hasher.take_if(|_| start + part.len() as u64 == blob.length);
            if whole.is_some_and(|hasher| hasher.finalize() != blob.digest) {
                self.is_blob_cache_damaged.store(true, Ordering::Relaxed);
                return Err(io::Error::other("content that was kept from an earlier upload is damaged, so ask again"));
            }
            Ok(part)
        })
    }

    pub fn read(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        self.parts(blob, usize::MAX).next().expect("there is always a part")
    }

    pub fn is_blob_cache_damaged(&self) -> bool {
        self.is_blob_cache_damaged.load(Ordering::Relaxed)
    }
}
