//! What the daemon asks of this run. `src/runners/orders.rs` says what each order means.

use std::{fs, path::PathBuf};

use crate::protocol::{CONTROL, WORKSPACE};

fn read(name: &str) -> Option<String> {
    fs::read_to_string(format!("{CONTROL}/{name}")).ok()
}

pub fn plant() -> Option<String> {
    read("plant")
}

pub fn survey() -> bool {
    read("survey").is_some()
}

/// The held-out files that have one of these endings, if the run is to select held-out files only.
pub fn only(endings: &[&str]) -> Option<Vec<PathBuf>> {
    let listed = read("only")?;
    let wanted = listed.lines().filter(|path| endings.iter().any(|ending| path.ends_with(ending)));
    Some(wanted.map(|path| PathBuf::from(WORKSPACE).join(path)).collect())
}
