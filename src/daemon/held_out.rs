//! Suites that the operator has registered, which callers can try and cannot read.

use std::{fs, io};

use super::verification::Verifier;
use crate::{
    config::HeldOutSuite,
    model::{
        Error,
        claim::{Suite, parse_json},
        policy::Caller,
        tree::Tree,
    },
    snapshot::{RequestBlobs, read_held_out},
    state::{create_private_dir, unwritable},
};

/// A registered suite, read from the operator's files.
pub struct Registered {
    pub tests: Option<Tree>,
    pub suite: Option<Suite>,
}

impl Verifier {
    fn registration(&self, name: &str) -> Result<HeldOutSuite, Error> {
        self.settings.current().config.held_out.get(name).cloned().ok_or_else(|| {
            Error::not_permitted(format!("No held-out suite is registered as {name:?}. Ask the operator for its name."))
        })
    }

    /// The cause of a fault could quote the suite, so it goes to the log alone.
    pub(super) fn held_out(&self, name: &str, blobs: &RequestBlobs) -> Result<Registered, Error> {
        let registration = self.registration(name)?;
        let read_suite = |path| {
            let bytes = fs::read(path).map_err(|error| Error::bad_input(error.to_string()))?;
            let suite = Suite::parse(&parse_json("the suite", &bytes)?)?;
            let errors = suite.gating_errors(None).into_iter().map(Error::bad_input);
            let error =
                errors.chain(suite.cases.iter().filter_map(|case| case.assertion.as_ref().err().cloned())).next();
            error.map_or(Ok(suite), Err)
        };
        let read = || {
            let tests = registration.tests.as_ref().map(|folder| read_held_out(folder, blobs)).transpose()?;
            Ok(Registered { tests, suite: registration.suite.as_ref().map(read_suite).transpose()? })
        };
        read().map_err(|error: Error| {
            tracing::error!(name, %error, "cannot read a held-out suite");
            Error::bad_configuration(format!("The held-out suite {name:?} cannot be read. The daemon's log says why."))
        })
    }

    /// Each attempt is a file, made before the run and only if absent, so neither a crash nor a race gives one more.
    pub(super) fn spend_attempt(&self, name: &str, caller: &Caller) -> Result<(), Error> {
        let allowed = self.registration(name)?.attempts.get();
        let folder = self.state.path().join(format!("held-out-attempts/{name}/{}", caller.uid));
        create_private_dir(&folder).map_err(unwritable(&folder))?;
        for number in 1..=allowed {
            match fs::File::create_new(folder.join(number.to_string())) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => return made.and_then(|_| fs::File::open(&folder)?.sync_all()).map_err(unwritable(&folder)),
            }
        }
        Err(Error::not_permitted(format!(
            "All {allowed} attempts at the held-out suite {name:?} are used. Ask the operator for more."
        )))
    }
}
