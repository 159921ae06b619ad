//! File contents from one caller's uploads, in one file that is only ever appended to.
//!
//! After the heading and a random id come batches: a count, a record of each content, and the contents.
//! The count is written last, so a batch that a crash cut short reads as the end.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufWriter, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
};

use rustix::rand::{GetRandomFlags, getrandom};

use super::RequestBlobs;
use crate::model::tree::{Blob, Digest};

const HEADING: &[u8; 16] = b"reprove shelf 2\n";
const COUNT_BYTES: u64 = 8;
/// The SHA-256, git's id, whether it is text with CRLF, and the length.
const RECORD_BYTES: u64 = 32 + 20 + 1 + 8;
/// Two trees of the largest size. The index is held in memory.
const MAX_BLOBS: usize = 400_000;
const CHUNK: usize = 256 << 10;

/// An index of the file that it last read.
#[derive(Default)]
pub struct BlobCache {
    opening: [u8; 32],
    /// Places in `blobs`.
    index: HashMap<Digest, u32>,
    blobs: Vec<Blob>,
    /// Where the next batch goes. 0 unless the file is a blob cache.
    end: u64,
}

impl BlobCache {
    pub fn begin(mut file: &File) -> io::Result<()> {
        let mut id = [0; 16];
        getrandom(&mut id, GetRandomFlags::empty())?;
        file.write_all(&[*HEADING, id].concat())
    }

    /// Reads the batches that are new to it. What it cannot read is as good as not kept.
    pub fn catch_up(&mut self, file: Option<&File>) {
        let mut opening = [0; 32];
        let file = file.filter(|file| file.read_exact_at(&mut opening, 0).is_ok() && opening.starts_with(HEADING));
        let Some(file) = file else { return *self = Self::default() };
        if opening != self.opening {
            *self = Self { opening, end: opening.len() as u64, ..Self::default() };
        }
        while self.read_batch(file).is_some() {}
    }

    fn read_batch(&mut self, file: &File) -> Option<()> {
        let mut count = [0; COUNT_BYTES as usize];
        file.read_exact_at(&mut count, self.end).ok()?;
        let count = Some(u64::from_le_bytes(count)).filter(|count| (1..=MAX_BLOBS as u64).contains(count))?;
        let mut table = vec![0; (count * RECORD_BYTES) as usize];
        file.read_exact_at(&mut table, self.end + COUNT_BYTES).ok()?;
        let (mut offset, mut batch) = (self.end + COUNT_BYTES + table.len() as u64, Vec::new());
        for record in table.chunks(RECORD_BYTES as usize) {
            let (digest, length) = (*record.first_chunk()?, u64::from_le_bytes(*record.last_chunk()?));
            let (git_id, is_text_with_crlf) = (*record[32..].first_chunk()?, record[52] != 0);
            batch.push(Blob { digest, length, git_id, is_text_with_crlf, offset: 0 }.kept_at(offset));
            offset = offset.checked_add(length)?;
        }
        (offset <= file.metadata().ok()?.len()).then(|| {
            self.index.extend(batch.iter().map(|blob| blob.digest).zip(self.blobs.len() as u32..));
            self.blobs.extend(batch);
            // So that no count lies across two sectors.
            self.end = offset.next_multiple_of(COUNT_BYTES);
        })
    }

    pub fn get(&self, digest: &Digest) -> Option<Blob> {
        self.index.get(digest).map(|at| self.blobs[*at as usize])
    }

    pub fn is_open(&self) -> bool {
        self.end > 0
    }

    pub fn has_room_for(&self, blobs: &[Blob], most_bytes: u64) -> bool {
        self.index.len() + blobs.len() <= MAX_BLOBS && self.end + Self::bytes_for(blobs) <= most_bytes
    }

    pub fn bytes_for(blobs: &[Blob]) -> u64 {
        blobs.iter().map(|blob| RECORD_BYTES + blob.length).sum()
    }

    /// Returns once they are on disk. The file keeps its modification time, which is the age of its oldest content.
    pub fn add(&mut self, mut file: &File, blobs: &[Blob], source: &RequestBlobs) -> io::Result<()> {
        // Against another process. It lasts until the file is closed.
        file.lock()?;
        self.catch_up(Some(file));
        if !self.is_open() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let begun = file.metadata()?.modified()?;
        let mut append = || {
            file.set_len(self.end)?;
            file.seek(SeekFrom::Start(self.end + COUNT_BYTES))?;
            let mut output = BufWriter::with_capacity(CHUNK, file);
            for blob in blobs {
                let record =
                    [&blob.digest[..], &blob.git_id, &[blob.is_text_with_crlf.into()], &blob.length.to_le_bytes()];
                for field in &record {
                    output.write_all(field)?;
                }
            }
            blobs.iter().flat_map(|blob| source.parts(blob, CHUNK)).try_for_each(|part| output.write_all(&part?))?;
            output.flush().and_then(|()| file.sync_data())?;
            file.write_all_at(&(blobs.len() as u64).to_le_bytes(), self.end).and_then(|()| file.sync_data())
        };
        let appended = append().or_else(|error| file.set_len(self.end).and(Err(error)));
        file.set_modified(begun).and(appended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_that_is_cut_anywhere_gives_only_whole_contents_and_can_grow_again() {
        let source = RequestBlobs::within(&std::env::temp_dir());
        let texts = ["one", "", "three", "four"];
        let blobs = texts.map(|text| source.add(text.as_bytes()).unwrap());
        let held = |file: &File| {
            let mut blob_cache = BlobCache::default();
            blob_cache.catch_up(Some(file));
            let reader = RequestBlobs::within(&std::env::temp_dir()).over(None, file.try_clone().ok());
            let found = blobs.iter().filter_map(|blob| blob_cache.get(&blob.digest));
            found.map(|blob| String::from_utf8(reader.read(&blob).unwrap()).unwrap()).collect::<Vec<_>>()
        };
        let (file, mut blob_cache) = (tempfile::tempfile().unwrap(), BlobCache::default());
        BlobCache::begin(&file).unwrap();
        blob_cache.add(&file, &blobs[..2], &source).unwrap();
        let first_ends = file.metadata().unwrap().len();
        blob_cache.add(&file, &blobs[2..3], &source).unwrap();
        assert_eq!(held(&file), texts[..3]);
        for length in (40..file.metadata().unwrap().len()).rev() {
            file.set_len(length).unwrap();
            assert_eq!(held(&file), texts[..if length < first_ends { 0 } else { 2 }]);
        }
        BlobCache::default().add(&file, &blobs[3..], &source).unwrap();
        assert_eq!(held(&file), ["four"]);

        let other = tempfile::tempfile().unwrap();
        BlobCache::begin(&other).unwrap();
        assert!(blob_cache.get(&blobs[0].digest).is_some());
        blob_cache.catch_up(Some(&other));
        assert!(blob_cache.get(&blobs[0].digest).is_none());
    }
}
