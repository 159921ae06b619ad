//! One container's life: create, attach, start, inspect, remove.

use std::io;

use bollard::{
    container::LogOutput,
    models::ContainerCreateBody,
    query_parameters::{
        AttachContainerOptions, EventsOptions, ListContainersOptions, RemoveContainerOptions, WaitContainerOptions,
    },
};
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use serde_json::Value;
use tokio_util::io::StreamReader;

use super::Spec;
use crate::{
    engine::{Engine, EngineError},
    sandbox::{
        session::Channel,
        uids::{INSTANCE_LABEL, UID_LABEL},
    },
};

/// A container that we made, and must remove.
pub struct Container {
    engine: Engine,
    pub(super) id: String,
}

impl Container {
    /// Also returns the engine's warnings.
    pub async fn create(engine: &Engine, spec: &Spec) -> Result<(Self, Vec<String>), EngineError> {
        Self::create_from(engine, spec.request()).await
    }

    pub(super) async fn create_from(
        engine: &Engine,
        request: ContainerCreateBody,
    ) -> Result<(Self, Vec<String>), EngineError> {
        let created = engine.call("create a container", engine.api().create_container(None, request)).await?;
        Ok((Self { engine: engine.clone(), id: created.id }, created.warnings))
    }

    /// The sandboxes that carry this instance's label, each with its uid.
    pub async fn of_instance(engine: &Engine, instance: &str) -> Result<Vec<(Self, u32)>, EngineError> {
        let filters = [("label".to_owned(), vec![format!("{INSTANCE_LABEL}={instance}")])].into();
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let listed = engine.call("list containers", engine.api().list_containers(Some(options))).await?;
        let read = |summary: bollard::models::ContainerSummary| {
            Some((Self { engine: engine.clone(), id: summary.id? }, summary.labels?.get(UID_LABEL)?.parse().ok()?))
        };
        Ok(listed.into_iter().filter_map(read).collect())
    }

    /// Attaches first, so that the supervisor's first frame is not lost.
    pub async fn start(&self) -> Result<Channel, EngineError> {
        let api = self.engine.api();
        let options =
            AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
        let attached = self.engine.call("attach to a container", api.attach_container(&self.id, Some(options))).await?;
        self.engine.call("start a container", api.start_container(&self.id, None)).await?;
        let frames = attached.output.map(|output| match output.map_err(io::Error::other)? {
            LogOutput::StdOut { message } => Ok(message),
            other => Err(io::Error::other(other.to_string().trim().to_owned())),
        });
        Ok(Channel { input: attached.input, output: Box::pin(StreamReader::new(frames)) })
    }

    pub async fn inspect(&self) -> Result<Value, EngineError> {
        let inspected =
            self.engine.call("inspect a container", self.engine.api().inspect_container(&self.id, None)).await?;
        Ok(serde_json::to_value(inspected).unwrap_or_default())
    }

    /// Asks the engine's event log, because a container that has ended is already removed.
    pub async fn ran_out_of_memory(&self) -> bool {
        let filters = [("container".into(), vec![self.id.clone()]), ("event".into(), vec!["oom".into()])].into();
        let until = (Timestamp::now().as_second() + 1).to_string();
        let options = EventsOptions { since: Some("1".into()), until: Some(until), filters: Some(filters) };
        let mut events = std::pin::pin!(self.engine.api().events(Some(options)));
        matches!(self.engine.call("list events", events.try_next()).await, Ok(Some(_)))
    }

    pub async fn remove(self) {
        let api = self.engine.api();
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        match self.engine.call("remove a container", api.remove_container(&self.id, Some(options))).await {
            // The engine has begun to remove it already. bollard reports the exit code as an error.
            Err(error) if error.status() == Some(409) => {
                let mut removed = std::pin::pin!(
                    api.wait_container(&self.id, Some(WaitContainerOptions { condition: "removed".into() }))
                );
                let _ = self.engine.call("remove a container", removed.try_next()).await;
            }
            Err(error) if error.status() != Some(404) => {
                tracing::warn!(container = self.id, %error, "container left behind")
            }
            _ => {}
        }
    }
}
