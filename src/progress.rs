//! Progress on standard error: a spinner on a terminal, and a line for each stage elsewhere.

use std::{
    io::{IsTerminal, Write, stderr},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::text::printable;

/// Shows the stage that a command has reached.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new() -> Self {
        Self(stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {prefix}  {wide_msg:.dim}")
                .expect("a fixed template");
            let spinner = ProgressBar::new_spinner().with_style(style);
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        }))
    }

    pub fn stage(&self, stage: &str) {
        match &self.0 {
            Some(spinner) => {
                spinner.set_prefix(printable(stage));
                spinner.set_message("");
            }
            None => self.note(stage),
        }
    }

    /// Changes too often for a log, so only a terminal shows it.
    pub fn detail(&self, detail: &str) {
        if let Some(spinner) = &self.0 {
            spinner.set_message(printable(detail));
        }
    }

    /// Stays on the screen.
    pub fn note(&self, note: &str) {
        let write = || drop(writeln!(stderr(), "reprove: {}", printable(note)));
        self.0.as_ref().map_or_else(write, |spinner| spinner.suspend(write));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(spinner) = &self.0 {
            spinner.finish_and_clear();
        }
    }
}
