//! Reads libtest's `pretty` format, which is all that stable Rust offers.

use std::collections::{BTreeMap, BTreeSet};

const KEPT_ACCOUNT_BYTES: usize = 64 << 10;
const MODES: [&str; 3] = [" - should panic", " - compile fail", " - compile"];

/// Ordered so that, of several reports about one test, the greatest stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Ignored,
    Passed,
    Failed,
}

#[derive(Default)]
pub struct Transcript {
    /// A name that the binary does not list is some other program's output.
    listed: BTreeSet<String>,
    outcomes: BTreeMap<String, Outcome>,
    /// On one thread, a name is printed before its test runs, and a child process may print before the outcome.
    undecided: Option<String>,
    accounts: BTreeMap<String, String>,
    account_open: Option<String>,
    /// Accounts follow this heading for failures, and `successes:` under `--show-output`.
    among_failures: bool,
}

impl Transcript {
    pub fn of(listed: &[&str]) -> Self {
        Self { listed: listed.iter().map(|name| (*name).into()).collect(), ..Self::default() }
    }

    pub fn read(&mut self, line: &str) {
        let line = line.trim_end_matches(['\n', '\r']);
        let heading = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"));
        if matches!(line, "failures:" | "successes:") || line.starts_with("test result: ") {
            (self.among_failures, self.account_open, self.undecided) = (line == "failures:", None, None);
        } else if let Some(name) = heading {
            self.account_open = Some(name.into());
            if self.among_failures {
                self.note(name, Outcome::Failed);
            }
        } else if let Some(name) = &self.account_open {
            let account = self.accounts.entry(name.clone()).or_default();
            account.drain(..account.floor_char_boundary(account.len().saturating_sub(KEPT_ACCOUNT_BYTES)));
            account.extend([line, "\n"]);
        } else if self.among_failures {
            self.note(line.trim_start(), Outcome::Failed);
        } else if let Some((name, rest)) = self.announced(line) {
            self.undecided = Some(name.into());
            self.decide(rest, rest.starts_with("ignored"));
        } else {
            self.decide(line, false);
        }
    }

    /// A child's output with no final newline may come first on the line.
    fn announced<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (before, rest) = line.split_once(" ... ")?;
        let before = MODES.iter().fold(before, |name, mode| name.trim_end_matches(mode));
        let mut names = before.rmatch_indices("test ").take(8).map(|(at, word)| &before[at + word.len()..]);
        names.find(|name| self.listed.contains(*name)).map(|name| (name, rest))
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (&str, Outcome)> {
        self.outcomes.iter().map(|(name, outcome)| (name.as_str(), *outcome))
    }

    pub fn account_of(&self, name: &str) -> &str {
        self.accounts.get(name).map_or("", String::as_str)
    }

    fn decide(&mut self, text: &str, is_ignored: bool) {
        let outcome = match text {
            _ if is_ignored => Outcome::Ignored,
            // With a child's output in the way, the list of failures at the end decides.
            "FAILED" => Outcome::Failed,
            _ if text.ends_with("ok") => Outcome::Passed,
            _ => return,
        };
        if let Some(name) = self.undecided.take() {
            self.note(&name, outcome);
        }
    }

    fn note(&mut self, name: &str, outcome: Outcome) {
        if !self.listed.contains(name) {
            return;
        }
        let known = self.outcomes.entry(name.into()).or_insert(outcome);
        *known = outcome.max(*known);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Outcome::*, *};

    fn read(text: &str) -> Transcript {
        let mut transcript = Transcript::of(&["a", "b", "c", "d", "src/l.rs - f (line 3)"]);
        text.lines().for_each(|line| transcript.read(line));
        transcript
    }

    #[test]
    fn each_form_of_line_is_read() {
        let transcript = read(
            "running 5 tests\ntest a - should panic ... ok\ntest b ... ignored, slow\nnoisetest c ... child says\ntest x ... FAILED\nok\n\
             test d ... FAILED\ntest src/l.rs - f (line 3) - compile fail ... ok\n\nfailures:\n\n---- d stdout ----\n\
             test b ... ok\nwhy\n\nfailures:\n    d\n\ntest result: FAILED.",
        );
        let expected = [("a", Passed), ("b", Ignored), ("c", Passed), ("d", Failed), ("src/l.rs - f (line 3)", Passed)];
        assert!(transcript.outcomes().eq(expected));
        assert_eq!(transcript.account_of("d"), "test b ... ok\nwhy\n\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_output_turns_a_failure_into_a_pass(noise in "(test |a| \\.\\.\\. |ok|\n|successes:|é){0,12}") {
            let text = format!("test a ... {noise}FAILED\n\nfailures:\n\n---- a stdout ----\n{noise}\nfailures:\n    a\n");
            prop_assert!(read(&text).outcomes().any(|outcome| outcome == ("a", Failed)));
        }
    }
}
