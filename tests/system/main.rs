//! Drives the built binary against the real engine. Without an engine these tests fail.
//!
//! The ignored ones need root or another program. `.ci/run` provides those and runs them.

mod api;
mod bad_input;
mod corpus;
mod daemon;
mod environments;
mod fail_closed;
mod frameworks;
mod held_out;
mod images;
mod judging;
mod limits;
mod outputs;
mod repositories;
mod runners;
mod sandbox;
mod snapshot;
mod support;
mod terminal;
mod verdicts;
