//! What the service holds, and everything that it does besides verifying.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::events::Events;
use crate::{
    claim::{Finding, Options, Reason},
    config::Config,
    images::{Pin, PinRequest, Pins},
    policy::Policies,
    report::{Diagnosis, Mode},
    sandbox::{
        Outcome, Sandboxes, Task,
        docker::{Engine, Runtime},
    },
    snapshot::{RelPath, Spool, Tree},
    state::{StateDir, unwritable},
};

pub struct Service {
    pub(super) mode: Mode,
    pub(super) config: Config,
    pub(super) state: StateDir,
    pub(super) policies: Policies,
    pub(super) pins: Pins,
    pub(super) sandboxes: Sandboxes,
    /// Work that outlives its connection, because it has containers to remove.
    pub(super) tasks: TaskTracker,
    pub(super) abort: CancellationToken,
}

/// Who is on the other end of the socket, as the kernel says.
#[derive(Debug, Clone, Copy)]
pub struct Caller {
    pub uid: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Health {
    version: String,
    mode: Mode,
    caller_uid: u32,
    pub administrator: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PinStatus {
    #[serde(flatten)]
    pub pin: Pin,
    pub present: bool,
}

impl Service {
    pub fn start(config: Config, mode: Mode) -> Result<Arc<Self>, Finding> {
        let state = StateDir::open()?;
        let service = Arc::new(Self {
            mode,
            policies: Policies::load(&config)?,
            pins: Pins(state.clone()),
            sandboxes: Sandboxes::new(state.clone(), &config),
            config,
            state,
            tasks: TaskTracker::new(),
            abort: CancellationToken::new(),
        });
        let cleaner = Arc::clone(&service);
        tokio::spawn(async move {
            if let Err(error) = async { cleaner.sandboxes.remove_orphans(&cleaner.engine()?).await }.await {
                tracing::warn!(%error, "cannot look for containers left by an earlier run");
            }
        });
        Ok(service)
    }

    /// Connects afresh, so that an engine that starts after the daemon is found.
    pub(super) fn engine(&self) -> Result<Engine, Finding> {
        Ok(Engine::connect(Duration::from_secs(self.config.engine_timeout_seconds.into()))?)
    }

    /// A dead engine is the first thing to put right, so it is named before a missing pin.
    pub(super) async fn image(&self, name: &str) -> Result<(Engine, Pin), Finding> {
        let (engine, pin) = (self.engine()?, self.pins.get(name));
        if pin.is_err() {
            engine.about().await?;
        }
        Ok((engine, pin?))
    }

    pub(super) fn spool(&self) -> Result<Spool, Finding> {
        Spool::create_in(self.state.path()).map_err(unwritable(self.state.path()))
    }

    pub(super) fn administrators(&self) -> impl Iterator<Item = u32> {
        [rustix::process::geteuid().as_raw(), 0].into_iter().chain(self.config.administrators.iter().copied())
    }

    pub(super) fn health(&self, Caller { uid }: Caller) -> Health {
        let administrator = self.administrators().any(|known| known == uid);
        Health { version: env!("CARGO_PKG_VERSION").into(), mode: self.mode, caller_uid: uid, administrator }
    }

    pub(super) async fn pin(&self, caller: Caller, name: &str, request: PinRequest) -> Result<Pin, Finding> {
        self.health(caller).require_administrator()?;
        let engine = self.engine()?;
        let pin = Pin::resolve(&engine, name, request).await?;
        Runtime::for_pin(&engine, &self.state, &pin, self.sandboxes.uid_range()).await?;
        self.pins.put(&pin)?;
        tracing::info!(caller = caller.uid, name = pin.name, id = pin.id, "image pinned");
        Ok(pin)
    }

    pub(super) async fn list_pins(&self) -> Result<Vec<PinStatus>, Finding> {
        let mut listed = Vec::new();
        for pin in self.pins.all()? {
            listed.push(PinStatus { present: self.engine()?.image(&pin.id).await?.is_some(), pin });
        }
        Ok(listed)
    }

    /// Goes the whole way that a claim would, with an empty workspace and a command that does nothing.
    pub(super) async fn diagnose(&self, options: &Options) -> Diagnosis {
        let mut diagnosis = Diagnosis::from(
            Reason::IsolationProved.because("Isolation is proved, and a command ran. Claims can be verified."),
        );
        diagnosis.mode = Some(self.mode);
        let attempt = async {
            let terms = self.policies.get(options.policy.as_deref())?.admit(options)?;
            diagnosis.policy = Some((&terms).into());
            let (engine, pin) = self.image(&terms.image).await?;
            let task = Task {
                image: diagnosis.image.insert(pin),
                limits: terms.limits,
                runtime: &terms.policy.rules.sandbox.runtime,
                environment: &terms.policy.rules.environment,
                tree: &Tree::default(),
                spool: &self.spool()?,
                command: "true",
                directory: &RelPath::default(),
                orders: &Default::default(),
            };
            self.sandboxes
                .run(&engine, &task, &mut Events::muted().watch(String::new(), Default::default()), &self.abort)
                .await
        };
        let failure = match attempt.await {
            Ok(executed) => {
                diagnosis.isolation = Some(executed.proof.isolation().clone());
                let ran = matches!(executed.outcome, Outcome::Ended { ending, .. } if ending.exit_code == Some(0));
                (!ran).then(|| Reason::NoImage.because("The image's /bin/sh cannot run `true`. Pin another image."))
            }
            Err(aborted) => {
                diagnosis.isolation = aborted.isolation;
                Some(aborted.finding)
            }
        };
        if let Some(finding) = failure {
            diagnosis.head = finding.into();
        }
        diagnosis
    }
}

impl Health {
    pub fn require_administrator(&self) -> Result<(), Finding> {
        let reason = format!(
            "Only the daemon's administrators may build or pin images, and uid {} is not one. Ask one.",
            self.caller_uid
        );
        if self.administrator { Ok(()) } else { Err(Reason::NotPermitted.because(reason)) }
    }
}
