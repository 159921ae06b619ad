//! Puts the parts of the service together.

use std::{collections::HashMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    hosts::Hosts,
    images::ImageCatalog,
    queue::Queue,
    settings::{Settings, SharedSettings, not_an_administrator},
    shutdown::Shutdown,
    upload::Uploads,
    verification::Verifier,
};
use crate::{
    config::Config,
    model::{Error, policy::Caller, report::Mode},
    state::StateDir,
    store::Store,
};

/// The daemon behind its routes. Each part owns its state, and the calls that need several parts are its methods.
pub struct Service {
    pub(super) mode: Mode,
    pub(super) settings: SharedSettings,
    pub(super) shutdown: Shutdown,
    pub(super) state: StateDir,
    pub(super) store: Arc<Store>,
    pub(super) hosts: Arc<Hosts>,
    pub(super) images: Arc<ImageCatalog>,
    pub(super) uploads: Arc<Uploads>,
    pub(super) verifier: Arc<Verifier>,
    pub(super) queue: Arc<Queue<Verifier>>,
}

/// Who answers, and who it takes the caller for.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Health {
    version: String,
    mode: Mode,
    caller_uid: u32,
    pub administrator: bool,
}

impl Service {
    pub fn new(config: Config, mode: Mode) -> Result<Arc<Self>, Error> {
        let settings = SharedSettings::new(Settings::load(config)?);
        let shutdown = Shutdown::default();
        let state = StateDir::open()?;
        let store = Arc::new(Store::open(&state, mode)?);
        let hosts = Arc::new(Hosts::new(settings.clone(), state.clone(), mode));
        let images = Arc::new(ImageCatalog::new(settings.clone(), state.clone(), store.clone(), hosts.clone()));
        let uploads = Arc::new(Uploads::new(settings.clone(), state.clone(), store.clone(), shutdown.clone()));
        let verifier = Arc::new(Verifier {
            mode,
            settings: settings.clone(),
            state: state.clone(),
            store: store.clone(),
            hosts: hosts.clone(),
            images: images.clone(),
        });
        let queue =
            Queue::new(verifier.clone(), mode, settings.clone(), store.clone(), uploads.clone(), shutdown.clone());
        let service = Self { mode, settings, shutdown, state, store, hosts, images, uploads, verifier, queue };
        if mode == Mode::Daemon && service.settings.current().config.signing_key.is_some() {
            service.signing_key()?;
        }
        Ok(Arc::new(service))
    }

    /// Takes up abandoned requests, and starts the housekeeping.
    pub async fn start(self: &Arc<Self>) {
        // On a full disk, `gc` must still get through.
        if let Err(error) = self.queue.recover().await {
            tracing::error!(%error, "cannot take up earlier requests");
        }
        tokio::spawn(Arc::clone(self).keep_house());
        if self.mode == Mode::Daemon {
            tokio::spawn(Arc::clone(self).keep_images());
        }
    }

    pub(super) fn reload(&self, config: Config) -> Result<(), Error> {
        let settings = Settings::load(config)?;
        let digests: HashMap<_, _> = settings.policies.iter().map(|policy| (&policy.name, &policy.sha256)).collect();
        // Even if the log cannot be written: a reload may be taking someone's rights away.
        let _ = self.store.audit(Caller::this_process().uid, "reloaded", json!({"policies": digests}));
        self.settings.replace(settings);
        self.hosts.sandboxes.pool.empty(None);
        Ok(())
    }

    pub(super) fn health(&self, caller: &Caller) -> Health {
        let administrator = self.settings.is_administrator(caller);
        Health { version: env!("CARGO_PKG_VERSION").into(), mode: self.mode, caller_uid: caller.uid, administrator }
    }
}

impl Health {
    pub fn require_administrator(&self, action: &str) -> Result<(), Error> {
        if self.administrator { Ok(()) } else { Err(not_an_administrator(self.caller_uid, action)) }
    }
}
