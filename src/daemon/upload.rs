//! Takes an archive onto the disk within its caller's limits, and reads it from there.
//!
//! Only reading costs memory, so any number of uploads may arrive while a few are read.

use std::{
    fs::File,
    io::{BufReader, Seek},
    sync::Arc,
    time::Duration,
};

use axum::body::{Body, BodyDataStream, HttpBody};
use futures_util::StreamExt;
use tokio::{
    io::{AsyncWriteExt, BufWriter},
    task::block_in_place,
    time::{Instant, timeout, timeout_at},
};

use super::{
    quota::{Place, Quotas, within_storage},
    scheduler::{Demand, FairScheduler},
    settings::SharedSettings,
    shutdown::Shutdown,
    upload_cache::BlobCaches,
};
use crate::{
    model::{Error, claim::Request, policy::Caller, tree::Snapshot},
    snapshot::{self, BlobCache, MAX_ARCHIVE_BYTES, RequestBlobs},
    state::{StateDir, unwritable},
    store::{Blob, Store},
};

/// An upload that is slower than this uses up `idle_seconds`, as one that pauses does.
const MIN_BYTES_PER_SECOND: u32 = 64 << 10;
/// How many uploads are read into memory at once.
const READERS: usize = 4;
const LOOK_AT_DISK_EVERY: u64 = 4 << 20;
const LINGER: Duration = Duration::from_secs(2);

/// An archive that has been read.
pub struct Upload {
    pub request: Request,
    pub snapshot: Snapshot,
    pub blobs: Arc<RequestBlobs>,
}

/// An upload, with its file on disk and its place in the caller's quota.
pub struct Arrival {
    pub upload: Upload,
    pub blob: Blob,
    pub place: Place,
}

/// Receives archives, and keeps each caller's contents for its next one.
pub struct Uploads {
    pub(super) settings: SharedSettings,
    state: StateDir,
    pub(super) store: Arc<Store>,
    shutdown: Shutdown,
    pub quotas: Quotas,
    /// Turns at reading something large into memory.
    pub readers: FairScheduler,
    pub(super) blob_caches: BlobCaches,
}

impl Uploads {
    pub fn new(settings: SharedSettings, state: StateDir, store: Arc<Store>, shutdown: Shutdown) -> Self {
        let readers = FairScheduler::new(READERS, 0);
        Self {
            settings,
            state,
            store,
            shutdown,
            quotas: Quotas::default(),
            readers,
            blob_caches: BlobCaches::default(),
        }
    }

    /// `is_repeat` lets a request that is already queued be sent again while the queue is full.
    pub(super) async fn receive(&self, caller: &Caller, body: Body, is_repeat: bool) -> Result<Arrival, Error> {
        let (declared, mut chunks) = (body.size_hint().lower(), body.into_data_stream());
        let saved = async {
            // Someone whom no policy allows gets no room on the disk.
            self.settings.current().policies.get(None, caller)?;
            let most = self.settings.current().config.per_caller.queued.get();
            let mut place = self.quotas.place(caller.uid, most.saturating_add(is_repeat.into()))?;
            self.save(caller, declared, &mut chunks, &mut place).await.map(|blob| (blob, place))
        };
        let saved = crate::sandbox::unless_cancelled(&self.shutdown.abort, saved).await;
        let (mut blob, place) = saved.inspect_err(|_| linger(chunks))?;
        let mut blob_cache = self.blob_caches.hold(caller.uid).await;
        let _turn = self.readers.ask(Demand { uid: caller.uid, memory_mib: 0, most: 1 }).await;
        let archive = blob.file.try_clone().map_err(unwritable(self.state.path()))?;
        let upload =
            self.read_upload((archive, self.store.attach_blob_cache(&mut blob, caller.uid)?), &mut blob_cache)?;
        Ok(Arrival { upload, blob, place })
    }

    async fn save(
        &self,
        caller: &Caller,
        declared: u64,
        chunks: &mut BodyDataStream,
        place: &mut Place,
    ) -> Result<Blob, Error> {
        let config = &self.settings.current().config;
        let stored = self.store.stored_bytes(caller.uid).await?;
        let most = MAX_ARCHIVE_BYTES.min(u64::from(config.per_caller.upload_mib.get()) << 20);
        let admit = |length: u64, in_all: u64| {
            if length > most {
                let reason = format!(
                    "The upload is over {} MiB (`per_caller.upload_mib`). Send a smaller workspace.",
                    most >> 20
                );
                Err(Error::too_large(reason))
            } else {
                within_storage(stored + in_all, &config.per_caller)
            }
        };
        admit(declared, place.grow(0).saturating_add(declared))?;
        self.require_room(declared)?;

        let (blob, unwritable) = (self.store.new_blob()?, unwritable(self.state.path()));
        let mut file =
            BufWriter::with_capacity(64 << 10, tokio::fs::File::from(blob.file.try_clone().map_err(&unwritable)?));
        let (idle, mut length) = (config.idle(), 0);
        let mut deadline = Instant::now() + idle;
        let too_slow = |_| {
            Error::bad_input(format!(
                "The upload stalled or crawled for {} s (`idle_seconds`). Send it again.",
                idle.as_secs()
            ))
        };
        while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(too_slow)? {
            let chunk = chunk.map_err(|error| Error::bad_input(format!("The upload broke off: {error}.")))?;
            let (size, arrived) = (chunk.len() as u64, Instant::now());
            length += size;
            admit(length, place.grow(size))?;
            if length % LOOK_AT_DISK_EVERY < size {
                self.require_room(0)?;
            }
            file.write_all(&chunk).await.map_err(&unwritable)?;
            // Our own disk's time is not the caller's.
            deadline =
                (deadline + Duration::from_secs(size) / MIN_BYTES_PER_SECOND).min(arrived + idle) + arrived.elapsed();
        }
        file.flush().await.map_err(unwritable).map(|()| blob)
    }

    pub(super) fn read_upload(
        &self,
        (mut archive, kept): (File, Option<File>),
        blob_cache: &mut BlobCache,
    ) -> Result<Upload, Error> {
        archive.rewind().map_err(unwritable(self.state.path()))?;
        let (request, snapshot) = block_in_place(|| {
            blob_cache.catch_up(kept.as_ref());
            snapshot::receive(BufReader::with_capacity(128 << 10, &archive), blob_cache)
        })?;
        Ok(Upload {
            request,
            snapshot,
            blobs: Arc::new(RequestBlobs::within(self.state.path()).over(Some(archive), kept)),
        })
    }
}

/// Closing on a caller that is still writing can lose it the refusal, so its upload is read on for a moment.
pub fn linger(mut rest: BodyDataStream) {
    tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = rest.next().await {} }));
}
