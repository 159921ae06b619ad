//! Starts a container and measures it. No other path makes a `Sandbox`.

use std::{collections::BTreeMap, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::{
    Host, Proof,
    docker::{Runtime, Starter},
    host::Container,
    isolation,
    session::Session,
    uids::{Lease, Uids},
};
use crate::{
    model::{
        policy::Limits,
        run::{Aborted, Isolation},
    },
    state::StateDir,
};

pub const HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";

pub struct Opener {
    pub state: StateDir,
    pub uids: Uids,
    on_docker: Starter,
}

/// What a sandbox is made from.
#[derive(Clone)]
pub struct Recipe {
    pub host: Host,
    pub image: Arc<Runtime>,
    pub runtime: String,
    pub limits: Limits,
}

/// What to do while a cluster has no sandbox to give.
#[derive(Clone, Copy)]
pub struct Waiting<'a> {
    pub cancel: &'a CancellationToken,
    /// None for a sandbox that is started ahead, which does not wait for room.
    pub make_room: Option<&'a (dyn Fn() + Sync)>,
}

/// A container whose supervisor has answered, and of which nothing is proved yet.
pub struct Started {
    pub container: Container,
    pub session: Session,
    pub facts: BTreeMap<String, String>,
    /// What its host said of it when it made it.
    pub on_record: Isolation,
}

/// A live container that has passed every check, and has run no command.
pub struct Sandbox {
    pub recipe: Recipe,
    pub session: Session,
    pub proof: Proof,
    pub container: Container,
    pub lease: Lease,
    on_record: Isolation,
}

impl Opener {
    pub fn new(state: StateDir, uids: Uids) -> Self {
        Self { on_docker: Starter::new(state.clone()), state, uids }
    }

    pub async fn open(&self, recipe: &Recipe, waiting: Waiting<'_>) -> Result<Sandbox, Aborted> {
        let (lease, instance) = (self.uids.lease()?, self.uids.instance()?);
        let Started { container, session, facts, on_record } = match &recipe.host {
            Host::Docker(engine) => self.on_docker.start(engine, recipe, lease.uid, &instance).await?,
            Host::Cluster(cluster) => cluster.start(recipe, lease.uid, &instance, waiting).await?,
        };
        match prove(&facts, recipe, lease.uid, &on_record) {
            Ok(proof) => Ok(Sandbox { recipe: recipe.clone(), session, proof, container, lease, on_record }),
            Err(aborted) => {
                container.remove().await;
                Err(aborted)
            }
        }
    }
}

impl Sandbox {
    /// A container that has waited may have been paused, given a network, or had its limits lifted.
    pub async fn measure_again(&mut self) -> Result<(), Aborted> {
        let facts = self.session.probe(self.lease.uid).await?;
        self.proof = prove(&facts, &self.recipe, self.lease.uid, &self.on_record)?;
        Ok(())
    }

    pub async fn remove(self) {
        drop(self.session);
        self.container.remove().await;
    }
}

fn prove(facts: &BTreeMap<String, String>, recipe: &Recipe, uid: u32, on_record: &Isolation) -> Result<Proof, Aborted> {
    let mut isolation = on_record.clone();
    isolation.checks.splice(..0, isolation::measure(facts, uid, &recipe.limits, recipe.host.is_cluster()));
    Proof::of(isolation)
}
