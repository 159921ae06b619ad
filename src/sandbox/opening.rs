//! Starts a container and measures it. No other path makes a `Sandbox`.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use super::{
    Aborted, Check, Isolation, Proof,
    docker::{Container, Engine, EngineError, Runtime, Spec},
    isolation,
    session::Session,
    uids::{Lease, Uids},
};
use crate::{
    claim::{Finding, Reason},
    policy::Limits,
    state::StateDir,
};

const HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";
/// The engine starts three programs to say its version, which is only recorded.
const VERSION_KEPT: Duration = Duration::from_secs(10);

pub struct Opener {
    pub state: StateDir,
    pub uids: Uids,
    /// Set once the engine has shown that it cannot see our hosts file.
    needs_engine_hosts: AtomicBool,
    engine_version: Mutex<Option<(Instant, String)>>,
}

/// What a sandbox is made from.
#[derive(Clone)]
pub struct Recipe {
    pub engine: Engine,
    pub image: Arc<Runtime>,
    pub runtime: String,
    pub limits: Limits,
}

/// A live container that has passed every check, and has run no command.
pub struct Sandbox {
    pub recipe: Recipe,
    pub session: Session,
    pub proof: Proof,
    pub container: Container,
    pub lease: Lease,
    /// What the engine said of the container when it made it.
    on_record: [Check; 2],
}

enum Unopened {
    /// The engine is on another file system, or may not read our state folder.
    HostsNotSeen,
    Aborted(Aborted),
}

impl From<Finding> for Unopened {
    fn from(finding: Finding) -> Self {
        Self::Aborted(finding.into())
    }
}

impl Opener {
    pub fn new(state: StateDir, uids: Uids) -> Self {
        Self { state, uids, needs_engine_hosts: AtomicBool::new(false), engine_version: Mutex::new(None) }
    }

    pub async fn open(&self, recipe: &Recipe) -> Result<Sandbox, Aborted> {
        let opened = match self.open_with(recipe, self.own_hosts_file()?).await {
            Err(Unopened::HostsNotSeen) => {
                let opened = self.open_with(recipe, None).await;
                self.needs_engine_hosts.store(opened.is_ok(), Ordering::Relaxed);
                opened
            }
            opened => opened,
        };
        opened.map_err(|unopened| match unopened {
            Unopened::Aborted(aborted) => aborted,
            Unopened::HostsNotSeen => Reason::NoEngine.because("The engine gave the sandbox no hosts file.").into(),
        })
    }

    async fn open_with(&self, recipe: &Recipe, hosts_file: Option<String>) -> Result<Sandbox, Unopened> {
        let (engine, lease) = (&recipe.engine, self.uids.lease()?);
        let spec = Spec {
            image: recipe.image.id.clone(),
            runtime: Some(recipe.runtime.clone()).filter(|name| !name.is_empty()),
            limits: recipe.limits,
            uid: lease.uid,
            instance: self.uids.instance()?,
            hosts_file,
        };
        let refused = |error: EngineError| match &spec.hosts_file {
            Some(path) if error.mentions(path) => Unopened::HostsNotSeen,
            _ => Finding::from(error).into(),
        };
        let (container, warnings) = Container::create(engine, &spec).await.map_err(refused)?;
        let measure = async {
            let (channel, version) = tokio::try_join!(container.start(), self.version_of(engine)).map_err(refused)?;
            let mut session = Session::new(channel, engine.patience());
            let (facts, inspected) = tokio::join!(session.probe(spec.uid), container.inspect());
            let (facts, on_record) = (facts?, spec.compare(&warnings, &inspected.map_err(refused)?));
            let checks = checks(&facts, spec.uid, &spec.limits, &on_record);
            let isolation = Isolation { engine: version, network_mode: spec.network_mode().into(), checks };
            let proof = Proof::of(isolation).map_err(Unopened::Aborted)?;
            if spec.hosts_file.is_some() && facts.get("/etc/hosts").is_none_or(|seen| seen != HOSTS) {
                return Err(Unopened::HostsNotSeen);
            }
            Ok((session, proof, on_record))
        };
        match measure.await {
            Ok((session, proof, on_record)) => {
                Ok(Sandbox { recipe: recipe.clone(), session, proof, container, lease, on_record })
            }
            Err(unopened) => {
                container.remove().await;
                Err(unopened)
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

impl Sandbox {
    /// A container that has waited may have been paused, given a network, or had its limits lifted.
    pub async fn measure_again(&mut self) -> Result<(), Aborted> {
        let facts = self.session.probe(self.lease.uid).await?;
        let checks = checks(&facts, self.lease.uid, &self.recipe.limits, &self.on_record);
        self.proof = Proof::of(Isolation { checks, ..self.proof.isolation().clone() })?;
        Ok(())
    }

    pub async fn remove(self) {
        drop(self.session);
        self.container.remove().await;
    }
}

fn checks(facts: &BTreeMap<String, String>, uid: u32, limits: &Limits, on_record: &[Check]) -> Vec<Check> {
    [&isolation::measure(facts, uid, limits), on_record].concat()
}
