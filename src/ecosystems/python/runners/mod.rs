//! Python's runners.

mod pytest;
mod unittest;

use crate::ecosystems::Runner;

pub static ALL: &[&Runner] = &[&pytest::RUNNER, &unittest::RUNNER];
