//! Node's runners.

mod jest;
mod node_test;
mod vitest;

use crate::ecosystems::Runner;

pub static ALL: &[&Runner] = &[&node_test::RUNNER, &jest::RUNNER, &vitest::RUNNER];
