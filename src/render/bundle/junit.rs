//! One test case for each claim. The project's own tests are not cases: in a rigged run they would read as passes.

use maud::{PreEscaped, html};

use super::{Bundle, plain};
use crate::model::Status;

pub fn render(bundle: &Bundle) -> String {
    let rows = bundle.rows();
    let count = |status| rows.iter().filter(|row| row.status == status).count();
    let failures = count(Status::Unsupported);
    let errors = rows.len() - failures - count(Status::Supported);
    let lines = |lines: Vec<String>| lines.iter().map(plain).collect::<Vec<_>>().join("\n");
    let document = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="reprove" tests=(rows.len()) failures=(failures) errors=(errors) {
            testsuite name="reprove" tests=(rows.len()) failures=(failures) errors=(errors) skipped="0" {
                properties {
                    property name="verdict" value=(bundle.report.head.verdict) {}
                    @for (label, fact) in bundle.facts() { property name=(label.to_lowercase()) value=(plain(fact)) {} }
                }
                @for row in &rows {
                    @let message = plain(format!("{}: {}", row.status, row.reason));
                    @let caught = lines(row.caught.iter().map(ToString::to_string).collect());
                    testcase classname="reprove" name=(plain(row.id)) {
                        // Never `skipped`, which every reader takes for green.
                        @match row.status {
                            Status::Supported => system-out { (message) },
                            Status::Unsupported => failure type=(row.code) message=(message) { (caught) },
                            _ => error type=(row.code) message=(message) { (caught) },
                        }
                    }
                }
                system-out { (lines(bundle.not_proven.iter().map(|limit| format!("Not proven: {limit}")).collect())) }
            }
        }
        "\n"
    };
    document.into_string()
}
