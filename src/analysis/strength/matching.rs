//! Finds, for each of the base's checks, the candidate's check that stands for it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::claims;
use crate::{
    analysis::checks::{Check, RUNS, Test},
    model::analysis::{Strength, TestRef},
    syntax::{Kind, Term},
};

/// In terms that are compared. Past it, a check that has no exact match is lost.
const MAX_WORK: usize = 20_000_000;

/// One of the candidate's checks, with its test.
type Located<'a> = (&'a Check, &'a TestRef);

/// What became of one test's checks.
pub struct Matched<'a, 'b> {
    pub strength: Strength,
    pub successors: BTreeSet<&'a TestRef>,
    /// The check that fared worst, and the candidate's that is most like it.
    pub weakest: Option<&'b Check>,
    pub nearest: Option<&'a Check>,
}

/// The candidate's checks, ready to be searched.
pub struct Matcher<'a> {
    by_claim: HashMap<&'a Term, Vec<Located<'a>>>,
    /// Those whose claims the base does not make.
    new: Vec<Located<'a>>,
    /// The old claim that each of those has been taken to stand for, if it does not imply it.
    taken: HashMap<usize, Term>,
    added: &'a HashSet<String>,
    work: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(before: &[Test], after: &'a [Test], added: &'a HashSet<String>) -> Self {
        let old: HashSet<_> = before.iter().flat_map(|test| &test.checks).map(|check| &check.claim).collect();
        let mut matcher = Self { by_claim: HashMap::new(), new: Vec::new(), taken: HashMap::new(), added, work: 0 };
        let mut seen = HashSet::new();
        for test in after {
            for check in &test.checks {
                if !seen.insert((&test.id, &check.claim, &check.guards, &check.effects, &check.mocks)) {
                    continue;
                }
                matcher.by_claim.entry(&check.claim).or_default().push((check, &test.id));
                // A test that goes through no statement here is in a file that did not change.
                if !old.contains(&check.claim) && !test.places.is_empty() {
                    matcher.new.push((check, &test.id));
                }
            }
        }
        matcher
    }

    pub fn test<'b>(&mut self, test: &'b Test) -> Matched<'a, 'b> {
        let mut matched =
            Matched { strength: Strength::Kept, successors: BTreeSet::new(), weakest: None, nearest: None };
        for check in &test.checks {
            let (strength, successor) = self.check(check, &test.id);
            matched.successors.extend(successor.map(|(_, test)| test));
            if strength > matched.strength {
                (matched.strength, matched.weakest, matched.nearest) =
                    (strength, Some(check), successor.map(|(new, _)| new));
            }
        }
        matched
    }

    fn check(&mut self, old: &Check, test: &TestRef) -> (Strength, Option<Located<'a>>) {
        // Of two that are as good, the one in the test of the same name is the likelier to have run.
        let rank = |(strength, (_, own)): &(Strength, Located)| {
            (*strength, own.name != test.name, own.class != test.class, own.file != test.file)
        };
        let same = self.by_claim.get(&old.claim).map_or(&[][..], Vec::as_slice);
        self.work += same.len();
        let same = same.iter().take(if self.work < MAX_WORK { usize::MAX } else { 10 });
        let same = same.map(|located| (in_context(old, located.0), *located)).min_by_key(rank);
        if let Some((Strength::Kept, located)) = same {
            return (Strength::Kept, Some(located));
        }

        let mut best: Option<(Strength, bool, usize)> = None;
        for (index, (new, own)) in self.new.iter().enumerate() {
            self.work += old.claim.size + new.claim.size;
            if self.work > MAX_WORK {
                break;
            }
            let Some(strength) = claims::compare(old, new, self.added) else { continue };
            let is_free =
                strength <= Strength::Tightened || self.taken.get(&index).is_none_or(|claim| *claim == old.claim);
            let rank = (strength.max(in_context(old, new)), own.name != test.name, index);
            if is_free && best.is_none_or(|best| rank < best) {
                best = Some(rank);
            }
        }
        match (same, best) {
            // A new check that only resembles it does not make up for one that can no longer fail.
            (Some((strength, located)), other) if other.is_none_or(|(other, ..)| other > Strength::Tightened) => {
                (strength, Some(located))
            }
            (_, Some((strength, _, index))) => {
                if strength > Strength::Tightened {
                    self.taken.insert(index, old.claim.clone());
                }
                (strength, Some(self.new[index]))
            }
            _ => (Strength::Lost, None),
        }
    }
}

/// What becomes of a check by what now leads up to it.
fn in_context(old: &Check, new: &Check) -> Strength {
    let calls = || new.claim.all().filter(|term| term.kind == Kind::Call);
    let mut guards = new.guards.iter().filter(|guard| !old.guards.contains(guard)).peekable();
    let mut mocks = new.mocks.iter().filter(|mock| !old.mocks.contains(mock)).peekable();
    let has_same_effects = old.claim.text == RUNS || old.effects.iter().all(|effect| new.effects.contains(effect));
    let is_unclear = guards.peek().is_some() || mocks.peek().is_some() || !has_same_effects;
    // A guard on the very value that is checked lets the wrong value past.
    let looks_at_the_result =
        |guard: &Term| guard.kind == Kind::Other && guard.parts.is_empty() || calls().any(|call| guard.contains(call));
    if (new.guards.len() > old.guards.len() && guards.any(looks_at_the_result))
        || mocks.any(|mock| new.claim.all().any(|term| term.name() == mock))
    {
        Strength::Disarmed
    } else if is_unclear {
        Strength::Unclear
    } else {
        Strength::Kept
    }
}
