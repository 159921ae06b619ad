//! What the service holds, and who may do what with it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, RwLock},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    metrics::Metrics,
    outage::Outage,
    queue::Live,
    quota::Quotas,
    scheduler::{Demand, FairScheduler, Slot},
    upload_cache::BlobCaches,
};
use crate::{
    config::{Config, Policies},
    engine::Engine,
    images::Pins,
    model::{
        Error,
        claim::Options,
        policy::{Caller, EffectivePolicy, Rules},
        report::Mode,
    },
    sandbox::{Cluster, Host, Sandboxes, unless_cancelled},
    snapshot::RequestBlobs,
    state::StateDir,
    store::{Store, Unfinished},
};

/// How many uploads are read into memory at once.
const READERS: usize = 4;

pub struct Service {
    pub(super) mode: Mode,
    settings: RwLock<Arc<Settings>>,
    pub(super) state: StateDir,
    pub(super) store: Store,
    pub(super) pins: Pins,
    pub(super) sandboxes: Sandboxes,
    pub(super) cluster: Option<Arc<Cluster>>,
    /// One for each live sandbox.
    pub(super) scheduler: FairScheduler,
    pub(super) readers: FairScheduler,
    pub(super) blob_caches: BlobCaches,
    pub(super) quotas: Quotas,
    pub(super) metrics: Metrics,
    pub(super) live: Mutex<HashMap<String, Live>>,
    /// Requests that ended while the store could not be written.
    pub(super) unrecorded: Mutex<Vec<(Unfinished, Error)>>,
    pub(super) recovering: tokio::sync::Mutex<()>,
    pub(super) outage: Mutex<Option<Outage>>,
    /// Told when there may be something to clean up.
    pub(super) untidy: Notify,
    /// Work that outlives its connection.
    pub(super) tasks: TaskTracker,
    /// Nothing more is started.
    pub(super) draining: CancellationToken,
    /// What is running is stopped.
    pub(super) abort: CancellationToken,
}

/// What the operator's files say. A reload replaces all of it or none.
pub struct Settings {
    pub config: Config,
    pub policies: Policies,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Health {
    version: String,
    mode: Mode,
    caller_uid: u32,
    pub administrator: bool,
}

impl Settings {
    fn load(config: Config) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self { policies: Policies::load(&config)?, config }))
    }
}

impl Service {
    pub fn new(config: Config, mode: Mode) -> Result<Arc<Self>, Error> {
        let (settings, state) = (Settings::load(config)?, StateDir::open()?);
        let config = &settings.config;
        // An embedded command knows nothing of the others on its host, so it cannot budget for them.
        // A cluster does its own budgeting.
        let memory_mib =
            if mode == Mode::Daemon && config.kubernetes.is_none() { config.memory_mib.get() } else { u64::MAX };
        let (quotas, metrics, live, unrecorded, recovering, outage, untidy, tasks, draining, abort) =
            Default::default();
        let service = Self {
            mode,
            store: Store::open(&state, mode)?,
            pins: Pins(state.clone()),
            sandboxes: Sandboxes::new(state.clone(), config, mode == Mode::Daemon),
            cluster: config
                .kubernetes
                .clone()
                .map(|own| Cluster::new(own, config.patience(), config.pool.idle_seconds.get())),
            scheduler: FairScheduler::new(config.concurrent_runs.get(), memory_mib),
            readers: FairScheduler::new(READERS, 0),
            settings: RwLock::new(settings),
            state,
            blob_caches: BlobCaches::default(),
            quotas,
            metrics,
            live,
            unrecorded,
            recovering,
            outage,
            untidy,
            tasks,
            draining,
            abort,
        };
        if mode == Mode::Daemon && service.settings().config.signing_key.is_some() {
            service.signing_key()?;
        }
        Ok(Arc::new(service))
    }

    /// Takes up abandoned requests, and starts the housekeeping.
    pub async fn start(self: &Arc<Self>) {
        // On a full disk, `gc` must still get through.
        if let Err(error) = self.recover().await {
            tracing::error!(%error, "cannot take up earlier requests");
        }
        tokio::spawn(Arc::clone(self).keep_house());
        if self.mode == Mode::Daemon {
            tokio::spawn(Arc::clone(self).keep_images());
        }
    }

    pub(super) fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.read().expect("no panic under this lock"))
    }

    pub(super) fn reload(&self, config: Config) -> Result<(), Error> {
        let settings = Settings::load(config)?;
        let digests: HashMap<_, _> = settings.policies.iter().map(|policy| (&policy.name, &policy.sha256)).collect();
        // Even if the log cannot be written: a reload may be taking someone's rights away.
        let _ = self.store.audit(Caller::this_process().uid, "reloaded", json!({"policies": digests}));
        *self.settings.write().expect("no panic under this lock") = settings;
        self.sandboxes.pool.empty(None);
        Ok(())
    }

    pub(super) fn effective(&self, caller: &Caller, options: &Options) -> Result<EffectivePolicy, Error> {
        self.settings().policies.get(options.policy.as_deref(), caller)?.admit(options)
    }

    /// A request whose policy is closed to it will start no sandbox, and needs no memory.
    pub(super) fn demand(&self, caller: &Caller, policy: Option<&str>, memory_mib: fn(&Rules) -> u64) -> Demand {
        let settings = self.settings();
        let memory_mib = settings.policies.get(policy, caller).map_or(0, |policy| memory_mib(&policy.rules));
        Demand { uid: caller.uid, memory_mib, most: settings.config.per_caller.running.get() as usize }
    }

    /// For work that is not stored, and so ends if the daemon stops first.
    pub(super) async fn slot(
        &self,
        caller: &Caller,
        effective: &EffectivePolicy,
        memory_mib: fn(&Rules) -> u64,
        cancel: &CancellationToken,
    ) -> Result<Option<Slot>, Error> {
        let turn = self.scheduler.ask(self.demand(caller, Some(&effective.policy.name), memory_mib));
        unless_cancelled(&self.draining, unless_cancelled(cancel, async { Ok(turn.await.ok()) })).await
    }

    /// Connects afresh, so that an engine that starts after the daemon is found.
    pub(super) fn engine(&self) -> Result<Engine, Error> {
        Ok(Engine::connect(self.settings().config.patience())?)
    }

    pub(super) fn host(&self) -> Result<Host, Error> {
        self.cluster.clone().map_or_else(|| self.engine().map(Host::Docker), |cluster| Ok(Host::Cluster(cluster)))
    }

    pub(super) async fn require_engine(&self) -> Result<(), Error> {
        self.host()?.answers().await
    }

    pub(super) fn blobs(&self) -> RequestBlobs {
        RequestBlobs::within(self.state.path())
    }

    pub(super) fn health(&self, caller: &Caller) -> Health {
        let administrator = [rustix::process::geteuid().as_raw(), 0].contains(&caller.uid)
            || caller.is_among(&self.settings().config.administrators);
        Health { version: env!("CARGO_PKG_VERSION").into(), mode: self.mode, caller_uid: caller.uid, administrator }
    }
}

impl Health {
    pub fn require_administrator(&self, action: &str) -> Result<(), Error> {
        let reason =
            format!("Only the daemon's administrators may {action}, and uid {} is not one. Ask one.", self.caller_uid);
        if self.administrator { Ok(()) } else { Err(Error::not_permitted(reason)) }
    }
}
