//! `--mutate`: whether the tests notice when a changed line is broken.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Stop, Trial};
use crate::{
    claim::Reason,
    judge::{Caught, Role, TruthSource, Wanted},
    runners::TestOutcome,
    syntax::Language,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct MutationScore {
    /// Every break that could have been tried.
    pub possible: usize,
    pub noticed: usize,
    pub unnoticed: Vec<Caught>,
    /// These say nothing about the tests, and are not in the share.
    pub did_not_compile: usize,
}

impl MutationScore {
    fn tried(&self) -> usize {
        self.noticed + self.unnoticed.len()
    }
}

impl fmt::Display for MutationScore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tried() {
            0 => formatter.write_str("No break of the changed lines could be tried"),
            tried => write!(formatter, "The tests noticed {} of {tried} breaks of the changed lines", self.noticed),
        }
    }
}

pub(super) fn score(trial: &Trial) -> Result<Option<MutationScore>, Stop> {
    let Some(comparison) = trial.study.comparison.as_ref().filter(|_| trial.case.terms.tries_mutants()) else {
        return Ok(None);
    };
    let (mut score, mut waiting) =
        (MutationScore { possible: comparison.possible_mutants, ..Default::default() }, Vec::new());
    for (number, mutant) in (1..).zip(&comparison.mutants) {
        let wanted = Wanted { role: Role::Mutant, number };
        let Some(run) = trial.find(wanted) else {
            waiting.push(wanted);
            continue;
        };
        let executed = run.attempt.as_ref().map_err(|aborted| aborted.finding.clone())?;
        let is_compiled = matches!(Language::of(&mutant.path.to_string()), Some(Language::Go | Language::Rust));
        // A break that makes the tests hang or run out of memory has been noticed too.
        let is_green =
            executed.outcome.ending().is_some_and(|ending| ending.exit_code == Some(0)) && run.tests.counts.failed == 0;
        if is_compiled && run.tests.with(|outcome| outcome == TestOutcome::LoadFailed).next().is_some() {
            score.did_not_compile += 1;
        } else if is_green {
            let text = format!("No test noticed the change of {}", mutant.change);
            score.unnoticed.push(Caught::at(text, &mutant.path, mutant.mutation.line));
        } else {
            score.noticed += 1;
        }
    }
    let needed = trial.case.terms.policy.rules.mutation.min_noticed;
    let is_unmeasured = score.tried() == 0 && (score.did_not_compile > 0 || !comparison.unexamined.is_empty());
    if !waiting.is_empty() {
        Err(Stop::Needs(waiting))
    } else if (score.noticed as f64) < needed * score.tried() as f64 - 1e-9 || (needed > 0.0 && is_unmeasured) {
        let reason =
            format!("{score}, and the policy needs {:.0}% noticed. Add tests that would fail.", needed * 100.0);
        Err(TruthSource::Reexecuted.shows(Reason::WeakTests.because(reason)).scoring(Some(score)).into())
    } else {
        Ok(Some(score))
    }
}
