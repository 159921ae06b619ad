//! The images that runs have, as reports name them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A name for one image ID.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    pub version: u32,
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
}

/// How a stock image was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Built {
    pub definition_sha256: String,
    pub base: String,
}

/// What a project image was made from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// Of the `Needs`.
    pub digest: String,
    pub builder_uid: u32,
    pub stock_image: String,
    pub packages: Vec<Package>,
}

/// One download that went into a project image.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    /// Has the package's name and version in it.
    pub file: String,
    pub sha256: String,
}

/// Which packages the runs have.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ImageSelection {
    pub is_stock: bool,
    /// The project image, if one was built.
    pub image: Option<Pin>,
    /// What the candidate asks for differently from the base, if nobody has built that.
    pub changed_packages: Vec<String>,
}
