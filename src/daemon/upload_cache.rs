//! What is kept of each caller's uploads, so that its next one brings only what is new.
//!
//! Nothing is shared between callers: that one has some content would tell another so.

use std::{
    collections::HashSet,
    io,
    pin::pin,
    sync::{Arc, Mutex},
};

use futures_util::{FutureExt, future::maybe_done};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{sync::OwnedMutexGuard, task::block_in_place};

use super::upload::Upload;
use super::upload::Uploads;
use crate::{
    model::{
        Error,
        tree::{Blob, Digest, Entry, Tree},
    },
    snapshot::{BlobCache, RequestBlobs},
};

pub const MAX_DIGESTS_ASKED: usize = 8192;
/// Other callers' indexes are read from the disk again.
const IN_MEMORY: usize = 8;

/// Which contents the daemon does not have.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Lacking {
    /// The places, from 0, of the digests whose content has to be sent.
    pub lacking: Vec<usize>,
}

type Shared = Arc<tokio::sync::Mutex<BlobCache>>;

/// The one that was used longest ago is first.
#[derive(Default)]
pub struct BlobCaches(Mutex<Vec<(u32, Shared)>>);

impl BlobCaches {
    pub async fn hold(&self, uid: u32) -> OwnedMutexGuard<BlobCache> {
        let blob_cache = {
            let mut all = self.0.lock().expect("no panic under this lock");
            let own = all.extract_if(.., |(owner, _)| *owner == uid).next().unwrap_or((uid, Shared::default()));
            let excess = (all.len() + 1).saturating_sub(IN_MEMORY);
            all.extract_if(..excess, |(_, blob_cache)| Arc::strong_count(blob_cache) == 1).for_each(drop);
            all.push(own.clone());
            own.1
        };
        blob_cache.lock_owned().await
    }
}

/// The candidate and the base of an upload that brought something new. Held-out tests are never among them.
pub struct Novelty {
    trees: Vec<Tree>,
    blobs: Arc<RequestBlobs>,
}

impl Novelty {
    pub fn of(Upload { snapshot, blobs, .. }: &Upload) -> Option<Self> {
        let trees = snapshot.base.iter().chain([&snapshot.candidate]).cloned().collect();
        let all = Self { trees, blobs: Arc::clone(blobs) };
        (snapshot.is_to_be_kept && all.blobs().any(Blob::is_uploaded)).then_some(all)
    }

    fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.trees.iter().flat_map(Tree::iter).filter_map(|(_, entry)| match entry {
            Entry::File { blob, .. } => Some(blob),
            Entry::Symlink(_) => None,
        })
    }

    fn not_on(&self, blob_cache: &BlobCache) -> Vec<Blob> {
        let mut seen = HashSet::new();
        self.blobs()
            .filter(|blob| blob_cache.get(&blob.digest).is_none() && seen.insert(blob.digest))
            .copied()
            .collect()
    }
}

impl Uploads {
    pub(super) async fn lacking(&self, uid: u32, digests: &[Digest]) -> Lacking {
        let mut blob_cache = self.blob_caches.hold(uid).await;
        block_in_place(|| {
            blob_cache.catch_up(self.store.open_blob_cache(uid).filter(|_| self.most_kept() > 0).as_ref())
        });
        Lacking { lacking: (0..digests.len()).filter(|at| blob_cache.get(&digests[*at]).is_none()).collect() }
    }

    /// A blob cache that is free is held before the verdict goes out, so that the caller's next request finds it filled.
    pub(super) async fn keep_after(&self, announce: impl FnOnce(), uid: u32, novelty: Option<Novelty>) {
        let Some(novelty) = novelty else { return announce() };
        let mut holding = pin!(maybe_done(self.blob_caches.hold(uid)));
        holding.as_mut().now_or_never();
        announce();
        holding.as_mut().await;
        let mut blob_cache = holding.take_output().expect("it has been awaited");
        if let Err(error) = block_in_place(|| self.keep(uid, &mut blob_cache, &novelty)) {
            tracing::warn!(%error, "the upload's files were not kept");
        }
    }

    /// A full blob cache is replaced by one with only this upload's contents.
    fn keep(&self, uid: u32, blob_cache: &mut BlobCache, novelty: &Novelty) -> io::Result<()> {
        let mut file = self.store.open_blob_cache(uid);
        blob_cache.catch_up(file.as_ref());
        let mut blobs = novelty.not_on(blob_cache);
        if !blob_cache.is_open() || !blob_cache.has_room_for(&blobs, self.most_kept()) {
            (file, blobs) = (None, novelty.not_on(&BlobCache::default()));
        }
        let has_disk = self
            .store
            .require_free(self.settings.current().config.min_free_bytes() + BlobCache::bytes_for(&blobs))
            .is_ok();
        if blobs.is_empty() || !has_disk || !BlobCache::default().has_room_for(&blobs, self.most_kept()) {
            return Ok(());
        }
        blob_cache.add(&file.map_or_else(|| self.store.new_blob_cache(uid), Ok)?, &blobs, &novelty.blobs)
    }

    /// What is kept gives way before any request is refused for want of disk, but not to bytes that are only promised.
    pub(super) fn require_room(&self, promised: u64) -> Result<(), Error> {
        let reserve = self.settings.current().config.min_free_bytes();
        self.store.require_free(reserve + promised).or_else(|_| {
            self.store.require_free((reserve + promised).saturating_sub(self.store.bytes_in_blob_caches()))?;
            if self.store.require_free(reserve).is_err() {
                block_in_place(|| self.store.remove_blob_caches());
            }
            self.store.require_free(reserve)
        })
    }

    pub(super) fn most_kept(&self) -> u64 {
        u64::from(self.settings.current().config.per_caller.kept_mib) << 20
    }
}
