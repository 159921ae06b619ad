//! `--must-pass`: tests that have to pass, whichever of the request's commands runs them.

use super::{JudgeContext, Judgement, Observations, Step, causes::Explainer, claimed_commands, limits};
use crate::{
    model::{
        Error, Verdict,
        claim::RecordedCommand,
        report::{Diagnostic, TruthSource},
        run::{Role, Run, RunKey, TestOutcome, TestResult, TestResults},
    },
    text::abbreviated_list,
};

/// The commands' own claims judge all else, so this looks only at the candidate's runs.
pub fn next<'a>(
    ids: &[String],
    commands: &'a [RecordedCommand],
    context: &JudgeContext,
    seen: &Observations,
) -> Step<'a> {
    let mut runs = Vec::new();
    for recorded in commands {
        match (claimed_commands::admit(recorded, context), seen.analyses.iter().find(|(own, _)| own == recorded)) {
            (Err(judgement), _) => return Step::Done(*judgement),
            (Ok(directory), None) => return Step::Analyse { recorded, directory },
            (Ok(_), Some((_, Err(error)))) => return Step::Done(error.clone().into()),
            (Ok(_), Some(_)) => {}
        }
        let wanted = RunKey { role: Role::Candidate, number: 1 };
        match seen.runs.iter().find(|run| run.recorded == *recorded && run.wanted == wanted) {
            Some(run) => runs.push(run),
            None => return Step::Run { recorded, wanted: vec![wanted] },
        }
    }
    Step::Done(judge(ids, &runs, context))
}

fn judge(ids: &[String], runs: &[&Run], context: &JudgeContext) -> Judgement {
    let unfinished = |run: &&Run| match &run.attempt {
        Err(aborted) => Some(aborted.error.clone()),
        Ok(executed) => limits::limit_hit(&executed.outcome, &context.effective.limits),
    };
    if let Some(error) = runs.iter().find_map(unfinished) {
        return error.into();
    }
    let mut explainer = Explainer::new(context, None, None);
    let (mut caught, mut explained) = (Vec::new(), None);
    for id in ids {
        let results: Vec<_> = runs.iter().flat_map(|run| results_of(id.trim_start_matches("./"), &run.tests)).collect();
        let unpassed = results.iter().filter(|(_, result)| result.outcome != TestOutcome::Passed);
        let Some((own, result)) = unpassed.max_by_key(|(_, result)| result.outcome) else {
            if results.is_empty() {
                caught.push(Diagnostic::near(format!("{id} is not among the tests that ran"), None));
            }
            continue;
        };
        let fate = match result.outcome {
            TestOutcome::Skipped => "was skipped",
            TestOutcome::ExpectedFailure => "is marked as expected to fail",
            TestOutcome::Failed | TestOutcome::LoadFailed => "fails",
            TestOutcome::NotRun | TestOutcome::Passed => "did not run",
            TestOutcome::Retried => {
                explained = Some(Error::flaky(format!("{own} has to pass, and passes only some of the time.")));
                continue;
            }
        };
        match explainer.explain_test(own, result) {
            Some(cause) => explained = Some(cause),
            None => caught.push(Diagnostic::near(format!("{own} {fate}"), result.location())),
        }
    }
    if !caught.is_empty() {
        let reason =
            format!("A test that has to pass does not: {}.", abbreviated_list(caught.iter().map(|each| &each.text)));
        return TruthSource::Reexecuted.shows(Verdict::required_test_not_passed(reason)).catching(caught);
    }
    let passed = Verdict::required_tests_passed(format!("The tests that have to pass do: {}.", abbreviated_list(ids)));
    explained.map_or_else(|| TruthSource::Reexecuted.shows(passed).citing(ids), Into::into)
}

/// A test's own result, and those of its cases. A file or a class stands for all its tests.
fn results_of<'a>(id: &'a str, run: &'a TestResults) -> impl Iterator<Item = (&'a String, &'a TestResult)> {
    let later = run.results.range(id.to_owned()..).take_while(move |(own, _)| own.starts_with(id));
    later.filter(move |(own, _)| {
        own.len() == id.len() || ["::", "[", "/"].iter().any(|start| own[id.len()..].starts_with(start))
    })
}
