//! Reads the adapters' records, one JSON object a line, in bounded memory. The command can write any of them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Counts, TestOutcome, TestResult, TestResults};
use crate::text::{first_characters, sha256_hex};

const MAX_LINE_BYTES: usize = 4 << 20;
const MAX_ID_CHARACTERS: usize = 500;
/// For all the runs of a request: about 150,000 results with ordinary names.
const MAX_HELD_BYTES: usize = 40 << 20;
/// What an entry costs besides its text.
const ENTRY_BYTES: usize = 160;
const MAX_DETAIL_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Record {
    Start { session: String, runner: String },
    Selected { session: String, ids: Vec<String> },
    Result { session: String, id: String, outcome: TestOutcome, message: Option<String>, detail: Option<String> },
    Finish { session: String, satisfied: bool },
}

#[derive(Default)]
pub struct Collector {
    line: Vec<u8>,
    /// Each runner that has started and not finished, with the tests that it still owes.
    open: BTreeMap<String, BTreeSet<String>>,
    found: TestResults,
    so_far: Counts,
    held_bytes: usize,
    detail_bytes: usize,
}

impl Collector {
    /// Starts with what the request's earlier runs hold already.
    pub fn after(held_bytes: usize) -> Self {
        Self { held_bytes, ..Self::default() }
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn feed(&mut self, data: &[u8]) {
        for piece in data.split_inclusive(|byte| *byte == b'\n') {
            if self.held_bytes > MAX_HELD_BYTES || self.line.len() + piece.len() > MAX_LINE_BYTES {
                self.held_bytes = usize::MAX;
                return self.note_gap("there are more results than reprove can hold");
            }
            self.line.extend(piece);
            if self.line.ends_with(b"\n") {
                match serde_json::from_slice(&std::mem::take(&mut self.line)) {
                    Ok(record) => self.take(record),
                    Err(_) => self.note_gap("something else wrote to the adapter's pipe"),
                }
            }
        }
    }

    /// For progress only: a test may be counted once for each of its phases.
    pub fn so_far(&self) -> Counts {
        self.so_far
    }

    pub fn finish(mut self) -> TestResults {
        if !self.open.is_empty() || !self.line.is_empty() {
            self.note_gap("the test runner ended before it had finished");
        }
        std::mem::take(&mut self.open).into_values().for_each(|owed| self.never_ran(owed));
        self.found.results.values().for_each(|result| self.found.counts.add(result.outcome));
        self.found
    }

    fn take(&mut self, record: Record) {
        match record {
            Record::Start { session, runner } => {
                self.held_bytes += ENTRY_BYTES + session.len() + runner.len();
                if self.open.contains_key(&session) {
                    self.note_gap("a test runner started twice");
                }
                self.open.entry(session).or_default();
                if !self.found.runners.contains(&runner) && self.found.runners.len() < 8 {
                    self.found.runners.push(first_characters(&runner, 40));
                }
            }
            Record::Selected { session, ids } => {
                let Some(owed) = self.open.get_mut(&session) else { return self.note_gap(STRAY) };
                for id in ids.into_iter().map(bounded) {
                    let cost = ENTRY_BYTES + id.len();
                    self.held_bytes += if owed.insert(id) { cost } else { 0 };
                }
            }
            Record::Result { session, id, outcome, message, detail } => {
                let id = bounded(id);
                match self.open.get_mut(&session).map(|owed| owed.remove(&id)) {
                    Some(true) => {}
                    Some(false) => self.held_bytes += ENTRY_BYTES + id.len(),
                    None => {
                        self.held_bytes += ENTRY_BYTES + id.len();
                        self.note_gap(STRAY);
                    }
                }
                let (message, detail) = (message.unwrap_or_default(), detail.unwrap_or_default());
                self.detail_bytes += message.len() + detail.len();
                let (message, detail) = if self.detail_bytes > MAX_DETAIL_BYTES {
                    (first_characters(&message, 200), String::new())
                } else {
                    (message, detail)
                };
                self.held_bytes += message.len() + detail.len();
                self.so_far.add(outcome);
                self.record(id, TestResult { outcome, message, detail });
            }
            Record::Finish { session, satisfied } => {
                let Some(owed) = self.open.remove(&session) else { return self.note_gap(STRAY) };
                self.never_ran(owed);
                if !satisfied {
                    self.note_gap("the test runner itself reported failure");
                }
            }
        }
    }

    fn never_ran(&mut self, ids: BTreeSet<String>) {
        for id in ids {
            self.record(id, TestResult { outcome: TestOutcome::NotRun, message: String::new(), detail: String::new() });
        }
    }

    fn record(&mut self, id: String, result: TestResult) {
        if self.found.results.get(&id).is_none_or(|earlier| earlier.outcome < result.outcome) {
            self.found.results.insert(id, result);
        }
    }

    fn note_gap(&mut self, gap: &str) {
        self.found.gap.get_or_insert_with(|| gap.into());
    }
}

const STRAY: &str = "a result came from no running test runner";

/// A parameter can make a name of any length. Shortened names stay distinct.
fn bounded(id: String) -> String {
    if id.len() <= MAX_ID_CHARACTERS {
        id
    } else {
        format!("{}#{}", first_characters(&id, MAX_ID_CHARACTERS), &sha256_hex(&id)[..16])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const WHOLE: &str = r#"{"event":"start","session":"s","runner":"pytest"}
{"event":"selected","session":"s","ids":["a","é"]}
{"event":"result","session":"s","id":"a","outcome":"passed"}
{"event":"result","session":"s","id":"é","outcome":"failed"}
{"event":"result","session":"s","id":"é","outcome":"passed"}
{"event":"finish","session":"s","satisfied":true}
"#;

    fn collect<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> TestResults {
        let mut collector = Collector::default();
        pieces.into_iter().for_each(|piece| collector.feed(piece));
        collector.finish()
    }

    #[test]
    fn a_flood_of_records_is_a_gap_and_is_not_held() {
        let mut collector = Collector::default();
        collector.feed(&vec![b'a'; MAX_LINE_BYTES + 1]);
        collector.feed(WHOLE.as_bytes());
        let found = collector.finish();
        assert!(found.results.is_empty() && found.gap.unwrap().contains("more results"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_failure_stands_however_the_stream_is_split(size in 1..100_usize) {
            let found = collect(WHOLE.as_bytes().chunks(size));
            prop_assert_eq!(found.gap, None);
            prop_assert_eq!(found.counts, Counts { passed: 1, failed: 1, ..Counts::default() });
        }

        #[test]
        fn a_cut_or_polluted_stream_has_a_gap(cut in 1..WHOLE.len(), noise in "[a-z{}]{1,9}\n") {
            prop_assert!(collect([&WHOLE.as_bytes()[..cut]]).gap.is_some());
            prop_assert!(collect([WHOLE.as_bytes(), noise.as_bytes()]).gap.is_some());
        }
    }
}
