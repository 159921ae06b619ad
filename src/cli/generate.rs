//! `reprove generate`: what a package ships besides the binary.

use std::{fs, path::PathBuf};

use clap::{CommandFactory, Subcommand, ValueEnum};
use schemars::{
    Schema, schema_for,
    transform::{RecursiveTransform, Transform},
};
use serde_json::json;

use super::{Answer, Cli};
use crate::{
    daemon,
    model::{Error, Status, contract::Contract, policy::Rules, report::Report},
    text::to_json,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
    /// Print the OpenAPI description of the daemon's routes
    Openapi,
    /// Print a JSON Schema
    Schema { of: Described },
}

/// The files that have a published schema.
#[derive(Clone, Copy, ValueEnum)]
pub enum Described {
    Contract,
    Policy,
    Report,
}

pub fn run(command: Command) -> Result<Answer, Error> {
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
                    Error::bad_input(format!("Cannot write in {}: {error}. Name another folder.", folder.display()))
                },
            )?;
            Ok(Answer::done(json!({}), String::new()))
        }
        Command::Schema { of } => {
            let json = match of {
                Described::Contract => schema_for!(Contract),
                Described::Report => schema_for!(Report),
                // A policy takes each key that it leaves out from the default one.
                Described::Policy => {
                    let mut schema = schema_for!(Rules);
                    RecursiveTransform(|schema: &mut Schema| drop(schema.remove("required"))).transform(&mut schema);
                    schema
                }
            };
            Ok(Answer { status: Status::Supported, text: to_json(&json), json: json.into() })
        }
        Command::Openapi => {
            let json = daemon::openapi();
            Ok(Answer { status: Status::Supported, text: to_json(&json), json })
        }
    }
}
