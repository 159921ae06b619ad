//! When each run's command started, and how long it took.

use maud::{Markup, html};

use super::run_name;
use crate::model::report::Report;

pub fn render(report: &Report) -> Markup {
    let fresh = report.runs().filter(|run| !run.cached).filter_map(|run| Some((run, run.execution.as_ref()?)));
    let mut spans: Vec<_> = fresh.map(|(run, own)| (own.started_at.as_millisecond() as f64, own, run)).collect();
    spans.sort_by(|one, other| one.0.total_cmp(&other.0));
    let start = spans.first().map_or(0.0, |(start, ..)| *start);
    let length = spans.iter().map(|(at, own, _)| at + own.duration_ms as f64 - start).fold(1.0, f64::max);
    let percent = |milliseconds: f64| format!("{:.2}%", 100.0 * milliseconds / length);
    html! {
        table.timeline {
            @for run in report.runs().filter(|run| run.cached) {
                tr { th scope="row" { (run_name(run)) } td.quiet colspan="2" { "taken from an earlier run of the same tree" } }
            }
            @for (at, execution, run) in &spans {
                @let is_green = execution.exit_code == Some(0) && run.tests.counts.failed == 0;
                @let duration = execution.duration_ms as f64;
                tr {
                    th scope="row" { (run_name(run)) }
                    td.track {
                        div class=(if is_green { "good" } else { "bad" })
                            style={ "margin-left:" (percent(at - start)) ";width:" (percent(duration)) } {}
                    }
                    td { (format!("{:.2} s", duration / 1000.0)) }
                }
            }
        }
        @if spans.is_empty() { p.quiet { "No command was started." } }
    }
}
