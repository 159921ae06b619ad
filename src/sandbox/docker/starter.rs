//! Starts a container, in the quickest way that leaves it a hosts file.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use super::{Container, Engine, EngineError, Spec};
use crate::{
    claim::{Finding, Reason},
    sandbox::{
        Isolation, host,
        opening::{HOSTS, Recipe, Started},
        session::Session,
    },
    state::StateDir,
};

/// The engine starts three programs to say its version, which is only recorded.
const VERSION_KEPT: Duration = Duration::from_secs(10);

pub struct Starter {
    state: StateDir,
    /// Set once the engine has shown that it cannot see our hosts file.
    needs_engine_hosts: AtomicBool,
    engine_version: Mutex<Option<(Instant, String)>>,
}

enum Unstarted {
    /// The engine is on another file system, or may not read our state folder.
    HostsNotSeen,
    Failed(Finding),
}

impl Starter {
    pub fn new(state: StateDir) -> Self {
        Self { state, needs_engine_hosts: AtomicBool::new(false), engine_version: Mutex::new(None) }
    }

    pub async fn start(&self, engine: &Engine, recipe: &Recipe, uid: u32, instance: &str) -> Result<Started, Finding> {
        let spec = |hosts_file| Spec {
            image: recipe.image.id.clone(),
            runtime: Some(recipe.runtime.clone()).filter(|name| !name.is_empty()),
            limits: recipe.limits,
            uid,
            instance: instance.into(),
            hosts_file,
        };
        let started = match self.start_as(engine, spec(self.own_hosts_file()?)).await {
            Err(Unstarted::HostsNotSeen) => {
                let started = self.start_as(engine, spec(None)).await;
                self.needs_engine_hosts.store(started.is_ok(), Ordering::Relaxed);
                started
            }
            started => started,
        };
        started.map_err(|unstarted| match unstarted {
            Unstarted::Failed(finding) => finding,
            Unstarted::HostsNotSeen => Reason::NoEngine.because("The engine gave the sandbox no hosts file."),
        })
    }

    async fn start_as(&self, engine: &Engine, spec: Spec) -> Result<Started, Unstarted> {
        let refused = |error: EngineError| match &spec.hosts_file {
            Some(path) if error.mentions(path) => Unstarted::HostsNotSeen,
            _ => Unstarted::Failed(error.into()),
        };
        let (container, warnings) = Container::create(engine, &spec).await.map_err(refused)?;
        let ask = async {
            let (channel, version) = tokio::try_join!(container.start(), self.version_of(engine)).map_err(refused)?;
            let mut session = Session::new(channel, engine.patience());
            let (facts, inspected) = tokio::join!(session.probe(spec.uid), container.inspect());
            let facts = facts.map_err(Unstarted::Failed)?;
            let checks = spec.compare(&warnings, &inspected.map_err(refused)?).into();
            let has_other_hosts = facts.get("/etc/hosts").is_none_or(|seen| seen != HOSTS);
            if spec.hosts_file.is_some() && has_other_hosts && !facts.contains_key("probe_error") {
                return Err(Unstarted::HostsNotSeen);
            }
            Ok((
                session,
                facts,
                Isolation { engine: version, network_mode: spec.network_mode().into(), checks, pod: None },
            ))
        };
        match ask.await {
            Ok((session, facts, on_record)) => {
                Ok(Started { container: host::Container::Docker(container), session, facts, on_record })
            }
            Err(unstarted) => {
                container.remove().await;
                Err(unstarted)
            }
        }
    }

    async fn version_of(&self, engine: &Engine) -> Result<String, EngineError> {
        if let Some((_, version)) =
            self.engine_version.lock().await.clone().filter(|(at, _)| at.elapsed() < VERSION_KEPT)
        {
            return Ok(version);
        }
        let version = engine.about().await?.version;
        *self.engine_version.lock().await = Some((Instant::now(), version.clone()));
        Ok(version)
    }

    fn own_hosts_file(&self) -> Result<Option<String>, Finding> {
        if self.needs_engine_hosts.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let path = self.state.path().join("hosts");
        if !path.exists() {
            self.state.write("hosts", HOSTS.as_bytes())?;
        }
        Ok(path.to_str().map(str::to_owned))
    }
}
