//! Base and guarded runs that show none of their tree's tests. Such a run is not green: it compared nothing.

use std::collections::BTreeSet;

use super::{CommandJudge, MergedAttempts};
use crate::{
    model::{
        analysis::Comparison,
        report::Diagnostic,
        run::{Conventions, JUNIT, Role, TestId, TestOutcome},
    },
    text::abbreviated_list,
};

/// Words of a command that select no test in particular, besides the names of tools.
const GENERAL_WORDS: [&str; 5] = ["test", "tests", "spec", "run", "make"];

const EXCLUDING_WORDS: [&str; 7] = ["not", "skip", "deselect", "ignore", "exclude", "lib", "doc"];

/// What the command selects, going by the candidate's run.
struct Selection<'a> {
    conventions: &'a dyn Conventions,
    comparison: &'a Comparison,
    candidate: &'a MergedAttempts<'a>,
    /// The command's words that could pick out a test, in lower case.
    words: Vec<String>,
    /// JUnit XML names no files, so its tests cannot be traced to a tree.
    is_junit: bool,
}

/// A doubt, if either run should have shown tests and did not.
pub fn tests(
    judge: &CommandJudge,
    comparison: &Comparison,
    base: &MergedAttempts,
    guarded: &MergedAttempts,
    candidate: &MergedAttempts,
) -> Option<Diagnostic> {
    let conventions = judge.context.conventions;
    let is_junit = candidate.tests.runners.iter().any(|runner| runner == JUNIT);
    let selection = Selection { conventions, comparison, candidate, words: selecting_words(judge), is_junit };

    [(base, "base's run"), (guarded, "run with the base's tests")].into_iter().find_map(|(view, name)| {
        // A run that failed is not taken for green. If it is the base's, the guarded run names the tests.
        let has_failed =
            view.failure().is_some() || view.tests.with(|outcome| outcome == TestOutcome::LoadFailed).next().is_some();
        if has_failed || view.runs[0].wanted.role == Role::Candidate {
            return None;
        }
        let owed = view.runs.iter().find_map(|run| selection.owed_by(run.tests.results.keys()))?;
        let text = format!("The {name} shows none of {owed}, though its tree has them, so nothing was compared");
        Some(Diagnostic::near(text, None))
    })
}

fn selecting_words(judge: &CommandJudge) -> Vec<String> {
    let command = judge.recorded.command.to_lowercase();
    let words = command.split(|each: char| !each.is_alphanumeric() && each != '_');
    let is_general =
        |word: &str| word.is_empty() || GENERAL_WORDS.contains(&word) || judge.context.conventions.is_a_tool(word);
    words.filter(|word| !is_general(word)).map(Into::into).collect()
}

/// Whether the command leaves some tests out, or picks those that ran by a word that this one's id lacks.
pub fn leaves_out(judge: &CommandJudge, id: &str, ran: &[TestId]) -> bool {
    let has = |id: &str, word: &str| id.to_lowercase().contains(word);
    selecting_words(judge).iter().any(|word| {
        EXCLUDING_WORDS.contains(&word.as_str())
            || (word.len() > 2 && !has(id, word) && ran.iter().any(|own| has(own.text, word)))
    })
}

impl Selection<'_> {
    /// The base's tests, of a family that the candidate ran and of which `shown` has none.
    fn owed_by<'a>(&self, shown: impl Iterator<Item = &'a String>) -> Option<String> {
        let family = |id: &str| if self.is_junit { JUNIT } else { self.conventions.test_id(id).format.family };
        let shown: BTreeSet<_> = shown.map(|id| family(id)).collect();
        let ids = || self.candidate.tests.results.keys();
        let ran: BTreeSet<_> = ids().map(|id| family(id)).collect();
        ran.difference(&shown).find_map(|unseen| {
            let selected: Vec<_> = ids().filter(|id| family(id) == *unseen).collect();
            let old: Vec<_> = selected.iter().filter(|id| self.is_the_bases(id)).collect();
            if !old.is_empty() {
                return Some(abbreviated_list(old));
            }
            // Only new tests ran. That is the command's choice, unless the change has done away with the old ones.
            let altered: Vec<_> = self.comparison.altered_tests.iter().filter(|id| family(id) == *unseen).collect();
            let is_chosen = altered.is_empty() || selected.iter().all(|id| self.picks(id, &altered));
            (!is_chosen).then(|| abbreviated_list(altered))
        })
    }

    fn is_the_bases(&self, id: &str) -> bool {
        let (comparison, parsed) = (self.comparison, self.conventions.test_id(id));
        let case = parsed.case.to_lowercase();
        if self.words.iter().any(|word| case.split(|each: char| !each.is_alphanumeric()).any(|part| part == word)) {
            // The command asks for one case of a test, and the base may have only others.
            false
        } else if self.is_junit {
            comparison.base_has_tests && !self.picks(id, &[])
        } else if comparison.before.of(parsed).next().is_some() {
            true
        } else {
            let mut changed = comparison.split.instrument.iter().chain(&comparison.split.both);
            let may_be_new = comparison.after.of(parsed).next().is_some()
                || changed.any(|file| parsed.may_be_in(file))
                || comparison.split.subject.iter().any(|file| file == parsed.scope);
            !may_be_new && (comparison.base_has_tests || parsed.lives_among_the_code())
        }
    }

    /// Whether a word of the command is in this test's id, and in none of the others'.
    fn picks(&self, id: &str, others: &[&String]) -> bool {
        let has = |id: &str, word: &str| id.to_lowercase().contains(word);
        self.words.iter().any(|word| word.len() > 2 && has(id, word) && !others.iter().any(|other| has(other, word)))
    }
}
