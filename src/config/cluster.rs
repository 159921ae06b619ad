//! The `[kubernetes]` table of the configuration.

use std::{
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
};

use serde::Deserialize;

/// How to reach a cluster, and where its sandboxes go.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSettings {
    /// Without one, the cluster is found as `kubectl` would find it.
    pub kubeconfig: Option<PathBuf>,
    pub namespace: String,
    /// Empty for the cluster's default runtime.
    pub runtime_class: String,
    /// Where images are published, and pulled from.
    pub repository: String,
    /// A file with `USER:PASSWORD`, for publishing.
    pub registry_login: Option<PathBuf>,
    /// The share of a core that the scheduler sets aside for a Pod.
    pub cpu_request_millis: NonZeroU32,
    pub start_seconds: NonZeroU16,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            namespace: "reprove".into(),
            runtime_class: "reprove-no-network".into(),
            repository: String::new(),
            registry_login: None,
            cpu_request_millis: NonZeroU32::MIN.saturating_add(499),
            start_seconds: NonZeroU16::MIN.saturating_add(299),
        }
    }
}

impl ClusterSettings {
    /// Both names become part of a URL.
    pub fn problem(&self) -> Option<&'static str> {
        let is_made_of = |name: &str, marks: &str| {
            name.starts_with(char::is_alphanumeric)
                && name.chars().all(|each| each.is_ascii_lowercase() || each.is_ascii_digit() || marks.contains(each))
        };
        let is_repository = |(registry, path): (&str, &str)| {
            is_made_of(registry, ".-:") && path.split('/').all(|part| is_made_of(part, "._-"))
        };
        if !self.repository.split_once('/').is_some_and(is_repository) {
            Some(
                "`kubernetes.repository` must be a registry and a path, in lower case and with no tag, such as registry.example/team/reprove",
            )
        } else if !is_made_of(&self.namespace, "-") {
            Some("`kubernetes.namespace` may have only lower-case letters, digits and `-`")
        } else {
            None
        }
    }
}
