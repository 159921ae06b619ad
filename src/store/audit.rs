//! Who asked for what: one JSON object a line, only ever appended.

use std::{fs::File, io::Write, os::unix::fs::FileExt};

use serde_json::{Value, json};

use super::Store;
use crate::{
    model::{Error, report::Mode},
    secrets::mask_json,
    state::unwritable,
};

const FILE: &str = "audit.jsonl";
const VERSION: u32 = 1;

impl Store {
    /// The file is opened for each line, so it can be rotated by renaming.
    pub fn audit(&self, uid: u32, event: &str, detail: Value) -> Result<(), Error> {
        let (path, time) = (self.folder.join(FILE), jiff::Timestamp::now());
        let entry =
            json!({"version": VERSION, "time": time, "mode": self.mode, "uid": uid, "event": event, "detail": detail});
        let mut file = self.open_audit_log()?;
        let mut append = || {
            // A line that a full disk cut short must not swallow this one.
            let mut last = [b'\n'];
            file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
            let opening = if last == *b"\n" { "" } else { "\n" };
            file.write_all(format!("{opening}{}\n", mask_json(&entry)).as_bytes())?;
            if self.mode == Mode::Daemon { file.sync_data() } else { Ok(()) }
        };
        append().map_err(unwritable(&path))
    }

    pub(super) fn open_audit_log(&self) -> Result<File, Error> {
        let path = self.folder.join(FILE);
        File::options().read(true).append(true).create(true).open(&path).map_err(unwritable(&path))
    }
}
