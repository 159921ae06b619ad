//! Runs one of reprove's own commands in another process. A crash or a time-out there is then an answer here.

use std::{ffi::OsString, path::PathBuf, process::Stdio};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::process::Command;

use crate::model::{Error, Status, report::Report};

/// How to start another process of this program.
#[derive(Clone)]
pub struct Child {
    pub socket: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub shows_progress: bool,
}

/// A command line. Each value is joined to its flag, so that none can pass for a flag.
#[derive(Clone)]
pub struct Line(Vec<OsString>);

impl Line {
    pub fn new(words: &[&str]) -> Self {
        Self(words.iter().map(Into::into).collect())
    }

    /// Once for each value.
    pub fn with(mut self, flag: &str, values: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.0.extend(
            values
                .into_iter()
                .map(|value| [format!("--{flag}=").into(), value.into()].into_iter().collect::<OsString>()),
        );
        self
    }

    pub fn flag(mut self, flag: &str, is_set: bool) -> Self {
        if is_set {
            self.0.push(format!("--{flag}").into());
        }
        self
    }
}

impl Child {
    /// For `check` and `show`. Dropping this ends the process.
    pub async fn report(&self, line: Line) -> Report {
        let report = self.answer(line).await.and_then(|answer| read(answer.get("verification").unwrap_or(&answer)));
        report.unwrap_or_else(Report::from)
    }

    /// For a command that either succeeds or says why not.
    pub async fn run(&self, line: Line) -> Result<(), Error> {
        let answer = self.answer(line).await?;
        if answer["ok"] == true { Ok(()) } else { Err(read(&answer)?) }
    }

    async fn answer(&self, line: Line) -> Result<Value, Error> {
        let line = line.with("socket", &self.socket).with("config", &self.config).flag("json", true);
        let mut command = Command::new("/proc/self/exe");
        command.arg0("reprove").args(line.0).stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let child = command.stderr(if self.shows_progress { Stdio::inherit() } else { Stdio::null() }).spawn();
        let output = child.map_err(broke)?.wait_with_output().await.map_err(broke)?;
        let answer: Value = serde_json::from_slice(&output.stdout).map_err(|_| broke(output.status))?;
        let verdict: Status = read(&answer["verdict"])?;
        if output.status.code() == Some(verdict.exit_code().into()) { Ok(answer) } else { Err(broke(output.status)) }
    }
}

fn read<T: DeserializeOwned>(answer: &Value) -> Result<T, Error> {
    Deserialize::deserialize(answer).map_err(broke)
}

fn broke(cause: impl std::fmt::Display) -> Error {
    Error::instrument_fault(format!("reprove gave no answer ({cause}). Run `reprove doctor`."))
}
