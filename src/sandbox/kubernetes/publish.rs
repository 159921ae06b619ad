//! Puts an image, with its runtime layer, where the nodes can pull it, and remembers its digest.
//!
//! Only this needs a Docker engine. A daemon whose images are all published runs without one.

use std::fs;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::Cluster;
use crate::{
    config::read_settings,
    engine::Engine,
    model::{Error, image::Pin},
    sandbox::{
        docker::{self, HeldImage, Runtime},
        opening::Opener,
    },
    text::sha256_hex,
};

const VERSION: u32 = 1;
/// Keeps concurrent first runs from each pushing the same image.
static PUSHING: Mutex<()> = Mutex::const_new(());

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    image: Runtime,
}

impl Cluster {
    /// A record that cannot be read is as good as none, and the image is published again.
    pub(in crate::sandbox) fn published(&self, opener: &Opener, pin: &Pin) -> Option<Runtime> {
        let bytes = fs::read(opener.state.path().join(self.record(opener, pin))).ok()?;
        serde_json::from_slice(&bytes)
            .ok()
            .filter(|record: &Record| record.version == VERSION)
            .map(|record| record.image)
    }

    /// With `again`, it is pushed even if it has been before.
    pub(in crate::sandbox) async fn publish(
        &self,
        opener: &Opener,
        pin: &HeldImage,
        again: bool,
    ) -> Result<Runtime, Error> {
        let earlier = || self.published(opener, pin).filter(|_| !again);
        if let Some(image) = earlier() {
            return Ok(image);
        }
        let _pushing = PUSHING.lock().await;
        if let Some(image) = earlier() {
            return Ok(image);
        }
        let (engine, repository) = (Engine::connect(self.patience)?, &self.settings.repository);
        let login = self.settings.registry_login.as_ref().map(|path| read_settings(path, login)).transpose()?;
        let local = Runtime::for_pin(&engine, &opener.state, pin, &opener.uids).await?;
        let tag = format!("{}-{:.16}", pin.name, Runtime::key(pin, &opener.uids));
        let digest = docker::push(&engine, &local.id, [repository, &tag], login).await?;
        let record = Record { version: VERSION, image: Runtime { id: format!("{repository}@{digest}"), ..local } };
        opener.state.write(&self.record(opener, pin), crate::text::to_json(&record).as_bytes())?;
        tracing::info!(name = pin.name, image = record.image.id, "image published");
        Ok(record.image)
    }

    fn record(&self, opener: &Opener, pin: &Pin) -> String {
        format!("published/{}.json", sha256_hex(Runtime::key(pin, &opener.uids) + &self.settings.repository))
    }
}

fn login(text: &str) -> Result<(String, String), String> {
    let (user, password) = text.trim().split_once(':').ok_or("it must be one line, `USER:PASSWORD`")?;
    Ok((user.into(), password.into()))
}
