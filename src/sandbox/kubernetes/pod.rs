//! One Pod's life, and the removal of those that have lost their owner.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1;
use kube::{
    Api, ResourceExt,
    api::{AttachParams, AttachedProcess, DeleteParams, ListParams},
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{Cluster, cluster::ClusterError};
use crate::{
    model::Error,
    protocol::CHUNK,
    sandbox::{
        session::Channel,
        uids::{INSTANCE_LABEL, UID_LABEL, Uids},
    },
};

const LOOK_FOR_LOSS_EVERY: Duration = Duration::from_secs(10);
/// The kubelet looks at its containers once a second, and then reports.
const ENDING_KNOWN_WITHIN: Duration = Duration::from_secs(8);
const LOOK_FOR_ENDING_EVERY: Duration = Duration::from_millis(250);

/// A Pod that we made, and must remove.
pub struct Pod {
    cluster: Arc<Cluster>,
    pub(super) api: Api<v1::Pod>,
    pub(super) name: String,
    uid: u32,
    /// Dropping it closes the channel.
    attached: Option<(Box<AttachedProcess>, Arc<()>)>,
}

impl Pod {
    /// Before the cluster has it, so that one whose creation went unanswered is removed too.
    pub(super) fn named(cluster: &Arc<Cluster>, api: &Api<v1::Pod>, uid: u32) -> Self {
        let name = format!("reprove-{:016x}", fastrand::u64(..));
        cluster.known().pods.insert(uid, name.clone());
        Self { cluster: Arc::clone(cluster), api: api.clone(), name, uid, attached: None }
    }

    pub(super) async fn attach(&mut self) -> Result<Channel, ClusterError> {
        let options =
            AttachParams::default().stdin(true).stderr(false).max_stdin_buf_size(CHUNK).max_stdout_buf_size(CHUNK);
        let mut attached = self.cluster.call("attach to a Pod", self.api.attach(&self.name, &options)).await?;
        let (input, output) = attached.stdin().zip(attached.stdout()).expect("both were asked for");
        self.attached = Some((Box::new(attached), Arc::clone(&self.cluster.attachments)));
        Ok(Channel { input: Box::pin(input), output: Box::pin(output) })
    }

    /// Null if it is gone.
    async fn read(&self) -> Result<Value, ClusterError> {
        self.cluster.call("show a Pod", self.api.get_opt(&self.name)).await.map(|pod| json!(pod))
    }

    /// Under cgroup v2 the kernel ends every process of a Pod at once, the supervisor too.
    pub async fn ran_out_of_memory(&self) -> bool {
        let ending = async {
            loop {
                if let Ok(pod) = self.read().await {
                    let reason = &pod["status"]["containerStatuses"][0]["state"]["terminated"]["reason"];
                    if is_taken_away(&pod) || !reason.is_null() {
                        return !is_taken_away(&pod) && reason == "OOMKilled";
                    }
                }
                sleep(LOOK_FOR_ENDING_EVERY).await;
            }
        };
        timeout(ENDING_KNOWN_WITHIN, ending).await == Ok(true)
    }

    pub async fn lost(&self) -> Error {
        loop {
            sleep(LOOK_FOR_LOSS_EVERY).await;
            if self.read().await.is_ok_and(|pod| is_taken_away(&pod)) {
                return Error::instrument_fault(
                    "The cluster took the sandbox away during the run. This says nothing about the work. Ask again.",
                );
            }
        }
    }

    pub async fn remove(mut self) {
        self.attached = None;
        if let Err(error) = self.cluster.delete(&self.api, &self.name).await {
            tracing::warn!(pod = self.name, %error, "Pod left behind");
        }
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.cluster.known().pods.retain(|uid, name| (*uid, &*name) != (self.uid, &self.name));
    }
}

/// Removed, being removed, or evicted by its node.
pub(super) fn is_taken_away(pod: &Value) -> bool {
    pod.is_null() || !pod["metadata"]["deletionTimestamp"].is_null() || !pod["status"]["reason"].is_null()
}

impl Cluster {
    /// With no grace period, since a lost node would never confirm it. Its name is not used again.
    async fn delete(&self, pods: &Api<v1::Pod>, name: &str) -> Result<(), ClusterError> {
        self.call("remove a Pod", pods.delete_opt(name, &DeleteParams::default().grace_period(0))).await.map(drop)
    }

    pub(in crate::sandbox) async fn remove_orphans(&self, uids: &Uids) -> Result<(), Error> {
        let (pods, ours) = (self.pods().await?, format!("{INSTANCE_LABEL}={}", uids.instance()?));
        for pod in self.call("list Pods", pods.list_metadata(&ListParams::default().labels(&ours))).await? {
            let Some(uid) = pod.labels().get(UID_LABEL).and_then(|uid| uid.parse().ok()) else { continue };
            let own = self.known().pods.get(&uid).cloned();
            // A dead daemon's Pod may have a uid that this one has since leased for another.
            let is_orphan = match own {
                Some(name) => name != pod.name_any(),
                None => uids.try_lease(uid)?.is_some(),
            };
            if is_orphan {
                self.delete(&pods, &pod.name_any()).await?;
            }
        }
        Ok(())
    }
}
