//! Each test by each run of one command. The rows that differ come first, and the rest are folded away by file.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::{plain, run_name};
use crate::{
    judge::Role,
    report::RunReport,
    runners::{TestId, TestOutcome},
    text::counted,
};

const NOTABLE_SHOWN: usize = 100;
const MAX_ROWS: usize = 20_000;

pub fn render(runs: &[&RunReport]) -> Markup {
    let mut runs: Vec<_> = runs.iter().copied().filter(|run| run.role != Role::Mutant).collect();
    runs.sort_by_key(|run| (run.role != Role::Base, run.role, run.number));
    let ids: BTreeSet<_> = runs.iter().flat_map(|run| run.tests.results.keys()).collect();
    let outcomes = |id: &str| runs.iter().map(|run| run.tests.outcome_of(id)).collect::<Vec<_>>();
    let passes_always = |id: &&String| outcomes(id).iter().all(|outcome| *outcome == Some(TestOutcome::Passed));
    let (quiet, mut notable): (Vec<_>, Vec<_>) = ids.iter().copied().partition(passes_always);
    notable.sort_by_cached_key(|id| {
        let own = outcomes(id);
        (!own.iter().flatten().any(|outcome| outcome.is_failure()), own.iter().all(|outcome| *outcome == own[0]))
    });
    let (first, rest) = notable.split_at(notable.len().min(NOTABLE_SHOWN));
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    quiet.iter().take(MAX_ROWS).for_each(|id| by_file.entry(TestId::parse(id).scope).or_default().push(*id));
    let shows_all = ids.len() <= 20;

    let rows = |ids: &[&String]| {
        html! {
            @for id in ids.iter().take(MAX_ROWS) {
                tr { th scope="row" { code { (plain(id)) } } @for outcome in outcomes(id) { (cell(outcome)) } }
            }
        }
    };
    html! {
        table.grid {
            thead {
                tr {
                    th { (counted(ids.len(), "test")) }
                    @for run in &runs { th scope="col" { (run_name(run)) small { (ending(run)) } } }
                }
            }
            tbody {
                (rows(first))
                @if shows_all { (rows(&quiet)) } @else if !quiet.is_empty() {
                    tr {
                        th scope="row" { (counted(quiet.len(), "test")) " that pass in every run" }
                        @for _ in &runs { (cell(Some(TestOutcome::Passed))) }
                    }
                }
            }
        }
        @if !rest.is_empty() {
            details { summary { (rest.len()) " more that do not pass in every run" } table.grid { (rows(rest)) } }
        }
        @if !shows_all && !quiet.is_empty() {
            details {
                summary { "Those that pass in every run, in " (counted(by_file.len(), "file")) }
                @for (file, ids) in &by_file {
                    details { summary { code { (plain(file)) } " " (ids.len()) } table.grid { (rows(ids)) } }
                }
            }
        }
        @if rest.len().max(quiet.len()) > MAX_ROWS { p.quiet { "Each list stops at " (MAX_ROWS) ". The bundle has them all." } }
    }
}

fn cell(outcome: Option<TestOutcome>) -> Markup {
    let (class, word) = match outcome {
        Some(TestOutcome::Passed) => ("good", "passed"),
        Some(TestOutcome::Failed) => ("bad", "failed"),
        Some(TestOutcome::LoadFailed) => ("bad", "did not load"),
        Some(TestOutcome::Skipped) => ("unsure", "skipped"),
        Some(TestOutcome::ExpectedFailure) => ("unsure", "expected failure"),
        Some(TestOutcome::Retried) => ("unsure", "retried"),
        Some(TestOutcome::NotRun) => ("unsure", "not run"),
        None => ("absent", "absent"),
    };
    html! { td class=(class) { (word) } }
}

fn ending(run: &RunReport) -> String {
    match &run.execution {
        None => "did not run".into(),
        Some(execution) if execution.timed_out => "timed out".into(),
        Some(execution) => execution.exit_code.map_or("was killed".into(), |code| format!("exit {code}")),
    }
}
