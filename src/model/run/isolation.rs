//! What was measured of a sandbox.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Every check of one sandbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Isolation {
    pub engine: String,
    pub network_mode: String,
    pub checks: Vec<Check>,
    /// Set on Kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<Box<Placement>>,
}

/// One property of a sandbox: what was required, and what was seen.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub property: String,
    pub held: bool,
    pub required: String,
    pub seen: String,
    pub remedy: String,
}

/// Where a Pod ran.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    pub name: String,
    pub node: String,
    pub weaker_than_docker: Vec<String>,
}

impl Isolation {
    /// Whether something was measured, and all of it held.
    pub fn held(&self) -> bool {
        !self.checks.is_empty() && self.checks.iter().all(|check| check.held)
    }

    #[cfg(test)]
    pub fn assumed() -> Self {
        let [property, required, seen, remedy] = [""; 4].map(String::from);
        Self { checks: vec![Check { property, held: true, required, seen, remedy }], ..Self::default() }
    }
}
