//! The two back ends, behind the little that the rest needs of either.

use std::sync::Arc;

use super::{
    docker,
    kubernetes::{Cluster, Pod},
    uids::Uids,
};
use crate::{engine::Engine, model::Error};

/// Where sandboxes run.
#[derive(Clone)]
pub enum Host {
    Docker(Engine),
    Cluster(Arc<Cluster>),
}

/// A sandbox's container, on either back end.
pub enum Container {
    Docker(docker::Container),
    Pod(Pod),
}

impl Host {
    pub fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    pub async fn answers(&self) -> Result<(), Error> {
        match self {
            Self::Docker(engine) => Ok(engine.about().await.map(drop)?),
            Self::Cluster(cluster) => cluster.answers().await,
        }
    }

    /// Removes the sandboxes of this state folder that have no owner any more.
    pub(super) async fn remove_orphans(&self, uids: &Uids) -> Result<(), Error> {
        let engine = match self {
            Self::Docker(engine) => engine,
            Self::Cluster(cluster) => return cluster.remove_orphans(uids).await,
        };
        for (container, uid) in docker::Container::of_instance(engine, &uids.instance()?).await? {
            if let Some(_lease) = uids.try_lease(uid)? {
                container.remove().await;
            }
        }
        Ok(())
    }
}

impl Container {
    pub async fn ran_out_of_memory(&self) -> bool {
        match self {
            Self::Docker(container) => container.ran_out_of_memory().await,
            Self::Pod(pod) => pod.ran_out_of_memory().await,
        }
    }

    /// Returns if it is gone while its channel stays open, as happens when a node is cut off.
    pub async fn lost(&self) -> Error {
        match self {
            Self::Docker(_) => std::future::pending().await,
            Self::Pod(pod) => pod.lost().await,
        }
    }

    pub async fn remove(self) {
        match self {
            Self::Docker(container) => container.remove().await,
            Self::Pod(pod) => pod.remove().await,
        }
    }
}
