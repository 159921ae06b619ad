//! Adds a layer by committing a container that is never started. A `docker build` would run the image's ONBUILD steps.

use std::{fs::File, time::Duration};

use bollard::{
    models::{ContainerConfig, ContainerCreateBody},
    query_parameters::{CommitContainerOptions, UploadToContainerOptions},
};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::Container;
use crate::{
    engine::Engine,
    model::Error,
    protocol::SUPERVISOR,
    sandbox::uids::{Lease, Uids, labels},
};

/// Some storage drivers compare every file of the image to find what changed.
const PATIENCE: Duration = Duration::from_secs(900);

/// Returns the new image's ID.
pub async fn commit_layer(engine: &Engine, uids: &Uids, image: &str, layer: File, tag: &str) -> Result<String, Error> {
    let (container, _lease) = unstarted(engine, uids, image).await?;
    let committed = commit(engine, &container, tokio::fs::File::from(layer), tag).await;
    container.remove().await;
    committed
}

/// It is labelled as a sandbox is, so that it is removed if the holder of the lease dies.
pub(super) async fn unstarted(engine: &Engine, uids: &Uids, image: &str) -> Result<(Container, Lease), Error> {
    let lease = uids.lease()?;
    let request = ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(vec![SUPERVISOR.into()]),
        network_disabled: Some(true),
        labels: Some(labels(&uids.instance()?, &lease.uid.to_string())),
        ..Default::default()
    };
    Ok((Container::create_from(engine, request).await?.0, lease))
}

/// `tag` is `REPOSITORY:TAG`.
pub(super) async fn commit(
    engine: &Engine,
    container: &Container,
    layer: impl AsyncRead + Send + 'static,
    tag: &str,
) -> Result<String, Error> {
    let (engine, id) = (engine.with_patience(engine.patience().max(PATIENCE)), &container.id);
    let options = UploadToContainerOptions { path: "/".into(), ..Default::default() };
    let body = bollard::body_try_stream(ReaderStream::with_capacity(layer, 1 << 20));
    engine.call("add files to an image", engine.api().upload_to_container(id, Some(options), body)).await?;
    let (repo, tag) = tag.split_once(':').map(|(repo, tag)| (repo.into(), tag.into())).unzip();
    let options = CommitContainerOptions { container: Some(id.clone()), repo, tag, ..Default::default() };
    // Otherwise the image would keep our labels, and anyone's container of it would pass for ours.
    let config = ContainerConfig { labels: Some(labels("", "")), ..Default::default() };
    Ok(engine.call("commit a layer", engine.api().commit_container(options, config)).await?.id)
}
