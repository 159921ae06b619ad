//! Has the engine push one of its images to a registry.

use std::time::Duration;

use bollard::{
    auth::DockerCredentials,
    query_parameters::{PushImageOptions, RemoveImageOptions, TagImageOptions},
};
use futures_util::TryStreamExt;

use crate::{engine::Engine, model::Error};

const PATIENCE: Duration = Duration::from_secs(3600);

/// Returns the manifest's digest. The tag only keeps a registry's own clean-up away.
pub async fn push(
    engine: &Engine,
    image: &str,
    [repository, tag]: [&str; 2],
    login: Option<(String, String)>,
) -> Result<String, Error> {
    let (api, (username, password)) = (engine.api(), login.unzip());
    let options = TagImageOptions { repo: Some(repository.into()), tag: Some(tag.into()) };
    engine.call("tag an image", api.tag_image(image, Some(options))).await?;

    let options = PushImageOptions { tag: Some(tag.into()), ..Default::default() };
    let credentials = DockerCredentials { username, password, ..Default::default() };
    let steps = api.push_image(repository, Some(options), Some(credentials)).try_for_each(async |_| Ok(()));
    let pushed = engine.with_patience(PATIENCE).call("push an image", steps).await;
    let inspected = engine.image(image).await;
    let untag = api.remove_image(&format!("{repository}:{tag}"), None::<RemoveImageOptions>, None).await;
    if let Some(error) = untag.err() {
        tracing::warn!(%error, "a tag is left on the engine");
    }

    let unpublished = |problem: String| {
        Error::no_image(format!(
            "The image was not published to {repository}. {problem} Check `kubernetes.repository` and \
             `kubernetes.registry_login`."
        ))
    };
    pushed.map_err(|error| unpublished(error.to_string()))?;
    let known = inspected?.and_then(|image| image.repo_digests).unwrap_or_default();
    // The engine leaves its default registry out of a name.
    let is_ours = |(name, _): &(&str, &str)| format!("/{repository}").ends_with(&format!("/{name}"));
    let own = known.iter().filter_map(|entry| entry.split_once('@')).filter(is_ours).max_by_key(|(name, _)| name.len());
    own.map(|(_, digest)| digest.into()).ok_or_else(|| unpublished("The engine gave no digest for it.".into()))
}
