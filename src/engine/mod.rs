//! The connection to the engine, with a deadline on every call.
//!
//! bollard 0.21 sends paths without an API version, so each engine answers in its own. Requests
//! therefore keep to fields that API 1.41 has.

pub mod tags;

use std::{env, future::Future, time::Duration};

use bollard::{API_DEFAULT_VERSION, Docker, errors::Error as ClientError, models::ImageInspect};

use crate::{model::Error, text::root_cause};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
/// bollard's own time-out covers only the arrival of headers, which an image import delays.
const HEADER_TIMEOUT_SECONDS: u64 = 3600;

/// A client of one Docker engine.
#[derive(Clone)]
pub struct Engine {
    docker: Docker,
    host: String,
    patience: Duration,
}

/// What an engine says of itself.
pub struct About {
    pub version: String,
    pub has_containerd_store: bool,
}

/// Why a call to the engine failed.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("The engine refused to {action}: {message}. See the engine's log.")]
    Refused { action: &'static str, status: u16, message: String },
    #[error(
        "Cannot reach the engine at {host}: {cause}. Start Docker, check that you may use its socket, or set DOCKER_HOST."
    )]
    Unreachable { host: String, cause: String },
    #[error("The engine did not {action} within {seconds} s. Check its load, or raise `engine_timeout_seconds`.")]
    Hung { action: &'static str, seconds: u64 },
}

impl EngineError {
    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }

    pub fn mentions(&self, text: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(text))
    }
}

impl From<EngineError> for Error {
    fn from(error: EngineError) -> Self {
        if error.mentions("opening seccomp profile failed") {
            return Error::isolation_failed(
                "Isolation was not proved, so the command was not started. This engine is Podman, whose API does not \
                 take reprove's system call filter. Set DOCKER_HOST to a Docker engine, or use a reprove daemon that has one.",
            );
        }
        Error::no_engine(error.to_string())
    }
}

impl Engine {
    /// Uses `DOCKER_HOST`. Nothing is sent until the first call.
    pub fn connect(patience: Duration) -> Result<Self, EngineError> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let host = variable("DOCKER_HOST").unwrap_or_else(|| DEFAULT_HOST.into());
        let connected = match host.split_once("://") {
            Some(("unix", path)) => Docker::connect_with_unix(path, HEADER_TIMEOUT_SECONDS, API_DEFAULT_VERSION),
            Some(("tcp", _)) if variable("DOCKER_TLS_VERIFY").is_none() => {
                Docker::connect_with_http(&host, HEADER_TIMEOUT_SECONDS, API_DEFAULT_VERSION)
            }
            _ => {
                return Err(EngineError::Unreachable {
                    host,
                    cause: "only unix:// and tcp:// without TLS are supported".into(),
                });
            }
        };
        match connected {
            Ok(docker) => Ok(Self { docker, host, patience }),
            Err(error) => Err(EngineError::Unreachable { host, cause: root_cause(&error) }),
        }
    }

    pub fn api(&self) -> &Docker {
        &self.docker
    }

    pub fn patience(&self) -> Duration {
        self.patience
    }

    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// `action` completes the sentence "The engine refused to …".
    pub async fn call<T>(
        &self,
        action: &'static str,
        call: impl Future<Output = Result<T, ClientError>>,
    ) -> Result<T, EngineError> {
        let refused = |status, message: String| EngineError::Refused { action, status, message: message.trim().into() };
        match tokio::time::timeout(self.patience, call).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(ClientError::DockerResponseServerError { status_code, message })) => {
                Err(refused(status_code, message))
            }
            Ok(Err(ClientError::DockerStreamError { error })) => Err(refused(500, error)),
            Ok(Err(error)) => Err(EngineError::Unreachable { host: self.host.clone(), cause: root_cause(&error) }),
            Err(_) => Err(EngineError::Hung { action, seconds: self.patience.as_secs() }),
        }
    }

    pub async fn about(&self) -> Result<About, EngineError> {
        let info = self.call("describe itself", self.docker.info()).await?;
        Ok(About {
            version: info.server_version.unwrap_or_default(),
            has_containerd_store: info
                .driver_status
                .iter()
                .flatten()
                .flatten()
                .any(|value| value.contains("containerd.snapshotter")),
        })
    }

    /// Never pulls.
    pub async fn image(&self, reference: &str) -> Result<Option<ImageInspect>, EngineError> {
        match self.call("inspect an image", self.docker.inspect_image(reference)).await {
            Err(error) if error.status() == Some(404) => Ok(None),
            answer => answer.map(Some),
        }
    }
}
