//! Which breaks of the changed lines to try, within a budget.

use std::{
    collections::{BTreeMap, HashSet},
    io,
};

use bstr::ByteSlice;

use crate::{
    model::{
        analysis::{Mutant, Mutation},
        tree::{Entry, RelPath, Tree},
    },
    snapshot::RequestBlobs,
    syntax::Source,
    text::first_characters,
};

impl Mutant {
    pub fn applied_to(&self, whole: &Tree, blobs: &RequestBlobs) -> io::Result<Tree> {
        let Some(Entry::File { blob, executable }) = whole.get(self.path.as_bytes()) else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let mut content = blobs.read(blob)?;
        content.splice(self.mutation.range.clone(), self.mutation.replacement.bytes());
        let mut tree = whole.clone();
        tree.put(&self.path, Some(Entry::File { blob: blobs.add(&content)?, executable: *executable }));
        Ok(tree)
    }
}

pub fn described(path: &RelPath, source: &Source, mutation: Mutation) -> Mutant {
    let [old, new] = [&source.bytes()[mutation.range.clone()], mutation.replacement.as_bytes()]
        .map(|text| first_characters(&text[..text.len().min(200)].to_str_lossy(), 40));
    Mutant { path: path.clone(), mutation, change: format!("`{old}` to `{new}`") }
}

/// Every line's first break, then every line's second, and so on.
#[derive(Default)]
pub struct Breaks(BTreeMap<usize, Vec<Mutant>>);

impl Breaks {
    pub fn add(&mut self, path: &RelPath, [before, after]: &[Option<Source>; 2]) {
        let Some(source) = after else { return };
        let old: HashSet<_> = before.iter().flat_map(|before| before.bytes().lines()).map(<[u8]>::trim_ascii).collect();
        let is_new: Vec<_> = source.bytes().lines().map(|line| !old.contains(line.trim_ascii())).collect();
        let mutations = source.mutations(&|line| is_new.get(line - 1) == Some(&true));
        for (round, mutation) in
            mutations.chunk_by(|one, next| one.line == next.line).flat_map(|line| line.iter().enumerate())
        {
            self.0.entry(round).or_default().push(described(path, source, mutation.clone()));
        }
    }

    /// How many there are, and those that fit. A round that does not fit is sampled evenly.
    pub fn choose(self, budget: usize) -> (usize, Vec<Mutant>) {
        let mut chosen = Vec::new();
        for round in self.0.values() {
            let count = round.len().min(budget - chosen.len());
            chosen.extend((0..count).map(|index| round[index * round.len() / count].clone()));
        }
        chosen.sort_by_key(|mutant| (mutant.path.clone(), mutant.mutation.range.start));
        (self.0.values().map(Vec::len).sum(), chosen)
    }
}
