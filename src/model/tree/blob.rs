//! One file's content: what is known of it, and where the request's blobs has it.

use bstr::ByteSlice;
use sha1::Sha1;
use sha2::{Digest as _, Sha256};

/// The daemon computes all of this itself, from the bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Blob {
    pub digest: Digest,
    pub length: u64,
    /// A name for others to know it by. Nothing is trusted to SHA-1.
    pub git_id: [u8; 20],
    pub is_text_with_crlf: bool,
    pub offset: u64,
}

/// Works out a `Blob` from content that comes in parts.
pub struct BlobHasher {
    length: u64,
    digest: Sha256,
    git_id: Sha1,
    has_nul: bool,
    has_crlf: bool,
    ends_in_cr: bool,
}

impl BlobHasher {
    pub fn new(length: u64) -> Self {
        let git_id = Sha1::new_with_prefix(format!("blob {length}\0"));
        Self { length, digest: Sha256::new(), git_id, has_nul: false, has_crlf: false, ends_in_cr: false }
    }

    /// A blob that is in no request's blobs.
    pub fn of(content: &[u8]) -> Blob {
        let mut hasher = Self::new(content.len() as u64);
        hasher.update(content);
        hasher.finish(0)
    }

    pub fn update(&mut self, part: &[u8]) {
        self.digest.update(part);
        self.git_id.update(part);
        self.has_nul = self.has_nul || part.contains(&0);
        if !self.has_nul && !self.has_crlf {
            self.has_crlf = (self.ends_in_cr && part.starts_with(b"\n")) || part.contains_str("\r\n");
            self.ends_in_cr = part.ends_with(b"\r");
        }
    }

    pub fn finish(self, offset: u64) -> Blob {
        let (digest, git_id) = (self.digest.finalize().into(), self.git_id.finalize().into());
        Blob { digest, length: self.length, git_id, is_text_with_crlf: self.has_crlf && !self.has_nul, offset }
    }
}

/// The SHA-256 of a file's content.
pub type Digest = [u8; 32];
