//! Compiled into `sandbox`, and only by the test beside this file. Each marked line must get its error.

#![allow(dead_code, unused)]

use super::{
    Task, Watcher,
    session::{IsolatedSession, Session},
};
use crate::{
    judge::Judgement,
    model::{
        Error, Reason, Verdict,
        report::TruthSource,
        run::{CompletedRuns, Executed, Run},
    },
};

fn tests_pass_with_no_run() -> Verdict {
    Verdict::tests_passed((), "") // E0308
}

fn completed_runs_from_nothing() -> CompletedRuns {
    CompletedRuns(false) // E0423
}

fn any_code_as_a_verdict() -> Verdict {
    Verdict::recorded(Reason::TestsPassed, "") // E0624
}

fn another_code_for_a_verdict(verdict: &mut Verdict) {
    verdict.code = Reason::TestsPassed; // E0616
}

fn an_error_that_supports() -> Error {
    Error::tests_passed("") // E0599
}

fn a_judgement_from_outside_the_judge(verdict: Verdict) -> Judgement {
    TruthSource::Reexecuted.shows(verdict) // E0624
}

fn a_verdict_as_a_judgement(verdict: Verdict) -> Judgement {
    Judgement::from(verdict) // E0277
}

fn another_verdict_for_a_judgement(judgement: &mut Judgement, verdict: Verdict) {
    judgement.verdict = verdict; // E0616
}

fn a_run_before_the_check(session: &mut Session, task: &Task, watcher: &mut dyn Watcher) {
    session.run(task, Vec::new(), watcher); // E0599
}

fn another_sandboxs_check(passed: &mut IsolatedSession, unchecked: Session) {
    passed.session = unchecked; // E0616
}

fn a_run_on_the_record_of_a_past_one(past: &mut Executed, task: &Task, watcher: &mut dyn Watcher) {
    past.run(task, Vec::new(), watcher); // E0599
}

fn the_right_ways_compile(runs: &[&Run], passed: &mut IsolatedSession, task: &Task, watcher: &mut dyn Watcher) {
    CompletedRuns::of(runs, |_| false).map(|completed| Verdict::tests_passed(completed, ""));
    Judgement::from(Error::not_run(""));
    passed.run(task, Vec::new(), watcher);
}
