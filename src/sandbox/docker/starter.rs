//! Starts a container, in the quickest way that leaves it a hosts file and enough open files.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use rustix::{
    process::{Resource, getrlimit},
    thread::{CapabilitySet, capability_is_in_bounding_set},
};
use tokio::sync::Mutex;

use super::{Container, Spec};
use crate::{
    engine::{Engine, EngineError},
    model::{Error, run::Isolation},
    sandbox::{
        host,
        isolation::open_files_granted,
        opening::{HOSTS, Recipe, Started},
        session::Session,
    },
    state::StateDir,
};

/// The engine starts three programs to say its version, which is only recorded.
const VERSION_KEPT: Duration = Duration::from_secs(10);

/// Starts containers, and remembers what this engine needs.
pub struct Starter {
    state: StateDir,
    /// Set once the engine has shown that it cannot see our hosts file.
    needs_engine_hosts: AtomicBool,
    engine_version: Mutex<Option<(Instant, String)>>,
    /// For each number of open files that the engine does not give unasked, the most of it that can be asked for.
    open_files: Mutex<HashMap<u64, u64>>,
}

enum Unstarted {
    /// The engine is on another file system, or may not read our state folder.
    HostsNotSeen,
    /// The host does not grant as many open files as were asked for.
    LimitRefused,
    Failed(Error),
}

impl From<Unstarted> for Error {
    fn from(unstarted: Unstarted) -> Self {
        match unstarted {
            Unstarted::Failed(error) => error,
            Unstarted::HostsNotSeen => Error::no_engine("The engine gave the sandbox no hosts file."),
            Unstarted::LimitRefused => Error::no_engine(
                "The engine refused a limit on open files that it had just granted. See the engine's log.",
            ),
        }
    }
}

/// This process's hard limit on open files, if not even root could raise it here.
fn own_ceiling() -> Option<u64> {
    let can_be_raised = capability_is_in_bounding_set(CapabilitySet::SYS_RESOURCE).unwrap_or(true);
    getrlimit(Resource::Nofile).maximum.filter(|_| !can_be_raised)
}

impl Starter {
    pub fn new(state: StateDir) -> Self {
        Self {
            state,
            needs_engine_hosts: AtomicBool::new(false),
            engine_version: Mutex::new(None),
            open_files: Mutex::default(),
        }
    }

    /// A container that asks for more open files than the host grants does not start, and no call tells how many that
    /// is. Most engines give enough unasked, so the first container asks for nothing.
    pub async fn start(&self, engine: &Engine, recipe: &Recipe, uid: u32, instance: &str) -> Result<Started, Error> {
        let start = |open_files| self.start_with_hosts(engine, recipe, uid, instance, open_files);
        let wanted = recipe.limits.open_files();
        let known = self.open_files.lock().await.get(&wanted).copied();
        if known.is_some() {
            match start(known).await {
                // The engine has been restarted with less.
                Err(Unstarted::LimitRefused) => self.open_files.lock().await.clear(),
                started => return Ok(started?),
            }
        }
        let unasked = start(None).await?;
        let ceiling = own_ceiling();
        let is_short = |granted: &u64| *granted < wanted && Some(*granted) != ceiling;
        let Some(mut granted) = open_files_granted(unasked.session.facts()).filter(is_short) else {
            return Ok(unasked);
        };
        unasked.container.remove().await;

        // A bisection, which tries the likely answers first.
        let mut refused = wanted + 1;
        let likely = [Some(wanted), ceiling, ceiling.map(|most| most + 1), Some(granted + 1)];
        while granted + 1 < refused {
            let is_open = |asked: &u64| (granted + 1..refused).contains(asked);
            let asked = likely.into_iter().flatten().find(is_open).unwrap_or(granted.midpoint(refused));
            match start(Some(asked)).await {
                Err(Unstarted::LimitRefused) => refused = asked,
                started => {
                    started?.container.remove().await;
                    granted = asked;
                }
            }
        }
        self.open_files.lock().await.insert(wanted, granted);
        Ok(start(Some(granted)).await?)
    }

    async fn start_with_hosts(
        &self,
        engine: &Engine,
        recipe: &Recipe,
        uid: u32,
        instance: &str,
        open_files: Option<u64>,
    ) -> Result<Started, Unstarted> {
        let spec = |hosts_file| Spec {
            image: recipe.image.id.clone(),
            runtime: Some(recipe.runtime.clone()).filter(|name| !name.is_empty()),
            limits: recipe.limits,
            uid,
            instance: instance.into(),
            hosts_file,
            open_files,
        };
        match self.start_as(engine, spec(self.own_hosts_file().map_err(Unstarted::Failed)?)).await {
            Err(Unstarted::HostsNotSeen) => {
                let started = self.start_as(engine, spec(None)).await;
                self.needs_engine_hosts.store(started.is_ok(), Ordering::Relaxed);
                started
            }
            started => started,
        }
    }

    async fn start_as(&self, engine: &Engine, spec: Spec) -> Result<Started, Unstarted> {
        let refused = |error: EngineError| match &spec.hosts_file {
            Some(path) if error.mentions(path) => Unstarted::HostsNotSeen,
            _ if spec.open_files.is_some() && (error.mentions("rlimit") || error.mentions("RLIMIT")) => {
                Unstarted::LimitRefused
            }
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
            Ok((session, Isolation { engine: version, network_mode: spec.network_mode().into(), checks, pod: None }))
        };
        match ask.await {
            Ok((session, on_record)) => {
                Ok(Started { container: host::Container::Docker(container), session, on_record })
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

    fn own_hosts_file(&self) -> Result<Option<String>, Error> {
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
