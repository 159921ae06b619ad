//! Drives the built binary against the real engine. Without an engine these tests fail.
//!
//! The ignored ones need root or another program. `.ci/run` provides those and runs them.

mod api;
mod applications;
mod approvals;
mod audit;
mod ava_and_tap;
mod bad_input;
mod bases;
mod batch;
mod bundles;
mod callers;
mod cluster;
mod contract;
mod corpus;
mod cycle;
mod daemon;
mod durability;
mod environments;
mod fail_closed;
mod fixes;
mod frameworks;
mod held_out;
mod hook;
mod images;
mod incremental;
mod judging;
mod limits;
mod mocha;
mod old_failures;
mod operations;
mod outputs;
mod plans;
mod pool;
mod quotas;
mod repositories;
mod runner_versions;
mod runners;
mod sandbox;
mod scripts;
mod secrets;
mod snapshot;
mod support;
mod terminal;
mod traces;
mod verdicts;
