//! Pinning images, and publishing them for a cluster.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{hosts::Hosts, settings::SharedSettings};
use crate::{
    engine::tags::{Kind, Subject},
    images::{PinRequest, Pins, ProjectRecord},
    model::{Error, image::Pin, policy::Caller},
    sandbox::{Host, docker::HeldImage},
    state::StateDir,
    store::Store,
};

/// A pin, and whether its image is still there.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PinStatus {
    #[serde(flatten)]
    pub pin: Pin,
    pub present: bool,
}

/// The images that were pushed for a cluster.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Publications {
    pub published: Vec<Publication>,
}

/// One image, and the name by which nodes pull it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Publication {
    pub image: Pin,
    /// The repository and digest that Pods name. None if the engine no longer has the image.
    pub reference: Option<String>,
}

/// The images that claims may run in: pins, and the project images that were built on them.
pub struct ImageCatalog {
    pub(super) settings: SharedSettings,
    pub(super) state: StateDir,
    pub(super) store: Arc<Store>,
    pub(super) hosts: Arc<Hosts>,
    pub(super) pins: Pins,
}

impl ImageCatalog {
    pub fn new(settings: SharedSettings, state: StateDir, store: Arc<Store>, hosts: Arc<Hosts>) -> Self {
        Self { pins: Pins(state.clone()), settings, state, store, hosts }
    }

    /// A dead engine is the first thing to put right, so it is named before a missing pin.
    pub(super) async fn image(&self, name: &str) -> Result<(Host, HeldImage), Error> {
        let (host, pin) = (self.hosts.host()?, self.held_pin(name));
        if pin.is_err() {
            host.answers().await?;
        }
        Ok((host, pin?))
    }

    pub(super) fn held_pin(&self, name: &str) -> Result<HeldImage, Error> {
        let held = self.holder()?.hold_recorded(|| self.pins.get(name).map(Some))?;
        Ok(held.expect("a missing pin is an error"))
    }

    pub(super) async fn has_image(&self, pin: &Pin) -> Result<bool, Error> {
        let is_published = self.hosts.cluster.as_ref().is_some_and(|own| self.hosts.sandboxes.is_published(own, pin));
        Ok(is_published || self.hosts.engine()?.image(&pin.id).await?.is_some())
    }

    pub(super) async fn pin(&self, caller: &Caller, name: &str, request: PinRequest) -> Result<Pin, Error> {
        self.settings.require_administrator(caller, "build or pin images")?;
        let (engine, holder) = (self.hosts.engine()?, self.holder()?);
        let pin = holder.hold(Pin::resolve(&engine, name, request).await?)?;
        if pin.is_wholly_stock()
            && let Some(image) = engine.image(&pin.id).await?
        {
            holder.tag(&engine, &image, Kind::Stock, Subject::of(&pin.id)).await?;
        }
        self.hosts.sandboxes.prepare(&self.hosts.host()?, &pin).await?;
        self.store.audit(caller.uid, "pinned", json!({"name": pin.name, "image": pin.id}))?;
        // Only an image that has this state folder's tag is released. A pin that cannot be read is what this replaces.
        if let Ok(replaced) = self.pins.get(name) {
            self.tag_image(&replaced).await?;
        }
        self.pins.put(&pin)?;
        self.hosts.sandboxes.pool.empty(None);
        tracing::info!(caller = caller.uid, name = pin.name, id = pin.id, "image pinned");
        self.retain_images().await;
        Ok(pin.pin)
    }

    pub(super) async fn list_pins(&self) -> Result<Vec<PinStatus>, Error> {
        let mut listed = Vec::new();
        for pin in self.pins.all()? {
            // `image build` asks this first, so a pin that has no tag yet gets one before a rebuild takes its old one.
            if self.hosts.cluster.is_none() {
                self.tag_image(&pin).await?;
            } else if let Err(error) = self.tag_image(&pin).await {
                tracing::debug!(%error, "a cluster's image is not tagged");
            }
            listed.push(PinStatus { present: self.has_image(&pin).await?, pin });
        }
        Ok(listed)
    }

    /// Every pinned image and every project image.
    pub(super) async fn publish(&self, caller: &Caller) -> Result<Publications, Error> {
        self.settings.require_administrator(caller, "publish images")?;
        let cluster = self.hosts.cluster.clone().ok_or_else(|| {
            Error::bad_configuration(
                "Images are published only for a cluster. Add `[kubernetes]` to the configuration.",
            )
        })?;
        let mut published = Vec::new();
        for image in self.all_images()? {
            let image = self.holder()?.hold(image)?;
            let mut reference = None;
            if self.hosts.engine()?.image(&image.id).await?.is_some() {
                reference = Some(self.hosts.sandboxes.publish(&cluster, &image).await?);
                self.store.audit(caller.uid, "published", json!({"image": image.id, "reference": reference}))?;
            }
            published.push(Publication { image: image.pin, reference });
        }
        Ok(Publications { published })
    }

    /// The pinned ones, and then the projects'.
    pub(super) fn all_images(&self) -> Result<Vec<Pin>, Error> {
        let mut images = self.pins.all()?;
        for record in ProjectRecord::all(&self.state) {
            images.extend(record.read()?);
        }
        Ok(images)
    }
}
