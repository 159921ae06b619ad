//! `reprove serve`

use std::io::{IsTerminal, stderr};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::EnvFilter;

use super::{Common, block_on};
use crate::{
    config::Policies,
    daemon::{self, Service},
    model::{Error, report::Mode},
    state::StateDir,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only read the configuration and the policies, and exit 2 if one is bad
    #[arg(long)]
    check: bool,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<(), Error> {
    if arguments.check {
        return Policies::load(&common.config()?).map(drop);
    }
    daemon::privileges::drop_all()?;
    // This changes the environment, so it comes before any thread.
    let inherited = listenfd::ListenFd::from_env().take_unix_listener(0).map_err(|error| {
        Error::bad_configuration(format!(
            "Cannot use the socket from systemd: {error}. Give it ListenStream= and a path."
        ))
    })?;
    share_allocator_arenas();
    // At the usual soft limit, a few callers' connections would use up every descriptor.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let filter = EnvFilter::try_from_env("REPROVE_LOG").unwrap_or_else(|_| EnvFilter::new("reprove=info"));
    // By default, a log that cannot be written is a panic.
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(stderr);
    if common.json {
        log.json().flatten_event(true).with_span_list(false).init();
    } else {
        log.with_ansi(stderr().is_terminal()).init();
    }

    let config = common.config()?;
    let socket = match common.socket().or_else(|| config.socket.clone()) {
        Some(socket) => socket,
        None => StateDir::open()?.path().join("reprove.sock"),
    };
    block_on(async {
        daemon::listen(Service::new(config, Mode::Daemon)?, &socket, inherited, || common.config()).await
    })
}

/// glibc makes up to eight arenas for each core. Each keeps what a large tree once took, and requests go to any of them.
#[allow(unsafe_code, reason = "no crate that we use wraps mallopt")]
fn share_allocator_arenas() {
    #[cfg(target_env = "gnu")]
    {
        let arenas = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
        // SAFETY: it takes two plain integers, and no other thread has started.
        unsafe { nix::libc::mallopt(nix::libc::M_ARENA_MAX, arenas as i32) };
    }
}
