//! Names for image IDs. Only a pinned image can be run.

use std::{fs, path::Path, sync::Arc};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BaseChoice, Stock};
use crate::{
    claim::{Finding, Reason},
    environment::Environment,
    sandbox::docker::{Engine, Hold, Kind},
    state::StateDir,
    text::some_of,
};

const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    version: u32,
    pub name: String,
    pub id: String,
    /// What `id` is the digest of: `config` in the classic image store, `manifest` or `index` in containerd's.
    pub digest_kind: String,
    pub platform: String,
    /// What the image was called when it was pinned. It is never looked up again.
    pub reference: String,
    pub built: Option<Built>,
    /// Set for a project image.
    #[serde(default)]
    pub environment: Option<Environment>,
    #[schemars(with = "String")]
    pub pinned_at: Timestamp,
    /// Set while this process uses the image, which is then not removed.
    #[serde(skip)]
    pub hold: Option<Arc<Hold>>,
}

/// How a stock image was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Built {
    pub definition_sha256: String,
    pub base: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PinRequest {
    pub reference: String,
    #[serde(default)]
    pub built: Option<Built>,
}

impl Pin {
    pub async fn resolve(engine: &Engine, name: &str, request: PinRequest) -> Result<Self, Finding> {
        let PinRequest { reference, built } = request;
        let name = checked_name(name)?;
        // The reference becomes part of a URL.
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-/:@".contains(character);
        if !reference.starts_with(char::is_alphanumeric) || !reference.chars().all(is_plain) || reference.contains("..")
        {
            return Err(
                Reason::BadInput.because(format!("{reference:?} is not an image reference, such as team/tests:1."))
            );
        }
        let image = engine.image(&reference).await?.ok_or_else(|| {
            Reason::NoImage.because(format!("The engine has no image {reference}. Pull or build it there first."))
        })?;
        let volumes = image.config.and_then(|config| config.volumes).unwrap_or_default();
        if !volumes.is_empty() {
            return Err(Reason::BadInput.because(format!(
                "{reference} declares the VOLUME {}, which would be a writable disk with no limit. Build it without.",
                some_of(volumes)
            )));
        }
        let digest_kind = match image.descriptor.and_then(|descriptor| descriptor.media_type) {
            Some(media_type) if media_type.contains("index") || media_type.contains("list") => "index",
            Some(_) => "manifest",
            None if engine.about().await?.has_containerd_store => "manifest",
            None => "config",
        };
        Ok(Self {
            version: VERSION,
            name,
            id: image.id.unwrap_or_default(),
            digest_kind: digest_kind.into(),
            platform: format!("{}/{}", image.os.unwrap_or_default(), image.architecture.unwrap_or_default()),
            reference,
            built,
            environment: None,
            pinned_at: Timestamp::now(),
            hold: None,
        })
    }

    pub fn read(path: &Path, remedy: &str) -> Result<Self, Finding> {
        let unusable = |problem: String| {
            Reason::NoImage.because(format!("The pin {} cannot be read: {problem}. {remedy}", path.display()))
        };
        let bytes = fs::read(path).map_err(|error| unusable(error.to_string()))?;
        match serde_json::from_slice(&bytes).map_err(|error| unusable(error.to_string()))? {
            pin @ Self { version: VERSION, .. } => Ok(pin),
            Self { version, .. } => {
                Err(unusable(format!("it has version {version}, and this release reads {VERSION}")))
            }
        }
    }

    /// A pin becomes `Kind::Stock` only when it is made, since an older one may be shared by state folders that have
    /// no tag to show for it.
    pub fn kind(&self) -> Kind {
        if self.environment.is_some() { Kind::Project } else { Kind::Pinned }
    }

    /// Whether reprove built it, on a base that reprove fetched or made.
    pub fn is_wholly_stock(&self) -> bool {
        let (Some(built), Ok(stock)) = (&self.built, Stock::named(&self.name)) else { return false };
        let own_bases = [BaseChoice::Bootstrap { mirror: None }, BaseChoice::Registry(stock.default_base().into())];
        own_bases.iter().any(|choice| choice.is_met_by(&built.base))
    }

    pub fn require_hold(&self) -> Result<&Arc<Hold>, Finding> {
        let unheld = || Reason::InstrumentFault.because("reprove used an image that it did not hold. Report this.");
        self.hold.as_ref().ok_or_else(unheld)
    }

    pub fn missing(&self) -> Finding {
        let Self { name, id, environment, .. } = self;
        let remedy = if environment.is_some() { "Run `reprove env build`.".into() } else { remedy(name) };
        Reason::NoImage
            .because(format!("The image `{name}` is pinned to {id}, which the engine does not have. {remedy}"))
    }
}

/// One file for each name, so that concurrent commands cannot lose each other's pins.
pub struct Pins(pub StateDir);

impl Pins {
    pub fn get(&self, name: &str) -> Result<Pin, Finding> {
        let path = self.0.path().join(file_name(&checked_name(name)?));
        if !path.exists() {
            return Err(Reason::NoImage.because(format!("No image is pinned as `{name}`. {}", remedy(name))));
        }
        Pin::read(&path, &remedy(name))
    }

    pub fn all(&self) -> Result<Vec<Pin>, Finding> {
        let files = fs::read_dir(self.0.path().join("pins")).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned())).collect();
        names.sort();
        names.iter().map(|name| self.get(name)).collect()
    }

    pub fn put(&self, pin: &Pin) -> Result<(), Finding> {
        self.0.write(&file_name(&pin.name), crate::report::to_json(pin).as_bytes()).map(drop)
    }
}

fn file_name(name: &str) -> String {
    format!("pins/{name}.json")
}

pub fn checked_name(name: &str) -> Result<String, Finding> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_plain && name.len() <= 64 && name.starts_with(char::is_alphanumeric) {
        return Ok(name.to_ascii_lowercase());
    }
    Err(Reason::BadInput.because(format!(
        "{name:?} is not an image name. Use up to 64 letters, digits, `.`, `_` and `-`, and give an image of your own \
         a name with `reprove image pin NAME REFERENCE`."
    )))
}

fn remedy(name: &str) -> String {
    match Stock::named(name) {
        Ok(_) => format!("Run `reprove image build {name}`."),
        Err(_) => format!("Run `reprove image pin {name} REFERENCE`."),
    }
}
