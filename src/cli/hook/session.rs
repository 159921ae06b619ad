//! What the hook remembers of one agent's session, from one event to the next.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    daemon::DAY,
    model::{Error, claim::parse_json},
    state::{StateDir, remove_older},
    text::sha256_hex,
};

const FOLDER: &str = "agent-starts";
const MAX_BLOCKS_WITH_NO_EDIT: u32 = 3;
/// After eight, Claude Code ends the turn whatever the answer, and tells nobody that the work is not verified.
const MAX_BLOCKS_IN_A_ROW: u32 = 7;

/// Where, and at which commit, an agent started.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub version: u32,
    pub workspace: PathBuf,
    pub base: String,
    /// Of the files as they were, committed or not.
    pub fingerprint: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Stops {
    /// The linked working trees in which it has tried to stop.
    worktrees: Vec<PathBuf>,
    /// A digest of its files at the last block.
    files: String,
    blocks_with_no_edit: u32,
    blocks_in_a_row: u32,
    #[serde(default)]
    knows_of_old_failures: bool,
}

/// The stored record of one agent's session.
pub struct Session {
    state: StateDir,
    id: Option<String>,
    pub start: Option<Start>,
    stops: Stops,
}

impl Session {
    pub fn open(id: Option<&str>) -> Result<Self, Error> {
        let mut session =
            Self { state: StateDir::open()?, id: id.map(Into::into), start: None, stops: Stops::default() };
        session.start = session.read("json")?;
        session.stops = session.read("stops.json")?.unwrap_or_default();
        Ok(session)
    }

    pub fn begin(&self, start: Start) -> Result<(), Error> {
        if self.id.is_none() {
            return Err(Error::bad_input("The hook's input has no `session_id` to pin a base for."));
        }
        remove_older(&self.state.path().join(FOLDER), 90 * DAY);
        self.write("json", &start)
    }

    /// Notes the linked working tree that the agent is in, and returns the others that it has been in.
    pub fn visit(&mut self, worktree: Option<&Path>) -> Vec<PathBuf> {
        self.stops.worktrees.retain(|earlier| Some(earlier.as_path()) != worktree);
        let others = self.stops.worktrees.clone();
        self.stops.worktrees.extend(worktree.map(Into::into));
        others
    }

    /// Counts one more block of an agent with these files, unless it has had enough.
    pub fn may_block(&mut self, files: String, has_blocked: bool) -> bool {
        let stops = &mut self.stops;
        if stops.files != files {
            (stops.files, stops.blocks_with_no_edit) = (files, 0);
        }
        if !has_blocked {
            stops.blocks_in_a_row = 0;
        }
        if stops.blocks_with_no_edit >= MAX_BLOCKS_WITH_NO_EDIT || stops.blocks_in_a_row >= MAX_BLOCKS_IN_A_ROW {
            return false;
        }
        stops.blocks_with_no_edit += 1;
        stops.blocks_in_a_row += 1;
        true
    }

    /// True only the first time.
    pub fn may_tell_of_old_failures(&mut self) -> bool {
        !std::mem::replace(&mut self.stops.knows_of_old_failures, true)
    }

    pub fn save(&self) -> Result<(), Error> {
        self.write("stops.json", &self.stops)
    }

    fn file_name(&self, ending: &str) -> String {
        format!("{FOLDER}/{}.{ending}", sha256_hex(self.id.as_deref().unwrap_or_default()))
    }

    fn read<T: DeserializeOwned>(&self, ending: &str) -> Result<Option<T>, Error> {
        let saved = fs::read(self.state.path().join(self.file_name(ending))).ok();
        saved.map(|bytes| parse_json("the record of the agent's session", &bytes)).transpose()
    }

    fn write(&self, ending: &str, value: &impl Serialize) -> Result<(), Error> {
        self.state.write(&self.file_name(ending), &serde_json::to_vec(value).unwrap_or_default()).map(drop)
    }
}
