//! `reprove serve`

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

use super::{Common, block_on};
use crate::{
    claim::Finding,
    daemon::{self, Service},
    report::Mode,
    state::StateDir,
};

pub fn run(common: &Common) -> Result<(), Finding> {
    daemon::privileges::drop_all()?;
    let filter = EnvFilter::try_from_env("REPROVE_LOG").unwrap_or_else(|_| EnvFilter::new("reprove=info"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(stderr().is_terminal())
        .with_writer(stderr)
        .init();

    let config = common.config()?;
    let socket = match common.socket().or_else(|| config.socket.clone()) {
        Some(socket) => socket,
        None => StateDir::open()?.path().join("reprove.sock"),
    };
    block_on(async { daemon::listen(Service::start(config, Mode::Daemon)?, &socket).await })
}
