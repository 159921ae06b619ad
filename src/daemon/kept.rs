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

use super::{Service, upload::Upload};
use crate::{
    claim::Finding,
    snapshot::{Blob, Digest, Entry, Shelf, Spool, Tree},
};

pub const MAX_DIGESTS_ASKED: usize = 8192;
/// Other callers' indexes are read from the disk again.
const IN_MEMORY: usize = 8;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Lacking {
    /// The places, from 0, of the digests whose content has to be sent.
    pub lacking: Vec<usize>,
}

type Shared = Arc<tokio::sync::Mutex<Shelf>>;

/// The one that was used longest ago is first.
#[derive(Default)]
pub struct Shelves(Mutex<Vec<(u32, Shared)>>);

impl Shelves {
    pub async fn hold(&self, uid: u32) -> OwnedMutexGuard<Shelf> {
        let shelf = {
            let mut all = self.0.lock().expect("no panic under this lock");
            let own = all.extract_if(.., |(owner, _)| *owner == uid).next().unwrap_or((uid, Shared::default()));
            let excess = (all.len() + 1).saturating_sub(IN_MEMORY);
            all.extract_if(..excess, |(_, shelf)| Arc::strong_count(shelf) == 1).for_each(drop);
            all.push(own.clone());
            own.1
        };
        shelf.lock_owned().await
    }
}

/// The candidate and the base of an upload that brought something new. Held-out tests are never among them.
pub struct Novelty {
    trees: Vec<Tree>,
    spool: Arc<Spool>,
}

impl Novelty {
    pub fn of(Upload { snapshot, spool, .. }: &Upload) -> Option<Self> {
        let trees = snapshot.base.iter().chain([&snapshot.candidate]).cloned().collect();
        let all = Self { trees, spool: Arc::clone(spool) };
        (snapshot.is_to_be_kept && all.blobs().any(Blob::is_uploaded)).then_some(all)
    }

    fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.trees.iter().flat_map(Tree::iter).filter_map(|(_, entry)| match entry {
            Entry::File { blob, .. } => Some(blob),
            Entry::Symlink(_) => None,
        })
    }

    fn not_on(&self, shelf: &Shelf) -> Vec<Blob> {
        let mut seen = HashSet::new();
        self.blobs().filter(|blob| shelf.get(&blob.digest).is_none() && seen.insert(blob.digest)).copied().collect()
    }
}

impl Service {
    pub(super) async fn lacking(&self, uid: u32, digests: &[Digest]) -> Lacking {
        let mut shelf = self.shelves.hold(uid).await;
        block_in_place(|| shelf.catch_up(self.store.open_shelf(uid).filter(|_| self.most_kept() > 0).as_ref()));
        Lacking { lacking: (0..digests.len()).filter(|at| shelf.get(&digests[*at]).is_none()).collect() }
    }

    /// A shelf that is free is held before the verdict goes out, so that the caller's next request finds it filled.
    pub(super) async fn keep_after(&self, announce: impl FnOnce(), uid: u32, novelty: Option<Novelty>) {
        let Some(novelty) = novelty else { return announce() };
        let mut holding = pin!(maybe_done(self.shelves.hold(uid)));
        holding.as_mut().now_or_never();
        announce();
        holding.as_mut().await;
        let mut shelf = holding.take_output().expect("it has been awaited");
        if let Err(error) = block_in_place(|| self.keep(uid, &mut shelf, &novelty)) {
            tracing::warn!(%error, "the upload's files were not kept");
        }
    }

    /// A full shelf is replaced by one with only this upload's contents.
    fn keep(&self, uid: u32, shelf: &mut Shelf, novelty: &Novelty) -> io::Result<()> {
        let mut file = self.store.open_shelf(uid);
        shelf.catch_up(file.as_ref());
        let mut blobs = novelty.not_on(shelf);
        if !shelf.is_open() || !shelf.has_room_for(&blobs, self.most_kept()) {
            (file, blobs) = (None, novelty.not_on(&Shelf::default()));
        }
        let has_disk =
            self.store.require_free(self.settings().config.min_free_bytes() + Shelf::bytes_for(&blobs)).is_ok();
        if blobs.is_empty() || !has_disk || !Shelf::default().has_room_for(&blobs, self.most_kept()) {
            return Ok(());
        }
        shelf.add(&file.map_or_else(|| self.store.new_shelf(uid), Ok)?, &blobs, &novelty.spool)
    }

    /// What is kept gives way before any request is refused for want of disk, but not to bytes that are only promised.
    pub(super) fn require_room(&self, promised: u64) -> Result<(), Finding> {
        let reserve = self.settings().config.min_free_bytes();
        self.store.require_free(reserve + promised).or_else(|_| {
            self.store.require_free((reserve + promised).saturating_sub(self.store.bytes_on_shelves()))?;
            if self.store.require_free(reserve).is_err() {
                block_in_place(|| self.store.remove_shelves());
            }
            self.store.require_free(reserve)
        })
    }

    pub(super) fn most_kept(&self) -> u64 {
        u64::from(self.settings().config.per_caller.kept_mib) << 20
    }
}
