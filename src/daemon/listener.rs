//! The Unix socket, and shutting down.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::Path,
    sync::Arc,
    time::Duration,
};

use rustix::{fs::Mode, process::umask};
use tokio::{
    net::{UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Caller, Service, serve_connection};
use crate::claim::{Finding, Reason};

/// For callers to read their last answers.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// Serves until SIGTERM or SIGINT. Running work then has a grace period, which a second signal ends.
pub async fn listen(service: Arc<Service>, path: &Path) -> Result<(), Finding> {
    let cannot = |error: io::Error| {
        Reason::BadConfiguration
            .because(format!("Cannot listen on {}: {error}. Give --socket another path.", path.display()))
    };
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate()).map_err(cannot)?, signal(SignalKind::interrupt()).map_err(cannot)?);
    let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let listener = bind(path, service.config.socket_mode).await.map_err(cannot)?;
    tracing::info!(socket = %path.display(), state = %service.state.path().display(), "listening");

    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    loop {
        let accepted = tokio::select! { accepted = listener.accept() => accepted, () = signalled() => break };
        match accepted.and_then(|(stream, _)| Ok((stream.peer_cred()?.uid(), stream))) {
            Ok((uid, stream)) => {
                drop(connections.spawn(serve_connection(Arc::clone(&service), Caller { uid }, stream, closing.clone())))
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }

    let _ = fs::remove_file(path);
    drop(listener);
    tracing::info!(running = service.tasks.len(), "shutting down");
    closing.cancel();
    connections.close();
    service.tasks.close();
    let grace = Duration::from_secs(service.config.shutdown_grace_seconds.into());
    tokio::select! { _ = timeout(grace, connections.wait()) => {}, () = signalled() => {} }
    service.abort.cancel();
    service.tasks.wait().await;
    let _ = timeout(LAST_ANSWERS, connections.wait()).await;
    tracing::info!("stopped");
    Ok(())
}

async fn bind(path: &Path, mode: u32) -> io::Result<UnixListener> {
    match UnixStream::connect(path).await {
        Ok(_) => return Err(io::Error::other("a daemon is already answering there")),
        // Only a dead daemon's socket is replaced, never another kind of file.
        Err(error)
            if error.kind() == io::ErrorKind::ConnectionRefused && path.symlink_metadata()?.file_type().is_socket() =>
        {
            fs::remove_file(path)?;
        }
        Err(_) => {}
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Nobody else can connect until the mode is set.
    let previous = umask(Mode::from_raw_mode(0o077));
    let listener = UnixListener::bind(path);
    umask(previous);
    listener.and_then(|listener| fs::set_permissions(path, Permissions::from_mode(mode)).map(|()| listener))
}
