//! `reprove trace check`

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

use clap::Subcommand;
use serde::Serialize;
use serde_json::json;

use super::Answer;
use crate::{
    model::{Error, Verdict, report::Head},
    render::terminal,
    text::{abbreviated_list, counted},
    trace::{self, Checked, Checker, Invariants, MAX_INVARIANTS_BYTES},
};

#[derive(Subcommand)]
pub enum Command {
    /// Apply invariants to a trace in JSON Lines, such as an agent's tool log
    Check {
        /// The trace, or - for standard input
        trace: PathBuf,
        /// The invariants, in YAML
        #[arg(long, value_name = "FILE")]
        invariants: PathBuf,
    },
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    head: &'a Head,
    events: usize,
    #[serde(flatten)]
    checked: &'a Checked,
}

pub fn run(Command::Check { trace, invariants }: Command) -> Result<Answer, Error> {
    let invariants = read_invariants(&invariants)?;
    let (mut checker, mut events) = (Checker::new(&invariants), 0);
    let input: Box<dyn Read> = match trace.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(&trace).map_err(unusable(&trace))?),
    };
    let see = |event| {
        checker.see(&event);
        events += 1;
    };
    trace::read_lines(BufReader::new(input), see).map_err(unusable(&trace))?;
    let checked = checker.finish().map_err(unusable(&trace))?;
    let head = Head::from(match checked.failed {
        0 => Verdict::invariants_held(format!(
            "Every invariant holds over {}. That is only as true as the trace.",
            counted(events, "event")
        )),
        _ => Verdict::invariant_broken(format!(
            "The trace breaks {}.",
            abbreviated_list(checked.broken().map(|own| &own.id))
        )),
    });
    let json = json!(Document { head: &head, events, checked: &checked });
    Ok(Answer { status: head.verdict, json, text: terminal::invariants(&head, &checked) })
}

pub fn read_invariants(path: &Path) -> Result<Invariants, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_INVARIANTS_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(unusable(path)).and_then(|_| Invariants::from_yaml(&bytes).map_err(unusable(path)))
}

fn unusable<P: std::fmt::Display>(path: &Path) -> impl Fn(P) -> Error {
    move |problem| Error::bad_input(format!("Cannot use {}: {problem}.", path.display()))
}
