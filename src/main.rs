//! reprove reruns a claim about a workspace in a measured sandbox, and gives a verdict with evidence.
//!
//! `docs/architecture.md` describes how these modules fit together.

#![cfg_attr(feature = "fuzz", no_main, allow(dead_code, unused_imports))]

mod audit;
mod bundle;
mod claim;
mod cli;
mod client;
mod config;
mod contract;
mod cycle;
mod daemon;
mod environment;
#[cfg(feature = "fuzz")]
mod fuzz;
mod images;
mod input;
mod judge;
mod policy;
mod report;
mod runners;
mod sandbox;
mod secrets;
mod snapshot;
mod state;
mod store;
mod study;
mod syntax;
#[cfg(test)]
mod testing;
mod text;
mod trace;

fn main() -> std::process::ExitCode {
    cli::main()
}
