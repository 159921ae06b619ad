//! Where each caller's blob cache is. It only saves work, so it can be removed at any time.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    time::Duration,
};

use tempfile::{NamedTempFile, TempPath};

use super::{Blob, Store};
use crate::{
    model::Error,
    snapshot::BlobCache,
    state::{create_private_dir, remove_older, unwritable},
};

const FOLDER: &str = "kept";
pub const BLOB_CACHE: &str = "shelf";

impl Store {
    fn shelf_folder(&self, uid: u32) -> PathBuf {
        self.folder.join(FOLDER).join(uid.to_string())
    }

    pub fn open_blob_cache(&self, uid: u32) -> Option<File> {
        File::options().read(true).write(true).open(self.shelf_folder(uid).join(BLOB_CACHE)).ok()
    }

    /// An empty one, in place of any other.
    pub fn new_blob_cache(&self, uid: u32) -> io::Result<File> {
        let folder = self.shelf_folder(uid);
        create_private_dir(&folder)?;
        let file = NamedTempFile::new_in(&folder)?;
        BlobCache::begin(file.as_file())?;
        Ok(file.persist(folder.join(BLOB_CACHE))?)
    }

    /// Makes the caller's blob cache last as long as the upload does.
    pub fn attach_blob_cache(&self, upload: &mut Blob, uid: u32) -> Result<Option<File>, Error> {
        let link = upload.path.with_added_extension(BLOB_CACHE);
        let attach = |()| {
            upload.blob_cache = Some(TempPath::try_from_path(&link)?);
            File::open(&link)
        };
        match fs::hard_link(self.shelf_folder(uid).join(BLOB_CACHE), &link).and_then(attach) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            attached => attached.map(Some).map_err(unwritable(&self.folder)),
        }
    }

    pub fn remove_blob_cache_older(&self, uid: u32, age: Duration) {
        remove_older(&self.shelf_folder(uid), age);
    }

    pub fn bytes_in_blob_caches(&self) -> u64 {
        let folders = fs::read_dir(self.folder.join(FOLDER)).into_iter().flatten().flatten();
        folders.filter_map(|folder| folder.path().join(BLOB_CACHE).metadata().ok()).map(|about| about.len()).sum()
    }

    pub fn remove_blob_caches(&self) {
        let _ = fs::remove_dir_all(self.folder.join(FOLDER));
    }
}
