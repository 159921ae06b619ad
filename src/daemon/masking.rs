//! Takes the values of a candidate's own `.env` files out of all that is said about it.
//!
//! This comes after judging, so that what the claimant writes into such a file cannot change a verdict.

use std::collections::{BTreeSet, HashMap};

use crate::{
    judge::{Judgement, Observations, Validation},
    model::{
        run::{Outcome, Run},
        tree::{Entry, Snapshot, Tree},
    },
    secrets::{KnownSecrets, dotenv},
    snapshot::RequestBlobs,
};

/// Of all the files in one tree.
const MAX_BYTES: u64 = 1 << 20;

pub struct Masker {
    secrets: KnownSecrets,
    /// A test keeps one name in every run, and two tests never share one.
    masked_ids: HashMap<String, String>,
    counts: HashMap<String, usize>,
}

impl Masker {
    /// What the base has is committed, and so no secret of this workspace's.
    pub fn of(snapshot: &Snapshot, blobs: &RequestBlobs) -> Self {
        let mut values = values_in(&snapshot.candidate, blobs);
        if let Some(base) = snapshot.base.as_ref().filter(|_| !values.is_empty()) {
            values = &values - &values_in(base, blobs);
        }
        Self { secrets: KnownSecrets::new(values), masked_ids: HashMap::new(), counts: HashMap::new() }
    }

    pub fn mask(&mut self, judgement: &mut Judgement, seen: &mut Observations) {
        if self.secrets.is_empty() {
            return;
        }
        for run in &mut seen.runs {
            self.mask_run(run);
        }
        let validation = match &mut seen.validation {
            Some(Validation::Mismatches(texts)) => texts.as_mut_slice(),
            Some(Validation::Unparsable(text) | Validation::BadSchema(text)) => std::slice::from_mut(text),
            Some(Validation::Valid | Validation::NotCompleted(_)) | None => &mut [],
        };
        for text in judgement.texts_mut().chain(validation) {
            self.secrets.mask_text(text);
        }
    }

    pub fn mask_run(&mut self, run: &mut Run) {
        if let Ok(executed) = &mut run.attempt
            && let Outcome::Ended { stdout, stderr, ending, .. } = &mut executed.outcome
        {
            for (output, bytes) in [(stdout, &mut ending.stdout_bytes), (stderr, &mut ending.stderr_bytes)] {
                // The count tells a report how much was cut, which masking must not change.
                let cut = bytes.saturating_sub(output.len() as u64);
                self.secrets.mask(output);
                *bytes = cut + output.len() as u64;
            }
        }
        if let Some(gap) = &mut run.tests.gap {
            self.secrets.mask_text(gap);
        }
        for (id, mut result) in std::mem::take(&mut run.tests.results) {
            self.secrets.mask_text(&mut result.message);
            self.secrets.mask_text(&mut result.detail);
            run.tests.results.insert(self.mask_id(id), result);
        }
    }

    fn mask_id(&mut self, id: String) -> String {
        let mut masked = id.clone();
        self.secrets.mask_text(&mut masked);
        if masked == id {
            return id;
        }
        let numbered = self.masked_ids.entry(id).or_insert_with(|| {
            let count = self.counts.entry(masked.clone()).or_default();
            *count += 1;
            if *count == 1 { masked } else { format!("{masked} #{count}") }
        });
        numbered.clone()
    }
}

fn values_in(tree: &Tree, blobs: &RequestBlobs) -> BTreeSet<String> {
    let mut files = Vec::new();
    for (path, _) in tree.iter().filter(|(path, _)| dotenv::is_dotenv(path.as_bytes())) {
        if let Some(Entry::File { blob, .. }) = tree.resolve(path).ok().and_then(|real| tree.get(real.as_bytes())) {
            files.push(blob);
        }
    }
    // The smallest first, so that a large file of such a name cannot crowd out a real one.
    files.sort_by_key(|blob| blob.length);
    let (mut values, mut room) = (BTreeSet::new(), MAX_BYTES);
    for blob in files {
        let Some(left) = room.checked_sub(blob.length) else { break };
        room = left;
        values.extend(dotenv::values_in(&encoding_rs::UTF_8.decode(&blobs.read(blob).unwrap_or_default()).0));
    }
    values
}
