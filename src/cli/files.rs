//! The documents that `verify-run` and `evaluate` read, and the reports that they write on request.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags};
use serde_json::Value;

use super::submit::{self, EvidenceWriter};
use crate::{
    evidence,
    model::{
        Error,
        claim::{MAX_DOCUMENT_BYTES, RunRecord, parse_json},
    },
    render::agentharness::{Input, LocalFiles},
    text::{sha256_hex, to_json},
};

/// The run file, and the workspace: the one that was asked for, or else the one that the file names.
pub fn read_run(
    path: &Path,
    workspace: Option<&Path>,
    local: &mut LocalFiles,
    evidence_writer: &mut EvidenceWriter,
) -> Result<(Value, PathBuf), Error> {
    let run = read(path, evidence::RUN, &mut local.run, evidence_writer)?;
    let named = submit::resolved(path).with_file_name(".").join(RunRecord::parse(&run)?.workspace);
    Ok((run, local.workspace.insert(submit::workspace_at(workspace.unwrap_or(&named))?).clone()))
}

pub fn write_requested(local: &LocalFiles, report: &Value, trace: &str) -> Result<(), Error> {
    if let Some(path) = &local.report_written {
        write(path, OFlags::TRUNC, to_json(report))?;
    }
    local.trace_path.iter().try_for_each(|path| write(path, OFlags::APPEND, trace))
}

pub fn read(
    path: &Path,
    saved_as: &str,
    input: &mut Option<Input>,
    evidence_writer: &mut EvidenceWriter,
) -> Result<Value, Error> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::bad_input(format!("Cannot read {name}: {error}. Check the path.")))?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        return Err(Error::too_large(format!("{name} is over {} MiB. Split it.", MAX_DOCUMENT_BYTES >> 20)));
    }
    *input = Some(Input { path: Some(submit::resolved(path)), sha256: sha256_hex(&bytes) });
    let document = parse_json(&name, &bytes)?;
    evidence_writer.keep(|evidence| evidence.save(saved_as, &bytes));
    Ok(document)
}

/// So that no output is written over an input, or over another output.
pub fn require_distinct(paths: impl Iterator<Item = PathBuf>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let twice = paths.map(|path| submit::resolved(&path)).find(|path| !seen.insert(path.clone()));
    twice.map_or(Ok(()), |path| {
        Err(Error::bad_input(format!("{} is named for two things. Give each a file of its own.", path.display())))
    })
}

/// The claimant may own the folder, so a symlink that it left under this name is not followed.
pub fn write(path: &Path, how: OFlags, content: impl AsRef<[u8]>) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let flags = how | OFlags::WRONLY | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        File::from(rustix::fs::open(path, flags, Mode::from_raw_mode(0o666))?).write_all(content.as_ref())
    };
    write().map_err(|error| {
        Error::bad_input(format!("Cannot write {}: {error}. Name a plain file that you can write.", path.display()))
    })
}
