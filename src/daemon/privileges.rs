//! The daemon needs the engine's socket and its own files, and no capability for either.

use caps::{CapSet, Capability};

use crate::model::Error;

/// Capabilities belong to threads, so this must run before any other thread starts.
pub fn drop_all() -> Result<(), Error> {
    let drop = || -> Result<(), Box<dyn std::error::Error>> {
        if caps::has_cap(None, CapSet::Effective, Capability::CAP_SETPCAP)? {
            caps::clear(None, CapSet::Bounding)?;
        }
        for set in [CapSet::Ambient, CapSet::Inheritable, CapSet::Effective, CapSet::Permitted] {
            caps::clear(None, set)?;
        }
        Ok(rustix::thread::set_no_new_privs(true)?)
    };
    drop().map_err(|error| {
        Error::instrument_fault(format!("Cannot drop capabilities: {error}. Start the daemon without any."))
    })
}
