//! What the client must know of a stock image in order to download for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the client must know of the stock image in order to download for it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Platform {
    /// Such as `x86_64`.
    pub machine: String,
    pub debian_architecture: String,
    pub debian_suite: String,
    /// Such as `2.36`.
    pub glibc: String,
    /// Such as `3.11.2`, or empty.
    pub python: String,
    pub dpkg_status: String,
}

impl Platform {
    pub const COMMAND: &str = ". /etc/os-release; uname -m; dpkg --print-architecture; echo \"$VERSION_CODENAME\"; \
        getconf GNU_LIBC_VERSION; echo \"$(python3 -V 2> /dev/null)\"; \
        grep -E '^((Package|Status|Version|Architecture|Multi-Arch|Provides): |$)' /var/lib/dpkg/status";

    pub fn parse(output: &str) -> Self {
        let mut lines = output.splitn(6, '\n');
        let [machine, debian_architecture, debian_suite, glibc, python] =
            [(); 5].map(|()| lines.next().and_then(|line| line.rsplit(' ').next()).unwrap_or_default().into());
        Self {
            machine,
            debian_architecture,
            debian_suite,
            glibc,
            python,
            dpkg_status: lines.next().unwrap_or_default().into(),
        }
    }
}
