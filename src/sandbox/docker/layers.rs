//! The state folder's records of its runtime layers: a file for each key, which holds the image's ID.

use std::{fs, path::PathBuf, time::Duration};

use bollard::models::ImageInspect;

use crate::{
    engine::{
        Engine, EngineError,
        tags::{Kind, Parents, Subject, Tag},
    },
    model::Error,
    state::{StateDir, is_older},
};

const FOLDER: &str = "layers";

/// The file that names one runtime layer, whether or not it exists.
pub struct LayerRecord {
    key: String,
    path: PathBuf,
}

impl LayerRecord {
    pub fn at(state: &StateDir, key: &str) -> Self {
        Self { key: key.into(), path: state.path().join(FOLDER).join(key) }
    }

    pub fn all(state: &StateDir) -> Vec<Self> {
        let files = fs::read_dir(state.path().join(FOLDER)).into_iter().flatten().flatten();
        let keys = files.filter_map(|file| file.file_name().into_string().ok());
        keys.filter(|key| is_a_digest(key)).map(|key| Self::at(state, &key)).collect()
    }

    pub fn subject(&self) -> Subject {
        Subject::of(&self.key)
    }

    pub fn write(&self, state: &StateDir, id: &str) -> Result<(), Error> {
        state.write(&format!("{FOLDER}/{}", self.key), id.as_bytes()).map(drop)
    }

    /// None if there is no readable record, or the engine has no such image.
    pub async fn image(&self, engine: &Engine) -> Result<Option<ImageInspect>, EngineError> {
        match fs::read_to_string(&self.path) {
            Ok(id) if id.strip_prefix("sha256:").is_some_and(is_a_digest) => engine.image(&id).await,
            _ => Ok(None),
        }
    }

    /// For a layer that this state folder no longer needs. Returns whether an image was deleted.
    ///
    /// The first release gave a layer one tag for all state folders, which does not show who else uses it. Such a
    /// layer is therefore removed only once its record is this old.
    pub async fn remove_if_stale(&self, engine: &Engine, age: Duration) -> Result<bool, EngineError> {
        let mut is_deleted = false;
        if let Some(image) = self.image(engine).await?.filter(|image| Tag::all_on(image).is_empty()) {
            if !is_older(&self.path, age) {
                return Ok(false);
            }
            let shared_tag = format!("{}:{}", Kind::Runtime.repository(), self.subject());
            if image.repo_tags.iter().flatten().all(|name| *name == shared_tag) {
                is_deleted = engine.remove_tag(&image.id.unwrap_or_default(), Parents::Keep).await?;
            }
        }
        let _ = fs::remove_file(&self.path);
        Ok(is_deleted)
    }
}

fn is_a_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The digests of the image's layers' contents, from the bottom up.
pub fn layers_of(image: &ImageInspect) -> &[String] {
    image.root_fs.as_ref().and_then(|root| root.layers.as_deref()).unwrap_or_default()
}

/// Whether the image is `base` and one more layer.
pub fn is_on_top(image: &ImageInspect, base: &ImageInspect) -> bool {
    layers_of(image).split_last().is_some_and(|(_, below)| below == layers_of(base))
}
