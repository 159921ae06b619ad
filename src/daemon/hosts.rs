//! Reaches the engine or the cluster, and waits out its restarts, so that they cost requests time and not verdicts.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use super::settings::SharedSettings;
use crate::{
    engine::Engine,
    model::{Error, report::Mode},
    sandbox::{Cluster, Host, Sandboxes},
    state::StateDir,
};

const ASK_EVERY: Duration = Duration::from_millis(500);

/// When the engine was first and last seen to be down. Shared, so that a long queue does not wait once each.
#[derive(Clone, Copy)]
struct Outage {
    since: Instant,
    last_seen: Instant,
}

/// Where sandboxes run, and the sandboxes that are there.
pub struct Hosts {
    settings: SharedSettings,
    pub sandboxes: Sandboxes,
    pub cluster: Option<Arc<Cluster>>,
    outage: Mutex<Option<Outage>>,
}

impl Hosts {
    pub fn new(settings: SharedSettings, state: StateDir, mode: Mode) -> Self {
        let config = &settings.current().config;
        let cluster =
            config.kubernetes.clone().map(|own| Cluster::new(own, config.patience(), config.pool.idle_seconds.get()));
        let sandboxes = Sandboxes::new(state, config, mode == Mode::Daemon);
        Self { settings, sandboxes, cluster, outage: Mutex::default() }
    }

    /// Connects afresh, so that an engine that starts after the daemon is found.
    pub(super) fn engine(&self) -> Result<Engine, Error> {
        Ok(Engine::connect(self.settings.current().config.patience())?)
    }

    pub(super) fn host(&self) -> Result<Host, Error> {
        self.cluster.clone().map_or_else(|| self.engine().map(Host::Docker), |cluster| Ok(Host::Cluster(cluster)))
    }

    pub(super) async fn require_engine(&self) -> Result<(), Error> {
        self.host()?.answers().await
    }

    /// False once the engine has been down for `engine_wait_seconds`.
    pub(super) async fn engine_is_back(&self, cancel: &CancellationToken) -> bool {
        let patience = Duration::from_secs(self.settings.current().config.engine_wait_seconds.into());
        let wait = async {
            while !patience.is_zero() {
                tokio::time::sleep(ASK_EVERY).await;
                let is_up = self.require_engine().await.is_ok();
                let (mut outage, now) = (self.outage.lock().expect("no panic under this lock"), Instant::now());
                let since = outage.filter(|known| now - known.last_seen < patience).map_or(now, |known| known.since);
                *outage = (!is_up).then_some(Outage { since, last_seen: now });
                if is_up || now - since >= patience {
                    return is_up;
                }
            }
            false
        };
        // Each look may itself take `engine_timeout_seconds`.
        matches!(cancel.run_until_cancelled(tokio::time::timeout(patience + 2 * ASK_EVERY, wait)).await, Some(Ok(true)))
    }
}
