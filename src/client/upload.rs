//! Streams the archive while it is being written, so that no copy of the workspace is held.

use std::io::{self, BufWriter, Write};

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{
    claim::Finding,
    snapshot::{Submission, Workspace},
};

pub fn start(workspace: Workspace, submission: Submission) -> (Body, JoinHandle<Result<(), Finding>>) {
    let (sender, mut receiver) = mpsc::channel(4);
    let packing = tokio::task::spawn_blocking(move || {
        let mut output = BufWriter::with_capacity(256 << 10, Chunks(sender));
        workspace.write_archive(submission, &mut output).inspect_err(|_| {
            let _ = output.get_ref().0.blocking_send(Err(io::ErrorKind::InvalidData.into()));
        })
    });
    (Body::from_stream(stream::poll_fn(move |context| receiver.poll_recv(context))), packing)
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
