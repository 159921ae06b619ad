//! Each test by each run of one command. Failures come first, and many tests that fared alike become one row.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::{plain, run_name};
use crate::{
    model::{
        report::RunReport,
        run::{Role, TestId, TestOutcome},
    },
    text::counted,
};

const ALIKE_SHOWN: usize = 10;
/// For the whole grid, folded rows included.
const MAX_CELLS: usize = 100_000;

pub fn render(runs: &[&RunReport]) -> Markup {
    let mut runs: Vec<_> = runs.iter().copied().filter(|run| !run.role.is_a_break()).collect();
    runs.sort_by_key(|run| (run.role != Role::Base, run.role, run.number));
    let ids: BTreeSet<_> = runs.iter().flat_map(|run| run.tests.results.keys()).collect();
    let mut groups = BTreeMap::<Vec<_>, Vec<_>>::new();
    for id in &ids {
        groups.entry(runs.iter().map(|run| run.tests.outcome_of(id)).collect()).or_default().push(*id);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(outcomes, _)| {
        let is_lost = runs.iter().zip(outcomes).any(|(run, outcome)| run.role == Role::Candidate && outcome.is_none());
        let all = |holds: fn(TestOutcome) -> bool| outcomes.iter().flatten().all(|outcome| holds(*outcome));
        (all(|outcome| !outcome.is_failure()), !is_lost, all(|outcome| outcome == TestOutcome::Passed))
    });
    let mut room = MAX_CELLS / runs.len().max(1);
    let mut rows = Vec::new();
    for (outcomes, ids) in &groups {
        let listed = &ids[..ids.len().min(room)];
        let Some(left) = room.checked_sub(listed.len().max(1)) else { break };
        room = left;
        let cells = html! { @for outcome in outcomes { (cell(*outcome)) } };
        rows.push(html! {
            @if ids.len() <= ALIKE_SHOWN {
                @for id in listed { tr { th scope="row" { (name(id)) } (cells) } }
            } @else {
                tr { th scope="row" { (folded(listed, ids.len())) } (cells) }
            }
        });
    }
    html! {
        table.grid {
            thead {
                tr {
                    th { (counted(ids.len(), "test")) }
                    @for run in &runs { th scope="col" { (run_name(run)) small { (ending(run)) } } }
                }
            }
            tbody { @for row in &rows { (row) } }
        }
        @if room == 0 { p.quiet { "The list is cut short. The bundle has every test." } }
    }
}

fn folded(listed: &[&String], count: usize) -> Markup {
    let files: Vec<_> = listed.chunk_by(|one, next| TestId::scope_of(one) == TestId::scope_of(next)).collect();
    html! {
        details {
            summary { (count) " tests, such as " @if let Some(id) = listed.first() { (name(id)) } }
            @for ids in &files {
                details open[files.len() == 1] {
                    summary { code { (plain(TestId::scope_of(ids[0]))) } " (" (ids.len()) ")" }
                    ul { @for id in *ids { li { (name(id)) } } }
                }
            }
        }
    }
}

fn name(id: &str) -> Markup {
    html! { code { @for part in plain(id).split_inclusive("::") { (part) wbr; } } }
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
        // The other runs go on past a failure, and their exit status says nothing.
        Some(_) if run.role != Role::Candidate && run.tests.counts.failed > 0 => {
            format!("{} failed", run.tests.counts.failed)
        }
        Some(execution) => execution.exit_code.map_or("was killed".into(), |code| format!("exit {code}")),
    }
}
