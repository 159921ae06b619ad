//! Reads the contract that a tree has.

use super::RequestBlobs;
use crate::model::{
    Error,
    contract::{Contract, FILE, MAX_BYTES, unusable},
    tree::{Entry, Tree},
};

impl Contract {
    /// `side` names the tree in an error.
    pub fn in_tree(tree: &Tree, blobs: &RequestBlobs, side: &str) -> Result<Option<Self>, Error> {
        let read = |entry: &Entry| match entry {
            Entry::File { blob, .. } => {
                Self::parse(&blobs.read_part(blob, 0, MAX_BYTES as usize + 1).map_err(|error| error.to_string())?)
            }
            Entry::Symlink(_) => Err("it is a symlink, whose target no approval would cover; make it a file".into()),
        };
        tree.get(FILE.as_bytes()).map(read).transpose().map_err(|problem| unusable(side, &problem))
    }
}
