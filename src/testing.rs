//! Helpers for unit tests.

use proptest::test_runner::{Config, RngSeed};

use crate::{
    model::tree::{Entry, RelPath, Tree},
    snapshot::RequestBlobs,
};

/// Property tests see the same inputs on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn tree_of(files: &[(&str, &str)]) -> (Tree, RequestBlobs) {
    let (mut tree, blobs) = (Tree::default(), RequestBlobs::within(&std::env::temp_dir()));
    for (path, text) in files {
        tree.insert(
            RelPath::typed(path).unwrap(),
            Entry::File { blob: blobs.add(text.as_bytes()).unwrap(), executable: false },
        );
    }
    (tree, blobs)
}
