//! Applies invariants to events as they come, so that a trace of any length needs no more memory than one event.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Event, Invariants, grammar::Rule};
use crate::text::{counted, some_of};

const EVIDENCE_KEPT: usize = 5;

pub struct Checker<'a> {
    invariants: &'a Invariants,
    states: Vec<State>,
}

#[derive(Clone, Default)]
struct State {
    /// Whether `after`, or `first`, has matched.
    has_begun: bool,
    count: usize,
    evidence: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub passed: usize,
    pub failed: usize,
    pub results: Vec<Held>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub id: String,
    pub ok: bool,
    pub detail: Option<String>,
    pub evidence_seq: Vec<Value>,
}

impl Invariants {
    pub fn check(&self, events: &[Event]) -> Checked {
        let mut checker = Checker::new(self);
        events.iter().for_each(|event| checker.see(event));
        checker.finish()
    }
}

impl<'a> Checker<'a> {
    pub fn new(invariants: &'a Invariants) -> Self {
        Self { invariants, states: vec![State::default(); invariants.0.len()] }
    }

    pub fn see(&mut self, event: &Event) {
        for ((_, rule), state) in self.invariants.0.iter().zip(&mut self.states) {
            let counts = match rule {
                Rule::Never { offender, after: None } => offender.matches(event),
                Rule::Never { offender, .. } if state.has_begun => offender.matches(event),
                Rule::Never { after: Some(after), .. } => {
                    state.has_begun = after.matches(event);
                    false
                }
                Rule::Eventually(wanted) => state.count == 0 && wanted.matches(event),
                Rule::Every { selected, condition } => selected.matches(event) && !condition.matches(event),
                Rule::Precedes { first, second } => {
                    state.has_begun = state.has_begun || first.matches(event);
                    !state.has_begun && second.matches(event)
                }
            };
            if counts {
                state.count += 1;
                state.evidence.extend((state.count <= EVIDENCE_KEPT).then(|| event.seq.clone()));
            }
        }
    }

    pub fn finish(self) -> Checked {
        let conclude = |((id, rule), state): (&(String, Rule), State)| {
            let offenders = |what| (state.count > 0).then(|| format!("{} {what}", counted(state.count, "event")));
            let detail = match rule {
                Rule::Never { .. } => offenders("matched"),
                Rule::Eventually(_) => (state.count == 0).then(|| "no event matched".into()),
                Rule::Every { .. } => offenders("missed the condition"),
                Rule::Precedes { .. } => offenders("came too early"),
            };
            Held { id: id.clone(), ok: detail.is_none(), detail, evidence_seq: state.evidence }
        };
        let results: Vec<_> = self.invariants.0.iter().zip(self.states).map(conclude).collect();
        let passed = results.iter().filter(|result| result.ok).count();
        Checked { passed, failed: results.len() - passed, results }
    }
}

impl Checked {
    pub fn broken(&self) -> impl Iterator<Item = &Held> {
        self.results.iter().filter(|result| !result.ok)
    }
}

impl fmt::Display for Held {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.id)?;
        match (&self.detail, &self.evidence_seq[..]) {
            (None, _) => Ok(()),
            (Some(detail), []) => write!(formatter, " ({detail})"),
            (Some(detail), evidence) => write!(formatter, " ({detail}: seq {})", some_of(evidence)),
        }
    }
}
