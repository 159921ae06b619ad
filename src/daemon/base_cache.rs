//! Finished runs of a base, so that each later claim against it runs the tests once.
//!
//! A candidate's run is kept too. It is read only if exactly those files are later named as a base, and so trusted.

use std::{fs, time::SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    model::run::{Executed, ExitInfo, Isolation, Outcome, StatedCause, TestResults},
    runners::AdapterOptions,
    sandbox::{Task, docker::PAYLOAD_DIGEST},
    secrets,
    state::StateDir,
    text::sha256_hex,
};

pub const FOLDER: &str = "base-runs";
const VERSION: u32 = 1;
/// For each caller.
const MAX_ENTRIES: usize = 100;
const MAX_BYTES: u64 = 256 << 20;

/// Only a run that exited by itself is kept, so these are all of its facts.
#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    isolation: Isolation,
    started_at: Timestamp,
    duration_ms: u64,
    exit_code: u8,
    tests: TestResults,
}

/// The place of one base run in its caller's cache.
pub struct CachedRun<'a> {
    state: &'a StateDir,
    caller: u32,
    name: String,
}

impl<'a> CachedRun<'a> {
    /// The name covers the caller and everything that could change the run.
    pub fn for_task(state: &'a StateDir, caller: u32, task: &Task, is_pod: bool) -> Self {
        let Task { image, runtime, limits, environment, tree, blobs: _, command, directory, orders } = task;
        // The tag's distance grows with each commit, and must not keep a merged candidate's run from serving.
        let orders = AdapterOptions { tag: None, ..(*orders).clone() };
        let key = (
            &image.id,
            runtime,
            &*PAYLOAD_DIGEST,
            limits,
            environment,
            tree.digest(),
            command,
            directory,
            orders,
            is_pod,
        );
        Self { state, caller, name: format!("{FOLDER}/{caller}/{}.json", sha256_hex(format!("{key:?}"))) }
    }

    /// An entry that cannot be read is a miss, and the base is run again.
    pub fn read(&self) -> Option<(Executed, TestResults)> {
        let entry: Entry = serde_json::from_str(&fs::read_to_string(self.state.path().join(&self.name)).ok()?).ok()?;
        let Entry { version: VERSION, isolation, started_at, duration_ms, exit_code, tests } = entry else {
            return None;
        };
        // The entries that were used longest ago go first.
        let _ =
            fs::File::open(self.state.path().join(&self.name)).and_then(|file| file.set_modified(SystemTime::now()));
        let ending = ExitInfo { exit_code: Some(exit_code), duration_ms, ..ExitInfo::default() };
        let outcome = Outcome::Ended { started_at, ending, stdout: Vec::new(), stderr: Vec::new() };
        Some((Executed::new(isolation, outcome)?, tests))
    }

    pub fn write(&self, executed: &Executed, tests: &TestResults) {
        let Outcome::Ended { started_at, ending, .. } = &executed.outcome else { return };
        let ExitInfo { exit_code: Some(exit_code), duration_ms, .. } = *ending else { return };
        if !ending.is_plain()
            || tests.is_truncated
            || tests.results.values().any(|result| matches!(result.cause.as_deref(), Some(StatedCause::Service { .. })))
        {
            return;
        }
        let isolation = executed.isolation().clone();
        let entry = Entry {
            version: VERSION,
            isolation,
            started_at: *started_at,
            duration_ms,
            exit_code,
            tests: TestResults { planted: Default::default(), ..tests.clone() },
        };
        // Masking a test's name would make it another test, so such a run is not kept.
        let json = serde_json::to_vec(&entry).unwrap_or_default();
        if tests.results.keys().any(|id| secrets::mask(id.as_bytes()) != id.as_bytes()) {
            return;
        }
        if let Err(error) = self.state.write(&self.name, &json) {
            tracing::warn!(%error, "the base's run was not cached");
        }
        self.drop_the_oldest();
    }

    fn drop_the_oldest(&self) {
        let about = |entry: fs::DirEntry| {
            let about = entry.metadata().ok()?;
            Some((about.modified().ok()?, about.len(), entry.path()))
        };
        let folder = self.state.path().join(format!("{FOLDER}/{}", self.caller));
        let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(about).collect();
        entries.sort();
        let mut bytes = 0;
        for (newer, (_, length, path)) in entries.iter().rev().enumerate() {
            bytes += length;
            if newer >= MAX_ENTRIES || bytes > MAX_BYTES {
                let _ = fs::remove_file(path);
            }
        }
    }
}
