//! A summary for a pull request.

use super::{Bundle, Row, changes, plain, run_name};
use crate::{
    model::{Status, report::Diagnostic},
    text::{code_span, first_characters},
};

const ITEMS_SHOWN: usize = 15;
/// GitHub refuses a comment of over 65,536 characters.
const MAX_BYTES: usize = 50_000;

pub fn render(bundle: &Bundle) -> String {
    let (report, head, rows) = (&bundle.report, &bundle.report.head, bundle.rows());
    let mut page = format!(
        "## {} reprove: {} ({})\n\n{}\n",
        mark(head.verdict),
        head.verdict,
        code(head.reason_code),
        code(&head.reason)
    );
    let mut section = |title: &str, items: Vec<String>| {
        let mut room = MAX_BYTES.saturating_sub(page.len()) / 2;
        let fits = |item: &&String| room.checked_sub(item.len()).map(|left| room = left).is_some();
        let count = items.iter().take(ITEMS_SHOWN).take_while(fits).count();
        if !items.is_empty() {
            page.push_str(&format!("\n**{title}**\n\n"));
        }
        page.extend(items[..count].iter().map(|item| format!("- {item}\n")));
        if count < items.len() {
            page.push_str(&format!("- and {} more\n", items.len() - count));
        }
    };

    let mut claims: Vec<_> = rows.iter().filter(|_| rows.len() > 1).collect();
    claims.sort_by_key(|row| std::cmp::Reverse(row.status));
    let claim = |row: &&Row| format!("{} {} is {}: {}", mark(row.status), code(row.id), row.status, code(row.reason));
    section("Claims", claims.iter().map(claim).collect());
    let caught =
        |each: &Diagnostic| each.lines.iter().fold(code(each), |text, quote| format!("{text}\n  - {}", code(quote)));
    section("Caught", rows.iter().flat_map(|row| row.caught).map(caught).collect());
    let runs = report.runs().filter(|run| !run.role.is_a_break() && !run.tests.runners.is_empty());
    section("Runs", runs.map(|run| format!("{}: {}", run_name(run), run.tests.counts)).collect());
    let changes = changes(report).into_iter().map(|(path, part)| format!("{} {part}", code(path)));
    section("Changed files", changes.collect());
    section("About", bundle.facts().into_iter().map(|(label, fact)| format!("{label}: {}", code(fact))).collect());
    section("Not proven", bundle.not_proven.iter().map(code).collect());
    page
}

fn mark(status: Status) -> &'static str {
    match status {
        Status::Supported => "✅",
        Status::Inconclusive => "⚠️",
        Status::Unsupported | Status::Invalid | Status::UnsupportedEnvironment => "❌",
    }
}

fn code(text: impl ToString) -> String {
    code_span(&first_characters(&plain(text), 1000))
}
