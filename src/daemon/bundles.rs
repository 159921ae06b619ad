//! Makes a stored result into a bundle, and signs what this daemon verified itself.

use std::{io::ErrorKind, os::unix::fs::PermissionsExt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::{Service, scheduler::Demand};
use crate::{
    bundle::{Bundle, SigningKey},
    model::{Error, policy::Caller, report::Mode},
    state::unwritable,
    store::State,
};

const OWN_KEY: &str = "signing-key.pem";

/// The public half of the daemon's signing key.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Signer {
    pub key_id: String,
    /// In PEM.
    pub public_key: String,
}

impl Service {
    pub(super) async fn bundle(&self, caller: &Caller, id: &str) -> Result<Vec<u8>, Error> {
        let row = self.store.row(caller, id).await?;
        if row.state != State::Finished {
            return Err(Error::new(row.reason_code, row.reason));
        }
        let _turn = self.uploads.readers.ask(Demand { uid: caller.uid, memory_mib: 0, most: 1 }).await;
        block_in_place(|| {
            let mut bundle = match self.store.recorded(&row)? {
                Some((report, record, logs)) => Bundle::assemble(report, record, logs)?,
                None => Bundle::of_refusal(row.stand_in_report())?,
            };
            // An embedded command may share the store, and its verdicts are not the daemon's word.
            let key = ((self.mode, row.mode) == (Mode::Daemon, Mode::Daemon)).then(|| self.signing_key());
            bundle.seal(key.transpose()?.as_ref())
        })
    }

    pub(super) fn signer(&self) -> Result<Signer, Error> {
        if self.mode == Mode::Embedded {
            let reason = "Only a daemon has a key of its own. Give --socket, or make one with `reprove key new`.";
            return Err(Error::bad_input(reason));
        }
        let key = self.signing_key()?.public();
        Ok(Signer { key_id: key.id(), public_key: key.pem() })
    }

    /// Read at each use, so that it is replaced by replacing its file.
    pub(super) fn signing_key(&self) -> Result<SigningKey, Error> {
        let (configured, own) = (self.settings.current().config.signing_key.clone(), self.state.path().join(OWN_KEY));
        if configured.is_none() && !own.exists() {
            match SigningKey::create(&own) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map_err(unwritable(&own)),
            }
        }
        let path = configured.unwrap_or(own);
        if path.metadata().is_ok_and(|about| about.permissions().mode() & 0o077 != 0) {
            return Err(Error::bad_configuration(format!(
                "Others can use the daemon's signing key, {}. Replace it with one that has mode 600.",
                path.display()
            )));
        }
        SigningKey::read(&path)
    }
}
