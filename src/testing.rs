//! Helpers for unit tests.

use proptest::test_runner::{Config, RngSeed};

use crate::snapshot::{Entry, RelPath, Spool, Tree};

/// Property tests see the same inputs on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn tree_of(files: &[(&str, &str)]) -> (Tree, Spool) {
    let (mut tree, spool) = (Tree::default(), Spool::within(&std::env::temp_dir()));
    for (path, text) in files {
        tree.insert(
            RelPath::typed(path).unwrap(),
            Entry::File { blob: spool.add(text.as_bytes()).unwrap(), executable: false },
        );
    }
    (tree, spool)
}
