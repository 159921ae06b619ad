//! The connection to the API server, with a deadline on every call.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    core::v1,
};
use kube::{
    Api, Client, Config,
    api::{ListParams, PostParams},
    config::Kubeconfig,
};
use tokio::sync::OnceCell;

use crate::{
    config::ClusterSettings,
    model::Error,
    text::{abbreviated_list, root_cause},
};

const VERSION_KEPT: Duration = Duration::from_secs(600);
/// Each verb on Pods, and its subresource. Attaching over a WebSocket takes both of its two.
const RIGHTS: [(&str, &str); 7] =
    [("create", ""), ("get", ""), ("list", ""), ("watch", ""), ("delete", ""), ("get", "attach"), ("create", "attach")];

/// A client of one cluster.
pub struct Cluster {
    pub(super) settings: ClusterSettings,
    pub(super) patience: Duration,
    /// How long a Pod may wait in the pool.
    pub(super) idle_seconds: u32,
    client: OnceCell<Client>,
    /// Each Pod that we are attached to holds a copy.
    pub(super) attachments: Arc<()>,
    pub(super) known: Mutex<Known>,
}

#[derive(Default)]
pub(super) struct Known {
    version: Option<(Instant, String)>,
    /// The Pod that this process has under each uid.
    pub pods: HashMap<u32, String>,
    /// When each node last failed to start one.
    pub failed_nodes: HashMap<String, Instant>,
}

/// Why a call to the cluster failed.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("The cluster refused to {action}: {message}. Check the namespace against packaging/kubernetes.")]
    Refused { action: &'static str, status: u16, message: String },
    #[error("Cannot reach the cluster to {action}: {cause}. Check its API server, and `kubernetes.kubeconfig`.")]
    Unreachable { action: &'static str, cause: String },
}

impl From<ClusterError> for Error {
    fn from(error: ClusterError) -> Self {
        Error::no_engine(error.to_string())
    }
}

impl Cluster {
    /// Nothing is read or sent until the first call.
    pub fn new(settings: ClusterSettings, patience: Duration, idle_seconds: u32) -> Arc<Self> {
        Arc::new(Self {
            settings,
            patience,
            idle_seconds,
            client: OnceCell::new(),
            attachments: Arc::default(),
            known: Mutex::default(),
        })
    }

    pub(super) fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().expect("no panic under this lock")
    }

    async fn client(&self) -> Result<Client, Error> {
        let connect = async || -> Result<Client, Box<dyn std::error::Error + Send + Sync>> {
            let mut config = match &self.settings.kubeconfig {
                Some(path) => Config::try_from(Kubeconfig::read_from(path)?)?,
                None => Config::infer().await?,
            };
            // Starting a Pod has a budget of its own for trying again.
            config.default_retry = false;
            Ok(Client::try_from(config)?)
        };
        self.client.get_or_try_init(connect).await.cloned().map_err(|error| {
            Error::no_engine(format!("Cannot use the cluster's credentials: {error}. Check `kubernetes.kubeconfig`."))
        })
    }

    pub(super) async fn pods(&self) -> Result<Api<v1::Pod>, Error> {
        Ok(Api::namespaced(self.client().await?, &self.settings.namespace))
    }

    /// `action` completes the sentence "The cluster refused to …".
    pub(super) async fn call<T>(
        &self,
        action: &'static str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ClusterError> {
        let cause = match tokio::time::timeout(self.patience, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) => {
                return Err(ClusterError::Refused { action, status: status.code, message: status.message });
            }
            Ok(Err(error)) => root_cause(&error),
            Err(_) => format!("no answer in {} s", self.patience.as_secs()),
        };
        Err(ClusterError::Unreachable { action, cause })
    }

    pub async fn answers(&self) -> Result<(), Error> {
        Ok(self.call("list Pods", self.pods().await?.list_metadata(&ListParams::default().limit(1))).await.map(drop)?)
    }

    pub(super) async fn version(&self, pods: &Api<v1::Pod>) -> Result<String, ClusterError> {
        if let Some((_, version)) = self.known().version.clone().filter(|(at, _)| at.elapsed() < VERSION_KEPT) {
            return Ok(version);
        }
        let about = self.call("say its version", pods.clone().into_client().apiserver_version()).await?;
        let version = format!("Kubernetes {}", about.git_version);
        self.known().version = Some((Instant::now(), version.clone()));
        Ok(version)
    }

    /// A run can succeed without some of these, and leave its Pod behind.
    pub async fn require_rights(&self) -> Result<(), Error> {
        let (reviews, mut lacking) = (Api::all(self.client().await?), Vec::new());
        for (verb, subresource) in RIGHTS {
            let [namespace, resource, subresource, verb] =
                [self.settings.namespace.as_str(), "pods", subresource, verb].map(|text| Some(text.to_owned()));
            let wanted = ResourceAttributes { namespace, resource, subresource, verb, ..Default::default() };
            let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(wanted.clone()), ..Default::default() };
            let review = SelfSubjectAccessReview { spec, ..Default::default() };
            let answer = self.call("say what we may do", reviews.create(&PostParams::default(), &review)).await?;
            if !answer.status.is_some_and(|status| status.allowed) {
                let named =
                    format!("{} pods/{}", wanted.verb.unwrap_or_default(), wanted.subresource.unwrap_or_default());
                lacking.push(named.trim_end_matches('/').to_owned());
            }
        }
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Error::no_engine(format!(
            "In the namespace `{}`, the daemon's account may not {}. Apply the role in packaging/kubernetes.",
            self.settings.namespace,
            abbreviated_list(lacking)
        )))
    }
}
