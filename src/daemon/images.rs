//! Pinning images, and publishing them for a cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Service;
use crate::{
    claim::{Finding, Reason},
    images::{Pin, PinRequest},
    policy::Caller,
    sandbox::Host,
};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PinStatus {
    #[serde(flatten)]
    pub pin: Pin,
    pub present: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Publications {
    pub published: Vec<Publication>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Publication {
    pub image: Pin,
    /// The repository and digest that Pods name. None if the engine no longer has the image.
    pub reference: Option<String>,
}

impl Service {
    /// A dead engine is the first thing to put right, so it is named before a missing pin.
    pub(super) async fn image(&self, name: &str) -> Result<(Host, Pin), Finding> {
        let (host, pin) = (self.host()?, self.pins.get(name));
        if pin.is_err() {
            host.answers().await?;
        }
        Ok((host, pin?))
    }

    pub(super) async fn has_image(&self, pin: &Pin) -> Result<bool, Finding> {
        let is_published = self.cluster.as_ref().is_some_and(|own| self.sandboxes.is_published(own, pin));
        Ok(is_published || self.engine()?.image(&pin.id).await?.is_some())
    }

    pub(super) async fn pin(&self, caller: &Caller, name: &str, request: PinRequest) -> Result<Pin, Finding> {
        self.health(caller).require_administrator("build or pin images")?;
        let pin = Pin::resolve(&self.engine()?, name, request).await?;
        self.sandboxes.prepare(&self.host()?, &pin).await?;
        self.store.audit(caller.uid, "pinned", json!({"name": pin.name, "image": pin.id}))?;
        self.pins.put(&pin)?;
        self.sandboxes.pool.empty(None);
        tracing::info!(caller = caller.uid, name = pin.name, id = pin.id, "image pinned");
        Ok(pin)
    }

    pub(super) async fn list_pins(&self) -> Result<Vec<PinStatus>, Finding> {
        let mut listed = Vec::new();
        for pin in self.pins.all()? {
            listed.push(PinStatus { present: self.has_image(&pin).await?, pin });
        }
        Ok(listed)
    }

    /// Every pinned image and every project image.
    pub(super) async fn publish(&self, caller: &Caller) -> Result<Publications, Finding> {
        self.health(caller).require_administrator("publish images")?;
        let cluster = self.cluster.clone().ok_or_else(|| {
            Reason::BadConfiguration
                .because("Images are published only for a cluster. Add `[kubernetes]` to the configuration.")
        })?;
        let mut published = Vec::new();
        for image in self.pins.all()?.into_iter().chain(self.project_images()?) {
            let mut reference = None;
            if self.engine()?.image(&image.id).await?.is_some() {
                reference = Some(self.sandboxes.publish(&cluster, &image).await?);
                self.store.audit(caller.uid, "published", json!({"image": image.id, "reference": reference}))?;
            }
            published.push(Publication { image, reference });
        }
        Ok(Publications { published })
    }

    fn project_images(&self) -> Result<Vec<Pin>, Finding> {
        let inside = |folder| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let records = inside(self.state.path().join("environments")).flat_map(inside);
        let records = records.filter(|path| path.extension().is_some_and(|ending| ending == "json"));
        records.map(|path| Pin::read(&path, "Run `reprove env build` in its project.")).collect()
    }
}
