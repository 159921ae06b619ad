//! Runs a plan. All its attempts share one sandbox, so that files carry from each to the next.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use serde_json::json;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::{Service, admission::Admission, events::Events, masking::Masker, upload::Upload};
use crate::{
    judge,
    model::{
        Error, Status, Verdict,
        claim::{Plan, RecordedCommand, Step, Target},
        policy::{Caller, Limits},
        report::{
            RunReport,
            plan::{Attempt, PlanReport, StepReport},
        },
        run::{Outcome, Role, Run, RunKey},
    },
    protocol::WORKSPACE,
    runners::{AdapterOptions, Collector},
    sandbox::{Sandbox, Task, unless_cancelled},
    text::counted,
};

/// A plan holds its slot throughout, so it gets this many of the policy's time-outs in all.
const TIMEOUTS_IN_ALL: u64 = 6;
const KEPT_OUTPUT_KIB: u64 = 64;

struct Runner<'a> {
    sandbox: Sandbox,
    task: Task<'a>,
    report: &'a mut PlanReport,
    masker: Masker,
    deadline: Instant,
    /// The kernel counts these for the whole sandbox: processes killed for memory, and forks refused.
    limits_hit: (u64, u64),
    cancel: &'a CancellationToken,
}

impl Service {
    pub(super) async fn run_plan(
        &self,
        caller: &Caller,
        upload: Upload,
        cancel: &CancellationToken,
    ) -> Result<PlanReport, Error> {
        let Upload { mut request, snapshot, blobs } = upload;
        let plan = Plan::parse(&request.run)?;
        let first = plan.targets().next().expect("a plan has a target");
        request.options.exit_code_only = true;
        request.options.timeout_seconds = None;
        let Admission { effective, image, .. } =
            block_in_place(|| self.verifier.admit(caller, &mut request, &[recorded(first)], None, &snapshot, &blobs))?;
        let longest = effective.limits.timeout_seconds;
        for target in plan.targets() {
            effective.policy.admit_command(&target.command)?;
            let problem = snapshot.candidate.resolve(&target.working_dir).err();
            problem.map_or(Ok(()), |problem| Err(Error::bad_input(format!("The working folder {problem}."))))?;
        }
        let _slot = self.queue.slot(caller, &effective, |rules| rules.limits.memory_mib, cancel).await?;
        let (host, stock) = self.images.image(&effective.image).await?;
        let image = image.unwrap_or(stock);
        self.store.audit(
            caller.uid,
            "plan_started",
            json!({"plan_id": plan.plan_id, "policy": effective.policy.name}),
        )?;

        let mut report = PlanReport::from(Error::pending(""));
        let task = Task {
            image: &image,
            runtime: &effective.policy.rules.sandbox.runtime,
            limits: Limits {
                kept_output_kib: effective.limits.kept_output_kib.min(KEPT_OUTPUT_KIB),
                ..effective.limits
            },
            environment: &effective.policy.rules.environment,
            tree: &snapshot.candidate,
            blobs: &blobs,
            command: "",
            directory: &first.working_dir,
            orders: &AdapterOptions::default(),
        };
        let verdict = match self.hosts.sandboxes.open(&host, &task, cancel).await {
            Ok(sandbox) => {
                report.isolation = Some(sandbox.isolation().clone());
                let deadline = Instant::now() + Duration::from_secs(TIMEOUTS_IN_ALL * longest);
                let masker = Masker::of(&snapshot, &blobs);
                let mut runner =
                    Runner { sandbox, task, report: &mut report, masker, deadline, limits_hit: (0, 0), cancel };
                let outcome = runner.run(&plan).await;
                runner.sandbox.remove().await;
                outcome.unwrap_or_else(|verdict| verdict)
            }
            Err(aborted) => {
                report.isolation = aborted.isolation;
                aborted.error.into()
            }
        };
        (report.head, report.plan_id, report.mode) = (verdict.into(), plan.plan_id.clone(), Some(self.mode));
        (report.policy, report.image) = (Some((&effective).into()), Some(image.pin));
        report.not_proven = vec!["That any test passed: a plan goes by exit statuses alone.".into()];
        Ok(report)
    }
}

impl Runner<'_> {
    async fn run(&mut self, plan: &Plan) -> Result<Verdict, Verdict> {
        for step in &plan.steps {
            let mut own =
                StepReport { step_id: step.id.clone(), description: step.description.clone(), ..StepReport::default() };
            let outcome = self.step(step, &mut own).await;
            self.report.steps.push(own);
            outcome?;
        }
        Ok(Verdict::exited_zero(format!("The plan's {} succeeded.", counted(plan.steps.len(), "step"))))
    }

    async fn step(&mut self, step: &Step, own: &mut StepReport) -> Result<(), Verdict> {
        let mut obstacle = None;
        for target in &step.targets {
            for number in 1.. {
                let (mut attempt, limit) = self.attempt(target, number).await?;
                attempt.succeeded =
                    limit.is_none() && attempt.exit_code.is_some_and(|code| step.success_exit_codes.contains(&code));
                let delay =
                    target.delay_after(number, attempt.exit_code, fastrand::f64()).filter(|_| !attempt.succeeded);
                (attempt.retry_scheduled, attempt.next_delay_seconds) =
                    (delay.is_some(), delay.map(|delay| delay.as_secs_f64()));
                own.ok = attempt.succeeded;
                own.attempts.push(attempt);
                own.notes.extend(limit.iter().map(|limit| format!("{}, attempt {number}: {limit}", target.name)));
                if let Some(malformed) = limit.clone().filter(|limit| limit.status() == Status::Invalid) {
                    return Err(malformed.into());
                }
                obstacle = obstacle.or(limit);
                if own.ok {
                    own.winner = Some(target.name.clone());
                    return Ok(());
                }
                let Some(delay) = delay else { break };
                self.time_left_after(delay)?;
                unless_cancelled(self.cancel, tokio::time::sleep(delay).map(Ok)).await?;
            }
        }
        let failed = format!("No target of the step {:?} succeeded.", step.id);
        // A target that a limit stopped might have.
        Err(obstacle
            .map_or(Verdict::command_failed(&failed), |limit| limit.reworded(format!("{failed} {limit}")).into()))
    }

    /// With the limit that it hit, if any.
    async fn attempt(&mut self, target: &Target, number: u64) -> Result<(Attempt, Option<Error>), Error> {
        let timeout_seconds =
            target.timeout_seconds.min(self.task.limits.timeout_seconds).min(self.time_left_after(Duration::ZERO)?);
        let limits = Limits { timeout_seconds, ..self.task.limits };
        let task = Task { command: &target.command, directory: &target.working_dir, limits, ..self.task };
        let mut watcher = Events::muted().watch(String::new(), Collector::default());
        let mut executed =
            self.sandbox.execute(&task, &mut watcher, self.cancel).await.map_err(|aborted| aborted.error)?;
        if let Outcome::Ended { ending, .. } = &mut executed.outcome {
            // A Pod shows only whether the process limit was ever reached, so that counts for every later attempt.
            let counted = if self.sandbox.recipe.host.is_cluster() { 0 } else { ending.forks_refused };
            let before = std::mem::replace(&mut self.limits_hit, (ending.oom_kills, counted));
            (ending.oom_kills, ending.forks_refused) =
                (ending.oom_kills.saturating_sub(before.0), ending.forks_refused.saturating_sub(before.1));
        }
        let limit = judge::limit_hit(&executed.outcome, &limits);
        let wanted = RunKey { role: Role::Candidate, number: number as usize };
        let mut run = Run {
            recorded: recorded(target),
            wanted,
            is_cached: false,
            attempt: Ok(executed),
            tests: Default::default(),
        };
        self.masker.mask_run(&mut run);
        let (run, logs) =
            block_in_place(|| RunReport::new(run, &format!("attempt-{}", self.report.logs.len() / 2 + 1)));
        self.report.logs.extend(logs);
        let Some(execution) = run.execution else {
            return Err(limit.unwrap_or_else(|| Error::instrument_fault("The sandbox reported no end.")));
        };
        let attempt = Attempt {
            target_name: target.name.clone(),
            attempt: number,
            command: run.command,
            cwd: format!("{WORKSPACE}/{}", target.working_dir).trim_end_matches("/.").into(),
            exit_code: execution.exit_code,
            timed_out: execution.timed_out,
            succeeded: false,
            stdout_path: execution.stdout.log,
            stderr_path: execution.stderr.log,
            started_at: execution.started_at,
            finished_at: execution.started_at + Duration::from_millis(execution.duration_ms),
            duration_ms: execution.duration_ms,
            retry_scheduled: false,
            next_delay_seconds: None,
        };
        Ok((attempt, limit))
    }

    /// In whole seconds.
    fn time_left_after(&self, wait: Duration) -> Result<u64, Error> {
        let left = self.deadline.saturating_duration_since(Instant::now()).saturating_sub(wait).as_secs();
        Some(left).filter(|left| *left > 0).ok_or_else(|| {
            let most = TIMEOUTS_IN_ALL * self.task.limits.timeout_seconds;
            Error::timed_out(format!(
                "A plan may take {most} s in all, waits included. Shorten it, or raise `limits.timeout_seconds`."
            ))
        })
    }
}

fn recorded(target: &Target) -> RecordedCommand {
    RecordedCommand {
        command: target.command.clone(),
        working_dir: target.working_dir.to_string(),
        declared_exit_code: None,
    }
}
