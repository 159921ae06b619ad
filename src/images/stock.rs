//! The image definitions that the binary carries.

use crate::{
    claim::{Finding, Reason},
    text::sha256_hex,
};

pub const BOOTSTRAP_SCRIPT: &str = include_str!("../../sandbox-images/bootstrap-base.sh");

const STOCK: [Stock; 4] = [
    Stock { name: "python", dockerfile: include_str!("../../Dockerfile.sandbox") },
    Stock { name: "node", dockerfile: include_str!("../../sandbox-images/node.Dockerfile") },
    Stock { name: "go", dockerfile: include_str!("../../sandbox-images/go.Dockerfile") },
    Stock { name: "rust", dockerfile: include_str!("../../sandbox-images/rust.Dockerfile") },
];

#[derive(Clone, Copy)]
pub struct Stock {
    pub name: &'static str,
    pub dockerfile: &'static str,
}

impl Stock {
    pub fn named(name: &str) -> Result<Self, Finding> {
        STOCK.into_iter().find(|stock| stock.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            Reason::BadInput.because(format!(
                "There is no stock image {name:?}. Build one of: {}. For an image of your own, use `reprove image pin`.",
                STOCK.map(|stock| stock.name).join(", ")
            ))
        })
    }

    /// The registry image that the definition starts from, unless told otherwise.
    pub fn default_base(&self) -> &'static str {
        self.dockerfile.lines().find_map(|line| line.strip_prefix("ARG BASE=")).unwrap_or_default()
    }

    /// The Debian release of that image.
    pub fn suite(&self) -> &'static str {
        self.default_base().trim_start_matches("debian:").trim_end_matches("-slim")
    }

    pub fn definition_digest(&self) -> String {
        sha256_hex([self.dockerfile, BOOTSTRAP_SCRIPT].concat())
    }
}
