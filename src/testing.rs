//! Helpers for unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Property tests see the same inputs on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
