//! Carries out the runs that the judge asks for, in one request.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    Event,
    admission::OtherImages,
    base_cache::CachedRun,
    events::{Counter, Events},
    history::History,
    scenarios::Script,
    scheduler::Slot,
    scouting::{Leads, Selection},
    shards,
    verification::Verifier,
};
use crate::{
    analysis::Trees,
    ecosystems,
    judge::JudgeContext,
    model::{
        Error, Reason, Status,
        analysis::{Analysis, Mutant},
        audit::Audit,
        claim::RecordedCommand,
        contract::{Check, Contract, Preparation},
        policy::{Caller, Limits},
        report::Mode,
        run::{Aborted, Executed, Role, Run, RunKey, Sharding, TestOutcome, TestResults},
        tree::{RelPath, Tree},
    },
    runners::{AdapterOptions, Budget, Collector, Shard},
    sandbox::{Pooling, Preload, Task, docker::HeldImage},
    secrets::mask_text,
    snapshot::RequestBlobs,
};

const MAX_RUNS: usize = 300;
const MAX_FAILURES_OF_A_PROBE: usize = 2000;
const MAX_ENGINE_FAULTS: usize = 4;

/// All that the runs of one request share.
pub struct Runs<'a> {
    pub verifier: &'a Verifier,
    pub caller: &'a Caller,
    pub context: &'a JudgeContext<'a>,
    pub blobs: &'a RequestBlobs,
    pub preload: &'a Preload,
    pub slot: &'a Slot,
    pub events: Events<'a>,
    pub cancel: &'a CancellationToken,
    /// Looked up once, so that every run of a request uses the image that its report names.
    pub image: OnceCell<HeldImage>,
    pub others: &'a OtherImages,
    /// The contract whose variables, services and set-up the commands get.
    pub preparing: Option<&'a Contract>,
    /// Once one sandbox could not be proved, nothing else is tried.
    pub refusal: OnceLock<Aborted>,
    /// With `--fail-fast`, set once a claim's tests have failed.
    pub has_regressed: AtomicBool,
    /// Whether a candidate's results may serve later requests. Not if they could hold secrets or held-out tests.
    pub is_to_be_kept: bool,
    pub started: AtomicUsize,
    /// Held by the run whose tests the caller hears counted.
    pub counting: tokio::sync::Mutex<()>,
    pub budget: Budget,
    /// Every claim that asks for one gets the same.
    pub audit: OnceLock<Result<Audit, Error>>,
    pub contract: Option<&'a Contract>,
    /// Kept where two claims are likely to be about one command.
    pub done: Option<Mutex<Vec<(RelPath, Run)>>>,
}

/// One command, with what was worked out for it before any run.
pub struct Prepared {
    pub recorded: RecordedCommand,
    pub directory: RelPath,
    pub analysis: Analysis,
    pub trees: Trees,
    pub preparation: Preparation,
    pub stand_ins: BTreeSet<String>,
    pub leads: Leads,
    pub shards: usize,
    pub script: Option<Script>,
    /// Whether another claim of the same command would have the same trees and orders.
    pub shares_its_runs: bool,
}

/// One run to make.
pub struct Order {
    pub key: RunKey,
    /// How long the whole command takes, if that is known.
    pub usual_ms: u64,
    pub selection: Option<Selection>,
    pub cancel: CancellationToken,
}

/// What came of starting a command.
pub struct Attempt {
    pub executed: Result<Executed, Aborted>,
    pub tests: TestResults,
    pub durations: Vec<(String, u64)>,
}

impl From<Aborted> for Attempt {
    fn from(aborted: Aborted) -> Self {
        Self { executed: Err(aborted), tests: TestResults::default(), durations: Vec::new() }
    }
}

impl Runs<'_> {
    pub async fn run(&self, prepared: &Prepared, order: &Order) -> Run {
        let done = self.done.as_ref().filter(|_| prepared.shares_its_runs);
        let done = || done.map(|done| done.lock().expect("no panic under this lock"));
        let is_the_same = |(directory, run): &&(RelPath, Run)| {
            (directory, &run.recorded.command, run.wanted)
                == (&prepared.directory, &prepared.recorded.command, order.key)
        };
        let earlier =
            done().filter(|_| self.refusal.get().is_none()).and_then(|done| done.iter().find(is_the_same).cloned());
        if let Some((_, run)) = earlier {
            return Run { recorded: prepared.recorded.clone(), is_cached: true, ..run };
        }
        let run = self.run_afresh(prepared, order).await;
        if let Some(done) = done().as_mut().filter(|_| !order.cancel.is_cancelled()) {
            done.push((prepared.directory.clone(), run.clone()));
        }
        run
    }

    /// The contract's checks that have this command, and so share its runs.
    pub fn checks_of(&self, recorded: &RecordedCommand) -> impl Iterator<Item = &Check> + Clone {
        let checks = self.contract.iter().flat_map(|contract| contract.checks.values());
        checks.filter(|check| check.command.trim() == recorded.command)
    }

    pub fn history(&self, recorded: &RecordedCommand) -> History<'_> {
        History::of(&self.verifier.state, self.caller.uid, self.context.snapshot, recorded)
    }

    async fn run_afresh(&self, prepared: &Prepared, order: &Order) -> Run {
        let mut tries = 0;
        let (Attempt { executed, tests, .. }, is_cached) = loop {
            let tried = self.attempt(prepared, order).await.unwrap_or_else(|aborted| (aborted.into(), false));
            tries += 1;
            if tries > MAX_ENGINE_FAULTS || !self.may_try_again(&tried.0, &order.cancel).await {
                break tried;
            }
        };
        if let Some(aborted) =
            executed.as_ref().err().filter(|own| own.error.status() == Status::UnsupportedEnvironment)
        {
            self.refusal.get_or_init(|| aborted.clone());
        }
        Run { recorded: prepared.recorded.clone(), wanted: order.key, is_cached, attempt: executed, tests }
    }

    /// The command cannot reach its supervisor, so it cannot earn itself a second chance this way.
    async fn may_try_again(&self, attempt: &Attempt, cancel: &CancellationToken) -> bool {
        let is_the_engines = |aborted: &Aborted| match aborted.error.code() {
            Reason::InstrumentFault => true,
            // A cluster has been waited for already.
            Reason::NoEngine => self.verifier.hosts.cluster.is_none(),
            // With no measurement, the sandbox was lost before it could answer.
            Reason::IsolationFailed => aborted.isolation.is_none(),
            _ => false,
        };
        if self.verifier.mode == Mode::Embedded || !attempt.executed.as_ref().is_err_and(is_the_engines) {
            return false;
        }
        tracing::warn!("waiting for the engine");
        self.events.announce(&Event::Stage("waiting for the engine".into()));
        self.verifier.hosts.engine_is_back(cancel).await
    }

    /// Also says whether it came from the cache.
    async fn attempt(&self, prepared: &Prepared, order: &Order) -> Result<(Attempt, bool), Aborted> {
        let (effective, RunKey { role, number }) = (self.context.effective, order.key);
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        let look_up = async || self.verifier.images.image(&effective.image).await.map(|(_, image)| image);
        let (host, own) = (self.verifier.hosts.host()?, self.image.get_or_try_init(look_up).await?);
        let image_for = |role| self.others.for_run(&prepared.recorded, role).map_or(Ok(own), Result::as_ref);
        let task = Task {
            image: image_for(role).map_err(Error::clone)?,
            limits: limits_for(order, effective.limits),
            runtime: &effective.policy.rules.sandbox.runtime,
            environment: &effective.policy.rules.environment,
            tree: &*self.tree(prepared, order.key)?,
            blobs: self.blobs,
            command: &prepared.recorded.command,
            directory: &prepared.directory,
            orders: &self.orders(prepared, role, Some(order))?,
        };
        let base_orders = self.orders(prepared, Role::Base, None)?;
        let as_a_base = |image, tree| {
            let task = Task { image, tree, orders: &base_orders, ..task };
            CachedRun::for_task(&self.verifier.state, self.caller.uid, &task, host.is_cluster())
        };
        // Repeats are asked for to see whether results vary, which a cached one cannot show.
        let is_the_only = effective.repeat == 1 && number == 1;
        if role == Role::Base
            && is_the_only
            && let Some((executed, tests)) = as_a_base(task.image, task.tree).read()
            // A test may pass in a shard, and fail in one process.
            && (prepared.shards > 1 || !matches!(tests.sharding, Some(Sharding::Split(_))))
        {
            return Ok((Attempt { executed: Ok(executed), tests, durations: Vec::new() }, true));
        }

        let attempt = if prepared.shards > 1 && is_the_only && matches!(role, Role::Candidate | Role::Guarded) {
            let base = || as_a_base(image_for(Role::Base).ok()?, self.context.snapshot.base.as_ref()?).read();
            self.in_shards(prepared, &task, order, || base().map(|(_, tests)| tests)).await
        } else {
            self.execute(prepared, &task, order).await.unwrap_or_else(Attempt::from)
        };
        let may_be_kept = self.is_to_be_kept && prepared.shares_its_runs && !attempt.tests.runners.is_empty();
        if let Ok(executed) = &attempt.executed
            && is_the_only
            && (role == Role::Base
                || (role == Role::Candidate && may_be_kept && is_like_a_survey(&task, executed, &attempt.tests)))
        {
            as_a_base(task.image, task.tree).write(executed, &attempt.tests);
        }
        if may_be_kept {
            self.history(&prepared.recorded).add(role, &attempt);
        }
        Ok((attempt, false))
    }

    /// Anything short of a clean pass in every shard is settled by a whole run.
    async fn in_shards(
        &self,
        prepared: &Prepared,
        task: &Task<'_>,
        order: &Order,
        base: impl FnOnce() -> Option<TestResults>,
    ) -> Attempt {
        let (count, durations) = (prepared.shards, &self.history(&prepared.recorded).read().durations);
        let of_a_part = Order { selection: None, cancel: order.cancel.child_token(), ..*order };
        let part = async |index| {
            let orders = AdapterOptions {
                shard: Some(Shard { index, count, durations: durations.clone() }),
                ..task.orders.clone()
            };
            self.execute(prepared, &Task { orders: &orders, ..*task }, &of_a_part).await.unwrap_or_else(Attempt::from)
        };
        let run_whole = async || self.execute(prepared, task, order).await.unwrap_or_else(Attempt::from);
        let ecosystem = ecosystems::named(&task.image.name);
        let (mut whole, why) = if ecosystem.is_some_and(|own| own.runners().iter().all(|runner| !runner.can_be_split)) {
            (run_whole().await, shards::CANNOT_BE_SPLIT)
        } else {
            match shards::run_all(count, self.slot, &of_a_part.cancel, part).await {
                Err(part) if part.executed.is_err() => return *part,
                // Its runner has ignored the order, and run every test.
                Err(part) if part.tests.shares.is_empty() && !part.tests.runners_with_passes.is_empty() => {
                    (*part, shards::CANNOT_BE_SPLIT)
                }
                Err(_) => (run_whole().await, shards::DID_NOT_PASS),
                Ok(parts) => {
                    let base = base().filter(|_| order.key.role == Role::Candidate).unwrap_or_default();
                    let is_old = |id: &str| base.outcome_of(id).is_some_and(TestOutcome::is_failure);
                    match shards::join(parts, |id| is_old(id) && self.leaves_out(&prepared.recorded, id)) {
                        Ok(joined) => return joined,
                        Err(why) => (run_whole().await, why),
                    }
                }
            }
        };
        whole.tests.sharding = Some(Sharding::Whole(why.into()));
        whole
    }

    /// Whether no claim is refuted by this test's failing, as it did at base.
    fn leaves_out(&self, recorded: &RecordedCommand, id: &str) -> bool {
        let (effective, mut checks) = (self.context.effective, self.checks_of(recorded));
        let is_excused = |check: &Check| check.no_regressions || check.known_failures.contains_key(id);
        effective.must_pass.is_empty() && (effective.no_regressions || checks.any(is_excused))
    }

    /// In one sandbox.
    async fn execute(&self, prepared: &Prepared, task: &Task<'_>, order: &Order) -> Result<Attempt, Aborted> {
        let (effective, role) = (self.context.effective, order.key.role);
        if self.started.fetch_add(1, Ordering::Relaxed) >= MAX_RUNS {
            let reason = format!("A request may start {MAX_RUNS} sandboxes. Split the claims, or repeat them less.");
            return Err(Error::too_large(reason).into());
        }
        let secret = effective.held_out.as_ref().filter(|_| role == Role::Hidden);
        if let Some(name) = secret.as_ref() {
            self.verifier.spend_attempt(name, self.caller)?;
        }
        let mut label = order.key.label(&mask_text(task.command), effective.repeat);
        label.extend(task.orders.shard.iter().map(|shard| format!(", shard {} of {}", shard.index + 1, shard.count)));
        let budget = if role.is_a_break() || role.is_a_scout() { Budget::default() } else { self.budget.clone() };
        let mut watcher =
            if secret.is_some() { Events::muted() } else { self.events }.watch(label, Collector::within(budget));
        let is_whole = task.orders.only.is_none() && task.orders.shard.is_none();
        let expected = if is_whole { self.history(&prepared.recorded).read().test_count } else { 0 };
        watcher.keeps_the_file = prepared.script.is_some();
        watcher.counter = Some(Counter::new(&self.counting, expected));
        let (host, pooling) =
            (self.verifier.hosts.host()?, Pooling { policy_sha256: &effective.policy.sha256, preload: self.preload });
        // It is large, and each caller would otherwise hold a copy on the stack.
        let run = Box::pin(self.verifier.hosts.sandboxes.run(&host, task, Some(pooling), &mut watcher, &order.cancel));
        let executed = run.await;
        let calls = std::mem::take(&mut watcher.collector.model_calls);
        let (durations, mut tests) = (watcher.collector.take_durations(), watcher.collector.finish());
        if let Some(script) = &prepared.script {
            tests.trace = Some(Box::pin(script.trace(&watcher.file, &calls, self.blobs, &order.cancel)).await.into());
        }
        if role == Role::Mutant {
            let failures = tests.with(TestOutcome::is_failure).take(5);
            tests.results = failures.map(|(id, result)| (id.clone(), result.clone())).collect();
        } else if role.is_a_break() {
            let failures = tests.with(TestOutcome::is_failure).take(MAX_FAILURES_OF_A_PROBE);
            tests.results = failures.map(|(id, result)| (id.clone(), result.outcome.into())).collect();
        }
        Ok(Attempt { executed, tests, durations })
    }

    fn tree<'t>(&'t self, prepared: &'t Prepared, wanted: RunKey) -> Result<Cow<'t, Tree>, Error> {
        let snapshot = self.context.snapshot;
        let missing = || Error::instrument_fault(format!("There is no tree for the {:?} run.", wanted.role));
        let (comparison, index) = (prepared.analysis.comparison.as_ref(), wanted.number - 1);
        let probe = comparison.and_then(|comparison| comparison.probes.get(index));
        let broken = |mutant: Option<Mutant>, whole| {
            let tree = mutant.ok_or_else(missing)?.applied_to(whole, self.blobs);
            tree.map(Cow::Owned).map_err(crate::state::unwritable(self.verifier.state.path()))
        };
        Ok(Cow::Borrowed(match wanted.role {
            Role::Candidate | Role::Scout => &snapshot.candidate,
            Role::Base | Role::BaseScout => snapshot.base.as_ref().ok_or_else(missing)?,
            Role::Guarded => &prepared.trees.guarded,
            Role::Red => &prepared.trees.red,
            Role::Hidden => &prepared.trees.hidden,
            Role::Mutant => {
                return broken(comparison.and_then(|own| own.mutants.get(index)).cloned(), &snapshot.candidate);
            }
            Role::CandidateProbe => return broken(probe.map(|probe| probe.mutant.clone()), &snapshot.candidate),
            Role::GuardedProbe => {
                let mutant = probe.map(|probe| Mutant { mutation: probe.in_guarded.clone(), ..probe.mutant.clone() });
                return broken(mutant, &prepared.trees.guarded);
            }
        }))
    }

    fn orders(&self, prepared: &Prepared, role: Role, order: Option<&Order>) -> Result<AdapterOptions, Error> {
        let only =
            prepared.analysis.held_out.as_ref().filter(|_| role == Role::Hidden).map(|held_out| held_out.files.clone());
        if only.iter().flatten().map(|file| file.len() + 1).sum::<usize>() > AdapterOptions::MAX_ONLY_BYTES {
            return Err(Error::too_large("The held-out tests are in too many files. Split them."));
        }
        let selection = order.and_then(|order| order.selection.as_ref());
        let word = || std::iter::repeat_with(fastrand::lowercase).take(14).collect();
        Ok(AdapterOptions {
            plant: matches!(role, Role::Candidate | Role::Hidden).then(word),
            survey: !matches!(role, Role::Candidate | Role::Mutant) || prepared.analysis.goes_on_after_failures,
            only: only.or(selection.map(|own| own.files.clone())),
            tests: selection.map(|own| own.ids.clone()),
            stops: order.is_some_and(|order| order.key == RunKey::SCOUT),
            shard: None,
            is_a_scenario: prepared.script.is_some(),
            fixture: prepared.script.as_ref().and_then(|script| script.fixture.clone()),
            archive: None,
            stand_ins: prepared.stand_ins.clone(),
            tag: self.context.snapshot.notes.tag.clone(),
            preparation: prepared.preparation.clone(),
            commits_first: prepared.analysis.calls_git,
            junit_xml: self.context.effective.policy.rules.results.junit_path(&prepared.directory)?,
        })
    }
}

fn limits_for(order: &Order, limits: Limits) -> Limits {
    let within = |seconds: u64| Limits { timeout_seconds: limits.timeout_seconds.min(seconds), ..limits };
    match order.key {
        // A break often makes a loop endless, so a mutant gets a few times what the candidate took.
        RunKey { role, .. } if role.is_a_break() => {
            Limits { kept_output_kib: 4, ..within(10 + 4 * order.usual_ms / 1000) }
        }
        // Where nothing is wrong, it only takes a core from the other runs.
        RunKey::SCOUT => within(15 + order.usual_ms / 2000),
        _ => limits,
    }
}

/// A run that went to its end shows all that a base's run would. One that was rigged to pass does not.
fn is_like_a_survey(task: &Task, executed: &Executed, tests: &TestResults) -> bool {
    executed.outcome.ending().is_some_and(|ending| ending.exit_code == Some(0))
        && (task.orders.survey || tests.counts.failed == 0)
        && tests.gap_besides_failures().is_none()
        && (tests.counts.not_run, tests.counts.retried) == (0, 0)
        && tests.can_fail()
}
