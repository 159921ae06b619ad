//! The Unix socket, who is on it, and the signals.

use std::{
    fs::{self, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            self,
            fs::{FileTypeExt, PermissionsExt},
        },
    },
    path::Path,
    sync::Arc,
    time::Duration,
};

use nix::libc;
use rustix::{fs::Mode, process::umask};
use sd_notify::NotifyState;
use tokio::{
    net::{UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;

use super::{Service, serve_connection};
use crate::{
    config::Config,
    model::{Error, policy::Caller},
};

/// For callers to read their last answers.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// Serves until SIGTERM or SIGINT. Running work then has a grace period, which a second signal ends.
///
/// `inherited` is a socket from the service manager, which stays open for the next daemon.
pub async fn listen(
    service: Arc<Service>,
    path: &Path,
    inherited: Option<unix::net::UnixListener>,
    read_config: impl Fn() -> Result<Config, Error>,
) -> Result<(), Error> {
    let cannot = |error: io::Error| {
        Error::bad_configuration(format!("Cannot listen on {}: {error}. Give --socket another path.", path.display()))
    };
    let [terminate, interrupt, hang_up] = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()]
        .map(|kind| signal(kind).map_err(cannot));
    let (mut terminate, mut interrupt, mut hang_up) = (terminate?, interrupt?, hang_up?);
    let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let is_ours = inherited.is_none();
    let listener = match inherited {
        Some(socket) => socket.set_nonblocking(true).and_then(|()| UnixListener::from_std(socket)),
        None => bind(path, service.settings.current().config.socket_mode).await,
    };
    let listener = listener.map_err(cannot)?;
    service.start().await;
    let address = listener.local_addr().map_err(cannot)?;
    let socket = address.as_pathname().unwrap_or(path).display();
    tracing::info!(%socket, state = %service.state.path().display(), "listening");
    notify(NotifyState::Ready);

    let connections = TaskTracker::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = signalled() => break,
            _ = hang_up.recv() => {
                match read_config().and_then(|config| service.reload(config)) {
                    Ok(()) => tracing::info!("reloaded"),
                    Err(error) => tracing::error!(%error, "not reloaded; the old settings stay in force"),
                }
                continue;
            }
        };
        match accepted.and_then(|(stream, _)| Ok((peer_of(&stream)?, stream))) {
            Ok((caller, stream)) => drop(connections.spawn(serve_connection(Arc::clone(&service), caller, stream))),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }

    notify(NotifyState::Stopping);
    service.shutdown.draining.cancel();
    if is_ours {
        let _ = fs::remove_file(path);
    }
    drop(listener);
    tracing::info!(running = service.queue.scheduler.taken(), "shutting down");
    connections.close();
    service.shutdown.tasks.close();
    let grace = Duration::from_secs(service.settings.current().config.shutdown_grace_seconds.into());
    let drained = async { tokio::join!(connections.wait(), service.shutdown.tasks.wait()) };
    tokio::select! { _ = timeout(grace, drained) => {}, () = signalled() => {} }
    service.shutdown.abort.cancel();
    service.shutdown.tasks.wait().await;
    let _ = tokio::join!(timeout(LAST_ANSWERS, connections.wait()), service.hosts.sandboxes.pool.close());
    tracing::info!("stopped");
    Ok(())
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot notify the service manager");
    }
}

/// The credentials that the peer had when it connected.
#[allow(unsafe_code, reason = "no crate that we use wraps SO_PEERGROUPS")]
fn peer_of(stream: &UnixStream) -> io::Result<Caller> {
    let (credentials, mut groups) = (stream.peer_cred()?, vec![0_u32; 32]);
    loop {
        let mut bytes = size_of_val(groups.as_slice()) as libc::socklen_t;
        // SAFETY: the kernel writes at most `bytes` bytes, which is the buffer's size, and then sets `bytes`.
        let status = unsafe {
            libc::getsockopt(
                stream.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_PEERGROUPS,
                groups.as_mut_ptr().cast(),
                &mut bytes,
            )
        };
        let error = io::Error::last_os_error();
        groups.resize(bytes as usize / size_of::<u32>(), 0);
        if status == 0 {
            groups.push(credentials.gid());
            return Ok(Caller { uid: credentials.uid(), groups });
        } else if error.raw_os_error() != Some(libc::ERANGE) {
            return Err(error);
        }
    }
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
