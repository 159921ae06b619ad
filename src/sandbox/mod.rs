//! Runs one command in one fresh container, once its isolation has been measured.

pub mod docker;
mod environment;
mod isolation;
#[path = "../../supervisor/protocol.rs"]
#[allow(dead_code, reason = "each side uses its own half")]
pub mod protocol;
mod session;
mod uids;

use std::{
    collections::BTreeMap,
    fs::File,
    future::Future,
    sync::atomic::{AtomicBool, Ordering},
};

use tokio_util::sync::CancellationToken;

use docker::{Container, Engine, Runtime, Spec};
pub use isolation::{Check, Isolation, Proof};
pub use protocol::{Ending, WORKSPACE};
use session::Session;
pub use session::{Executed, Outcome};
use uids::Uids;

use crate::{
    claim::{Finding, Reason},
    config::Config,
    images::Pin,
    policy::Limits,
    runners::Orders,
    snapshot::{RelPath, Spool, Tree},
    state::StateDir,
};

const HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";

pub struct Sandboxes {
    state: StateDir,
    uids: Uids,
    /// Set once the engine has shown that it cannot see our hosts file.
    needs_engine_hosts: AtomicBool,
}

pub struct Task<'a> {
    pub image: &'a Pin,
    pub runtime: &'a str,
    pub limits: Limits,
    pub environment: &'a BTreeMap<String, String>,
    pub tree: &'a Tree,
    pub spool: &'a Spool,
    pub command: &'a str,
    pub directory: &'a RelPath,
    pub orders: &'a Orders,
}

/// Hears of a run while it lasts.
pub trait Watcher: Send {
    fn stage(&mut self, stage: &str);
    fn records(&mut self, data: &[u8]);
    /// Part of a file that the orders ask for. An empty part ends the file.
    fn collected(&mut self, part: &[u8]);
}

/// Why a run has no outcome, with whatever was measured first.
#[derive(Debug, Clone)]
pub struct Aborted {
    pub finding: Finding,
    pub isolation: Option<Isolation>,
}

impl From<Finding> for Aborted {
    fn from(finding: Finding) -> Self {
        Self { finding, isolation: None }
    }
}

impl Sandboxes {
    pub fn new(state: StateDir, config: &Config) -> Self {
        Self { uids: Uids::new(state.path(), config.sandbox_uids()), state, needs_engine_hosts: AtomicBool::new(false) }
    }

    /// Makes the image's runtime layer now, so that no claim waits for it.
    pub async fn prepare(&self, engine: &Engine, pin: &Pin) -> Result<(), Finding> {
        Runtime::for_pin(engine, &self.state, pin, &self.uids).await.map(drop)
    }

    pub async fn commit_layer(&self, engine: &Engine, image: &str, layer: File, tag: &str) -> Result<String, Finding> {
        docker::commit_layer(engine, &self.uids, image, layer, tag).await
    }

    /// Whatever happens, the container is gone when this returns. Stop it with `cancel`, not by dropping it.
    pub async fn run(
        &self,
        engine: &Engine,
        task: &Task<'_>,
        watcher: &mut dyn Watcher,
        cancel: &CancellationToken,
    ) -> Result<Executed, Aborted> {
        unless_cancelled(cancel, async { Ok(()) }).await?;
        watcher.stage("starting a sandbox for");
        let runtime = Runtime::for_pin(engine, &self.state, task.image, &self.uids).await?;
        let lease = self.uids.lease()?;
        let mut spec = Spec {
            image: runtime.id.clone(),
            runtime: Some(task.runtime.to_owned()).filter(|name| !name.is_empty()),
            limits: task.limits,
            uid: lease.uid,
            instance: self.uids.instance()?,
            hosts_file: self.own_hosts_file()?,
        };

        let (container, mut session, proof) = match open(engine, &spec).await {
            Err(Unopened::HostsNotSeen) => {
                spec.hosts_file = None;
                let opened = open(engine, &spec).await;
                self.needs_engine_hosts.store(opened.is_ok(), Ordering::Relaxed);
                opened
            }
            opened => opened,
        }
        .map_err(Unopened::into_aborted)?;

        watcher.stage("isolation proved; running");
        let environment = environment::for_command(&runtime.environment, task.environment, lease.uid);
        let mut outcome = unless_cancelled(cancel, session.run(&proof, task, environment, watcher)).await;
        drop(session);
        if outcome.as_ref().is_err_and(|error| error.code == Reason::InstrumentFault)
            && container.ran_out_of_memory().await
        {
            outcome = Ok(Outcome::SupervisorOutOfMemory);
        }
        container.remove().await;
        match outcome {
            Ok(outcome) => Ok(Executed { proof, outcome }),
            Err(finding) => Err(Aborted { finding, isolation: Some(proof.isolation().clone()) }),
        }
    }

    /// Removes the containers of this state folder whose owner died between creating and starting them.
    pub async fn remove_orphans(&self, engine: &Engine) -> Result<(), Finding> {
        for (container, uid) in Container::of_instance(engine, &self.uids.instance()?).await? {
            if let Some(_lease) = self.uids.try_lease(uid)? {
                container.remove().await;
            }
        }
        Ok(())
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

enum Unopened {
    /// The engine is on another file system, or may not read our state folder.
    HostsNotSeen,
    Aborted(Aborted),
}

impl Unopened {
    fn into_aborted(self) -> Aborted {
        match self {
            Self::Aborted(aborted) => aborted,
            Self::HostsNotSeen => Reason::NoEngine.because("The engine gave the sandbox no hosts file.").into(),
        }
    }
}

async fn open(engine: &Engine, spec: &Spec) -> Result<(Container, Session, Proof), Unopened> {
    let refused = |error: docker::EngineError| match &spec.hosts_file {
        Some(path) if error.mentions(path) => Unopened::HostsNotSeen,
        _ => Unopened::Aborted(Finding::from(error).into()),
    };
    let (container, warnings) = Container::create(engine, spec).await.map_err(refused)?;
    let measure = async {
        let (channel, about) = tokio::try_join!(container.start(), engine.about()).map_err(refused)?;
        let mut session = Session::new(channel, engine.patience());
        let (facts, inspected) = tokio::join!(session.probe(spec.uid), container.inspect());
        let facts = facts.map_err(|finding| Unopened::Aborted(finding.into()))?;
        let mut checks = isolation::measure(&facts, spec.uid, &spec.limits);
        checks.extend(spec.compare(&warnings, &inspected.map_err(refused)?));
        let isolation = Isolation { engine: about.version, network_mode: spec.network_mode().into(), checks };
        let proof = Proof::of(isolation).map_err(Unopened::Aborted)?;
        if spec.hosts_file.is_some() && facts.get("/etc/hosts").is_none_or(|seen| seen != HOSTS) {
            return Err(Unopened::HostsNotSeen);
        }
        Ok((session, proof))
    };
    match measure.await {
        Ok((session, proof)) => Ok((container, session, proof)),
        Err(unopened) => {
            container.remove().await;
            Err(unopened)
        }
    }
}

pub async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T, Finding>>,
) -> Result<T, Finding> {
    let interrupted = || Reason::Interrupted.because("The daemon was stopped before the run ended. Ask again.");
    cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(interrupted()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::protocol::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn frames_survive_the_wire_and_cut_ones_are_refused(data: Vec<u8>, text: String, number: u64, code: Option<u8>, cut: prop::sample::Index) {
            let ending = Ending { exit_code: code, oom_kills: number, timed_out: code.is_none(), ..Ending::default() };
            for reply in [Reply::Stdout(data.clone()), Reply::Facts(vec![(text.clone(), text)]), Reply::Ended(ending)] {
                let body = &reply.encode()[4..];
                prop_assert_eq!(Reply::decode(body).unwrap(), reply);
                prop_assert!(Reply::decode(&body[..cut.index(body.len())]).is_err());
            }
            let order = Order::File { path: data.clone(), executable: code.is_some(), data };
            prop_assert_eq!(Order::decode(&order.encode()[4..]).unwrap(), order);
        }
    }

    #[test]
    fn an_oversized_frame_is_refused_by_its_header() {
        assert!(body_length(u32::MAX.to_be_bytes()).is_err());
    }
}
