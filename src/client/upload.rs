//! Sends a workspace: only what the daemon lacks, and streamed, so that no copy of it is held.

use std::{
    collections::HashSet,
    io::{self, BufWriter, Write},
    time::Duration,
};

use axum::{body::Body, http::Method};
use bytes::Bytes;
use futures_util::stream;
use tokio::{
    sync::mpsc,
    task::{JoinHandle, spawn_blocking},
    time::timeout,
};

use super::{Client, broke_off, read_json};
use crate::{
    daemon::{Lacking, MAX_DIGESTS_ASKED},
    model::{Error, Reason, tree::Digest},
    snapshot::{Inventory, Kept, Purpose, Submission, Workspace, progress},
};

const STALL: Duration = Duration::from_secs(60);

/// The route that an archive goes to.
pub struct Target<'a> {
    pub route: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    /// Whether the daemon keeps what is sent there.
    pub is_incremental: bool,
}

impl Client {
    /// Returns the answer, and the files that were sent.
    pub(super) async fn upload(
        &self,
        target: &Target<'_>,
        workspace: Workspace,
        submission: Submission,
    ) -> Result<(Body, Inventory), Error> {
        let claims = submission.claims_digest();
        let read = move || Inventory::of(workspace, claims.as_deref().map_or(Purpose::Reading, Purpose::Claims));
        let inventory = unless_stuck(spawn_blocking(read)).await??;
        let kept = if target.is_incremental { self.ask(inventory.digests()).await? } else { Kept::NotAsked };
        let (answer, inventory) = match self.post(target, inventory, submission.clone(), kept).await? {
            // It was removed after the question.
            (Err(error), inventory) if error.code() == Reason::ContentMissing => {
                self.post(target, inventory, submission, Kept::Nothing).await?
            }
            answered => answered,
        };
        Ok((answer?, inventory))
    }

    async fn ask(&self, digests: Vec<Digest>) -> Result<Kept, Error> {
        let mut all = HashSet::new();
        for digests in digests.chunks(MAX_DIGESTS_ASKED) {
            let body = digests.as_flattened().to_vec().into();
            let Lacking { lacking } =
                read_json(self.send(Method::POST, "/v1/contents/lacking", &[], body).await?).await?;
            all.extend(lacking.into_iter().filter_map(|at| digests.get(at)));
        }
        Ok(if digests.is_empty() { Kept::NotAsked } else { Kept::AllBut(all) })
    }

    /// An error is the workspace's, and the inner one the daemon's.
    async fn post(
        &self,
        target: &Target<'_>,
        inventory: Inventory,
        submission: Submission,
        kept: Kept,
    ) -> Result<(Result<Body, Error>, Inventory), Error> {
        let (sender, mut receiver) = mpsc::channel(4);
        let packing = spawn_blocking(move || {
            let mut output = BufWriter::with_capacity(256 << 10, Chunks(sender));
            let written = inventory.write_archive(submission, &kept, &mut output).inspect_err(|_| {
                let _ = output.get_ref().0.blocking_send(Err(io::ErrorKind::InvalidData.into()));
            });
            (written, inventory)
        });
        let body = Body::from_stream(stream::poll_fn(move |context| receiver.poll_recv(context)));
        let answer = self.send(Method::POST, target.route, target.headers, body).await;
        // If the workspace could not be read, that is the cause, and the daemon saw only an upload cut short.
        match unless_stuck(packing).await? {
            (Err(error), _) if answer.is_ok() || error.code() != Reason::InstrumentFault => Err(error),
            (_, inventory) => Ok((answer, inventory)),
        }
    }
}

async fn unless_stuck<T>(mut reading: JoinHandle<T>) -> Result<T, Error> {
    loop {
        let before = progress::steps();
        match timeout(STALL, &mut reading).await {
            Ok(ended) => return ended.map_err(broke_off),
            Err(_) if progress::steps() > before => {}
            Err(_) => {
                let reason = "Reading the workspace made no progress. Look for a FIFO in .git, or a hung disk.";
                return Err(Error::bad_input(reason));
            }
        }
    }
}

struct Chunks(mpsc::Sender<io::Result<Bytes>>);

impl Write for Chunks {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(data))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
