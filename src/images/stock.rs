//! The image definitions that the binary carries.

use crate::{ecosystems, model::Error, text::sha256_hex};

pub const BOOTSTRAP_SCRIPT: &str = include_str!("../../sandbox-images/bootstrap-base.sh");

/// The image that an ecosystem's toolchain comes in.
#[derive(Clone, Copy)]
pub struct Stock {
    pub name: &'static str,
    pub dockerfile: &'static str,
}

impl Stock {
    pub fn named(name: &str) -> Result<Self, Error> {
        let unknown = || {
            Error::bad_input(format!(
                "There is no stock image {name:?}. Build one of: {}. For an image of your own, use `reprove image pin`.",
                ecosystems::names()
            ))
        };
        let ecosystem = ecosystems::named(&name.trim().to_lowercase()).ok_or_else(unknown)?;
        Ok(Self { name: ecosystem.name(), dockerfile: ecosystem.dockerfile() })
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
