//! `reprove generate`: what a package ships besides the binary.

use std::{fs, path::PathBuf};

use clap::{CommandFactory, Subcommand};
use serde_json::json;

use super::{Answer, Cli};
use crate::{
    claim::{Finding, Reason, Status},
    daemon,
    report::to_json,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
    /// Print the OpenAPI description of the daemon's routes
    Openapi,
}

pub fn run(command: Command) -> Result<Answer, Finding> {
    match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "reprove", &mut script);
            let script = String::from_utf8_lossy(&script).into_owned();
            Ok(Answer::done(json!({"script": script}), script))
        }
        Command::Man { folder } => {
            fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder)).map_err(
                |error| {
                    Reason::BadInput
                        .because(format!("Cannot write in {}: {error}. Name another folder.", folder.display()))
                },
            )?;
            Ok(Answer::done(json!({}), String::new()))
        }
        Command::Openapi => {
            let json = daemon::openapi();
            Ok(Answer { status: Status::Supported, text: to_json(&json), json })
        }
    }
}
