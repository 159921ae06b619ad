//! One request, from admission to its report. The judge decides; this only fetches what it asks for.

use tokio_util::sync::CancellationToken;

use super::{Caller, Event, Service, events::Events, schema};
use crate::{
    claim::{Claim, Claims, Finding, Reason, RecordedCommand, Request, RunRecord, Status},
    images::Pin,
    judge::{self, Case, Changes, Observations, Run, Step},
    policy::Terms,
    report::{ClaimResult, Mode, Report, RunReport},
    runners::Collector,
    sandbox::{Aborted, Task, docker::Engine},
    snapshot::{RelPath, Snapshot, Spool},
};

const MAX_RUNS: usize = 50;
const EMBEDDED: &str = "That the verifier was out of the claimant's reach: it ran embedded, as the caller's own user.";

pub struct Upload {
    pub request: Request,
    pub snapshot: Snapshot,
    pub spool: Spool,
}

impl Service {
    pub(super) async fn verify(
        &self,
        caller: Caller,
        upload: Upload,
        events: &Events,
        cancel: &CancellationToken,
    ) -> Report {
        let Upload { request, snapshot, spool } = upload;
        let parsed = RunRecord::parse(&request.run).and_then(|record| Ok((record, Claims::parse(&request.claims)?)));
        let (record, claims) = match parsed {
            Ok(documents) => documents,
            Err(finding) => return finding.into(),
        };
        let changes = Changes::of(&snapshot, request.base.as_ref());
        let gating_errors = claims.gating_errors(&record);

        let mut report = match self.admit(&request) {
            _ if !gating_errors.is_empty() => {
                let mut report = Report::refused(Reason::BadInput.because(gating_errors.join(" ")), &claims.claims);
                report.gating_errors = gating_errors;
                report
            }
            Err(finding) => Report::refused(finding, &claims.claims),
            Ok(terms) => {
                let case = Case { record: &record, snapshot: &snapshot, changes: changes.as_ref(), terms: &terms };
                let verification = Verification {
                    service: self,
                    case,
                    spool: &spool,
                    events,
                    cancel,
                    image: None,
                    refusal: None,
                    runs: 0,
                    held_bytes: 0,
                };
                verification.judge_all(&claims.claims).await
            }
        };
        report.run_id = record.run_id;
        report.mode = Some(self.mode);
        report.caller_uid = Some(caller.uid);
        report.set_base(request.base);
        report.base = snapshot.base.as_ref().map(Into::into);
        report.candidate = Some((&snapshot.candidate).into());
        report.changed_files = changes.iter().flat_map(Changes::paths).cloned().collect();
        if self.mode == Mode::Embedded && report.head.ok {
            report.not_proven.push(EMBEDDED.into());
        }
        report
    }

    fn admit(&self, request: &Request) -> Result<Terms, Finding> {
        let policy = self.policies.get(request.options.policy.as_deref())?;
        policy.admit_base(request.base.as_ref())?;
        policy.admit(&request.options)
    }
}

struct Verification<'a> {
    service: &'a Service,
    case: Case<'a>,
    spool: &'a Spool,
    events: &'a Events,
    cancel: &'a CancellationToken,
    /// Looked up once, so that every run of a request uses the image that its report names.
    image: Option<(Engine, Pin)>,
    /// Once one sandbox could not be proved, nothing else is tried.
    refusal: Option<Aborted>,
    runs: usize,
    held_bytes: usize,
}

impl<'a> Verification<'a> {
    async fn judge_all(mut self, claims: &'a [Claim]) -> Report {
        let (mut results, mut not_proven) = (Vec::new(), Vec::new());
        for (claim_index, claim) in claims.iter().enumerate() {
            let mut seen = Observations::default();
            let judgement = loop {
                let step = match &claim.assertion {
                    Ok(assertion) => tokio::task::block_in_place(|| judge::next(assertion, &self.case, &seen)),
                    Err(finding) => Step::Done(finding.clone().into()),
                };
                match step {
                    Step::Done(judgement) => break judgement,
                    Step::Run { recorded, directory } => seen.runs.push(self.run(recorded, &directory).await),
                    Step::Validate { document, format, schema } => {
                        seen.validation =
                            Some(schema::validate(self.spool, &document, format, schema, self.cancel).await);
                    }
                }
            };
            let mut runs = Vec::new();
            for (run_index, run) in seen.runs.into_iter().enumerate() {
                let name = format!("claim-{}-run-{}", claim_index + 1, run_index + 1);
                let (run, logs) = RunReport::new(run, &name, self.case.terms.limits.kept_output_kib << 10);
                runs.push(run);
                for log in logs {
                    self.events.send(Event::Log(log)).await;
                }
            }
            for limit in &judgement.not_proven {
                if !not_proven.contains(limit) {
                    not_proven.push(limit.clone());
                }
            }
            results.push(ClaimResult::new(claim, judgement, runs));
        }
        let mut report = Report::of(results);
        report.policy = Some(self.case.terms.into());
        report.image = self.image.map(|(_, pin)| pin);
        report.not_proven = not_proven;
        report
    }

    async fn run(&mut self, recorded: &RecordedCommand, directory: &RelPath) -> Run {
        let mut watcher = self.events.watch(&recorded.command, Collector::after(self.held_bytes));
        self.runs += 1;
        let attempt = async {
            self.refusal.clone().map_or(Ok(()), Err)?;
            if self.runs > MAX_RUNS {
                return Err(Reason::TooLarge
                    .because(format!("A request may rerun {MAX_RUNS} commands. Split the claims."))
                    .into());
            }
            let terms = self.case.terms;
            let (engine, image) = match &mut self.image {
                Some(known) => known,
                unknown => unknown.insert(self.service.image(&terms.image).await?),
            };
            let task = Task {
                image,
                limits: terms.limits,
                environment: &terms.policy.rules.environment,
                tree: &self.case.snapshot.candidate,
                spool: self.spool,
                command: &recorded.command,
                directory,
            };
            self.service.sandboxes.run(engine, &task, &mut watcher, self.cancel).await
        }
        .await;
        if let Err(aborted) = &attempt
            && aborted.finding.status() == Status::UnsupportedEnvironment
        {
            self.refusal = Some(aborted.clone());
        }
        self.held_bytes = watcher.collector.held_bytes();
        Run { recorded: recorded.clone(), attempt, tests: watcher.collector.finish() }
    }
}
