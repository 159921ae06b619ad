//! One request, from admission to its report. The judge decides; this only fetches what it asks for.

pub(super) mod masking;

use std::{collections::HashMap, io, sync::Arc, thread};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::OnceCell,
    task::{block_in_place, spawn_blocking},
};
use tokio_util::sync::CancellationToken;

use self::masking::Masker;
use super::{
    Service,
    events::Events,
    runs::{Prepared, Runs},
    schema,
    seats::Seat,
    upload::Upload,
};
use crate::{
    audit,
    bundle::{Grounds, Record, Seen},
    claim::{Assertion, Claim, Finding, Reason, RecordedCommand, RunRecord, Status},
    judge::{self, Approvals, Binding, Case, Changes, Judgement, Observations, Role, Step},
    policy::Caller,
    report::{ClaimResult, Mode, Report, RunReport, TreeSummary},
    sandbox::Filling,
    snapshot::{Identity, RelPath, Snapshot},
    state::unwritable,
    study,
};

/// How long a request keeps its seat, from one sandbox to the next, while another caller waits.
const TURN: std::time::Duration = std::time::Duration::from_secs(60);
const EMBEDDED: &str = "That the verifier was out of the claimant's reach: it ran embedded, as the caller's own user.";

impl Service {
    pub(super) async fn verify(
        &self,
        caller: &Caller,
        upload: Upload,
        seat: &Seat,
        events: Events<'_>,
        cancel: &CancellationToken,
    ) -> (Report, Record) {
        let Upload { request, snapshot, spool } = &upload;
        let (trees, spool) = ((snapshot.base.clone(), snapshot.candidate.clone()), Arc::clone(spool));
        let converts_line_endings = snapshot.notes.converts_line_endings;
        // Beside the runs, which do not need it.
        let naming = spawn_blocking(move || {
            let identity = |tree| Identity::of(tree, &spool, converts_line_endings);
            io::Result::Ok((trees.0.as_ref().map(identity).transpose()?, Some(identity(&trees.1)?)))
        });
        let mut record = Record::of(request, snapshot);
        let report = self.judge(caller, upload, seat, events, cancel, &mut record.grounds).await;
        match naming.await.map_err(io::Error::other).flatten() {
            Ok(trees) => (record.base, record.candidate) = trees,
            Err(error) => return (unwritable(self.state.path())(error).into(), Record::default()),
        }
        (report, record)
    }

    async fn judge(
        &self,
        caller: &Caller,
        upload: Upload,
        seat: &Seat,
        events: Events<'_>,
        cancel: &CancellationToken,
        grounds: &mut Option<Grounds>,
    ) -> Report {
        let Upload { mut request, mut snapshot, spool } = upload;
        // Before held-out files join the trees.
        let filling = Filling { caller: caller.uid, tree: snapshot.candidate.clone(), spool: Arc::clone(&spool) };
        let changes = Changes::of(&snapshot, request.base.as_ref());
        let (base, candidate) = (snapshot.base.as_ref().map(TreeSummary::from), TreeSummary::from(&snapshot.candidate));
        let opened = block_in_place(|| {
            let record = RunRecord::parse(&request.run)?;
            Ok((self.docket(caller, &mut request, &record, &mut snapshot, &spool)?, record))
        });
        let (docket, record) = match opened {
            Ok(opened) => opened,
            Err(finding) => return Report::refused(finding, &[]),
        };

        let shown = if docket.secret.is_some() { &[][..] } else { &docket.claims };
        let granted = self.store.granted(caller.uid, &candidate.digest).await;
        let admitted = block_in_place(|| {
            let admitted =
                (self.admit(caller, &mut request, docket.first_command(&record), &snapshot, &spool)?, granted?);
            docket.secret.iter().try_for_each(|name| self.spend_attempt(name, caller)).map(|()| admitted)
        });
        let mut report = match admitted {
            _ if !docket.gating_errors.is_empty() => {
                let mut report = Report::refused(Reason::BadInput.because(docket.gating_errors.join(" ")), shown);
                report.gating_errors = docket.gating_errors;
                report
            }
            Err(finding) => Report::refused(finding, shown),
            Ok(((terms, setting), granted)) => {
                let base = base.as_ref().map(|base| base.digest.clone()).unwrap_or_default();
                // Looked up once, so that the runs, the report and an approval all have the same image.
                let image = docket
                    .first_command(&record)
                    .and_then(|_| setting.image.clone().or_else(|| self.held_pin(&terms.image).ok()));
                let binding = Binding {
                    base,
                    candidate: candidate.digest.clone(),
                    policy: terms.policy.sha256.clone(),
                    image: image.as_ref().map(|pin| pin.id.clone()).unwrap_or_default(),
                };
                let case = Case {
                    record: &record,
                    snapshot: &snapshot,
                    changes: changes.as_ref(),
                    terms: &terms,
                    setting: &setting,
                    approvals: &Approvals { binding, granted, are_masked: false },
                };
                let (refusal, started, budget) = Default::default();
                let events = if docket.secret.is_some() { Events::muted() } else { events };
                let runs = Runs {
                    service: self,
                    caller,
                    case: &case,
                    spool: &spool,
                    filling: &filling,
                    seat,
                    events,
                    cancel,
                    image: OnceCell::new_with(image),
                    refusal,
                    started,
                    budget,
                    audit: Default::default(),
                    done: docket.contract.as_ref().map(|_| Default::default()),
                };
                let (mut report, seen) = judge_all(&runs, &docket.claims).await;
                *grounds = (!terms.is_an_evaluation)
                    .then(|| Grounds::of(&case, &docket.claims, &report.results, seen, docket.contract.clone()));
                if let Some(name) = &docket.secret {
                    report = report.reduced_to_pass_or_fail(name);
                }
                report.policy = Some((&terms).into());
                report.image = runs.image.into_inner();
                report
            }
        };
        report.run_id = record.run_id;
        report.mode = Some(self.mode);
        report.caller_uid = Some(caller.uid);
        report.set_base(request.base);
        report.candidate_commit = snapshot.notes.candidate_commit;
        (report.base, report.candidate) = (base, Some(candidate));
        report.changed_files = changes.iter().flat_map(Changes::paths).cloned().collect();
        if self.mode == Mode::Embedded && report.head.ok {
            report.not_proven.push(EMBEDDED.into());
        }
        report
    }
}

async fn judge_all(runs: &Runs<'_>, claims: &[Claim]) -> (Report, Vec<Seen>) {
    let (mut results, mut not_proven, mut all_seen) = (Vec::new(), Vec::new(), Vec::new());
    let mut masker = Masker::of(runs.case.snapshot, runs.spool);
    for (number, claim) in (1..).zip(claims) {
        let mut seen = Observations::default();
        let mut judgement = match &claim.assertion {
            Ok(assertion) => observe(runs, assertion, &mut seen).await,
            Err(finding) => finding.clone().into(),
        };
        let terms = runs.case.terms;
        seen.runs.retain(|run| run.wanted.role != Role::Hidden || terms.held_out.is_none());
        seen.runs
            .sort_by_key(|run| (seen.studies.iter().position(|(recorded, _)| *recorded == run.recorded), run.wanted));
        masker.mask(&mut judgement, &mut seen);
        let mut reports = Vec::new();
        for (run_number, run) in (1..).zip(std::mem::take(&mut seen.runs)) {
            let (report, logs) = block_in_place(|| RunReport::new(run, &format!("claim-{number}-run-{run_number}")));
            reports.push(report);
            logs.iter().for_each(|log| runs.events.keep(log));
        }
        for limit in &judgement.not_proven {
            if !not_proven.contains(limit) {
                not_proven.push(limit.clone());
            }
        }
        all_seen.push(Seen::of(seen, judgement.finding.status() == Status::Supported));
        results.push(ClaimResult::new(claim, judgement, reports));
    }
    let mut report = Report::of(results);
    report.not_proven = not_proven;
    (report, all_seen)
}

/// Asks the judge again after each observation, so that a run which is no longer needed is never started.
async fn observe(runs: &Runs<'_>, assertion: &Assertion, seen: &mut Observations) -> Judgement {
    let side_by_side = thread::available_parallelism().map_or(1, usize::from);
    let mut prepared = HashMap::new();
    let (mut running, mut started) = (FuturesUnordered::new(), Vec::new());
    // Each run but one is on a seat that nobody else wanted.
    let mut spare_seats = Vec::new();
    loop {
        match block_in_place(|| judge::next(assertion, runs.case, seen)) {
            Step::Done(judgement) if running.is_empty() => return judgement,
            Step::Validate { document, format, rules } => {
                seen.validation =
                    Some(schema::validate(runs.spool, document.as_ref(), format, rules, runs.cancel).await);
            }
            Step::Audit => {
                let Snapshot { base, candidate, .. } = runs.case.snapshot;
                let audit = || audit::of_trees(&base.clone().unwrap_or_default(), candidate, runs.spool);
                seen.audit = Some(runs.audit.get_or_init(|| block_in_place(audit)).clone());
            }
            Step::Study { recorded, directory } if running.is_empty() => {
                let studied = block_in_place(|| prepare(runs, assertion, recorded, directory));
                seen.studies
                    .push((recorded.clone(), studied.as_ref().map(|each| each.study.clone()).map_err(Clone::clone)));
                prepared.extend(studied.map(|each| (recorded, Arc::new(each))));
            }
            step => {
                if let Step::Run { recorded, wanted } = step {
                    if running.is_empty() {
                        runs.cancel.run_until_cancelled(runs.seat.take_turns(TURN)).await;
                    }
                    let candidate =
                        seen.runs.iter().filter(|run| run.recorded == *recorded && run.wanted.role == Role::Candidate);
                    let usual_ms = candidate
                        .filter_map(|run| run.attempt.as_ref().ok()?.outcome.ending())
                        .map(|ending| ending.duration_ms)
                        .max();
                    for wanted in wanted {
                        if running.len() >= side_by_side || started.contains(&(recorded, wanted)) {
                            continue;
                        }
                        spare_seats.extend((!running.is_empty()).then(|| runs.seat.another()).flatten());
                        if running.len() <= spare_seats.len() {
                            started.push((recorded, wanted));
                            let prepared = Arc::clone(&prepared[recorded]);
                            running.push(async move { runs.run(&prepared, wanted, usual_ms.unwrap_or(0)).await });
                        }
                    }
                }
                match running.next().await {
                    Some(run) => seen.runs.push(run),
                    None => return Reason::InstrumentFault.because("The judge asked twice for one run.").into(),
                }
                spare_seats.pop();
            }
        }
    }
}

fn prepare(
    runs: &Runs,
    assertion: &Assertion,
    recorded: &RecordedCommand,
    directory: RelPath,
) -> Result<Prepared, Finding> {
    let (snapshot, terms) = (runs.case.snapshot, runs.case.terms);
    let question = study::Question {
        candidate: &snapshot.candidate,
        base: snapshot.base.as_ref(),
        hidden: snapshot
            .hidden
            .as_ref()
            .filter(|_| !matches!(assertion, Assertion::CheckPasses { exit_code_only: true, .. })),
        spool: runs.spool,
        command: &recorded.command,
        directory: &directory,
        rules: &terms.policy.rules.split,
        mutant_budget: if terms.tries_mutants() { terms.policy.rules.mutation.budget } else { 0 },
    };
    let (study, trees) = study::study(&question).map_err(unwritable(runs.service.state.path()))?;
    Ok(Prepared { recorded: recorded.clone(), directory, study, trees })
}
