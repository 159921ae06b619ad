//! `reprove contract baseline`: writes what fails at base into the contract, as known failures.

use std::{collections::BTreeMap, path::Path};

use serde_json::json;

use super::{Answer, Common};
use crate::{
    client::Line,
    ecosystems::Registry,
    model::{
        Error, Status,
        contract::{self, Check, Contract},
        report::Report,
        run::{Cause, Conventions, Role, TestOutcome, TestResult, TestResults},
    },
    scaffold::{generated, known_failures},
    snapshot::{Commit, Workspace},
    text::{counted, first_characters, printable},
};

pub async fn run(
    root: &Path,
    text: &str,
    contract: &Contract,
    base: Option<String>,
    common: &Common,
) -> Result<Answer, Error> {
    let inferred = Workspace { root: root.into(), base, ..Workspace::default() }.base_commit()?;
    let no_base = || Error::no_base("There is no commit to run. Commit the project first, or give --base.");
    let base = Commit::find(root, &inferred.ok_or_else(no_base)?)?.id;
    let (mut lists, mut lines) = (BTreeMap::new(), Vec::new());
    for (name, check) in contract.checks().into_iter().filter(|(_, check)| !check.exit_code_only) {
        let tests = results(name, common.child(!common.json).report(line(root, &base, contract, check)).await)?;
        let mut known = BTreeMap::new();
        for (id, result) in tests.with(|outcome| outcome.is_failure() || outcome == TestOutcome::Retried) {
            // What a person wrote says more than an error's first line.
            known.insert(id.clone(), check.known_failures.get(id).cloned().unwrap_or_else(|| cause(result)));
        }
        lines.push(format!("{name}: {} at {base:.12}", counted(known.len(), "known failure")));
        let added = known.iter().filter(|(id, _)| !check.known_failures.contains_key(*id));
        lines.extend(added.map(|(id, cause)| format!("  added    {id}: {cause}")));
        lines.extend(
            check.known_failures.keys().filter(|id| !known.contains_key(*id)).map(|id| format!("  removed  {id}")),
        );
        lists.insert(name.clone(), known);
    }
    let is_changed = lists.iter().any(|(name, known)| *known != contract.checks[name].known_failures);
    if is_changed {
        let written = known_failures::written_into(text, &lists)?;
        Contract::parse(written.as_bytes()).map_err(|problem| {
            Error::too_large(format!(
                "The failures do not fit in {}: {problem}. Deselect some in the command.",
                contract::FILE
            ))
        })?;
        generated::write(root, contract::FILE, &written)?;
    }
    lines.push(match is_changed {
        true => format!(
            "Wrote {}. The list is in force once it is committed to the branch that work starts from.",
            contract::FILE
        ),
        false => format!("{} is up to date.", contract::FILE),
    });
    let json = json!({"base_commit": base, "known_failures": lists, "written": is_changed});
    Ok(Answer::done(json, lines.iter().map(|line| printable(line) + "\n").collect()))
}

/// Twice, to find the tests that fail only now and then.
fn line(root: &Path, base: &str, contract: &Contract, check: &Check) -> Line {
    let line = Line::new(&["check"]).with("workspace", [root]).with("base", [base]).with("candidate", [base]);
    let line = line.with("command", [&check.command]).with("working-dir", [check.recorded().working_dir]);
    line.with("image", contract.image_of(check))
        .with("repeat", ["2"])
        .flag("no-contract", true)
        .flag("no-regressions", true)
}

fn results(name: &str, report: Report) -> Result<TestResults, Error> {
    let attempts: Vec<_> = report.runs().filter(|run| run.role == Role::Candidate).map(|run| &run.tests).collect();
    let tests = TestResults::merged(&attempts);
    if report.head.ok || (tests.counts.retried > 0 && tests.gap_besides_failures().is_none()) {
        return Ok(tests);
    }
    let reason =
        format!("The check `{name}` gave no whole list of failures, so nothing was written. {}", report.head.reason);
    Err(match report.head.verdict {
        Status::Supported | Status::Unsupported => Error::not_determinable(reason),
        _ => Error::new(report.head.reason_code, reason),
    })
}

fn cause(result: &TestResult) -> String {
    match Registry.cause_of(result) {
        _ if result.outcome == TestOutcome::Retried => "It fails now and then".into(),
        Some(Cause::Network(_)) => "It needs the network".into(),
        Some(Cause::Module(module)) => format!("It needs the {} `{}`", module.noun, module.name),
        Some(Cause::Program(name)) => format!("It needs the program `{name}`"),
        Some(Cause::Dependency(what)) => format!("It needs {what}"),
        _ => first_characters(result.message.lines().next().unwrap_or_default(), 120),
    }
}
