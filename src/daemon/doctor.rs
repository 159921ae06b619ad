//! Whether a claim could run now.

use tokio_util::sync::CancellationToken;

use super::{Service, events::Events, quota::within_storage};
use crate::{
    claim::{Finding, Options, Reason},
    policy::Caller,
    report::Diagnosis,
    sandbox::{Host, Outcome, Task},
    snapshot::{RelPath, Tree},
    state::unwritable,
};

impl Service {
    /// Goes the whole way that a claim would, with an empty workspace and a command that does nothing.
    pub(super) async fn diagnose(&self, caller: &Caller, options: &Options, cancel: &CancellationToken) -> Diagnosis {
        let mut diagnosis = Diagnosis::from(
            Reason::IsolationProved.because("Isolation is proved, and a command ran. Claims can be verified."),
        );
        diagnosis.mode = Some(self.mode);
        let attempt = async {
            let terms = self.terms(caller, options)?;
            diagnosis.policy = Some((&terms).into());
            let (host, pin) = self.image(&terms.image).await?;
            if let Host::Cluster(cluster) = &host {
                cluster.require_rights().await?;
            }
            let _place = self.quotas.place(caller.uid, self.settings().config.per_caller.queued.get())?;
            let _seat = self.seat(caller, &terms, |rules| rules.limits.memory_mib, cancel).await?;
            self.check_storage().await.map_err(|problem| Reason::NoStore.because(problem.reason))?;
            within_storage(self.store.stored_bytes(caller.uid).await?, &self.settings().config.per_caller)
                .map_err(|problem| Reason::NotReady.because(problem.reason))?;
            let task = Task {
                image: diagnosis.image.insert(pin),
                limits: terms.limits,
                runtime: &terms.policy.rules.sandbox.runtime,
                environment: &terms.policy.rules.environment,
                tree: &Tree::default(),
                spool: &self.spool(),
                command: "true",
                directory: &RelPath::default(),
                orders: &Default::default(),
            };
            self.sandboxes
                .run(&host, &task, None, &mut Events::muted().watch(String::new(), Default::default()), cancel)
                .await
        };
        let failure = match attempt.await {
            Ok(executed) => {
                diagnosis.isolation = Some(executed.proof.isolation().clone());
                let ran = matches!(executed.outcome, Outcome::Ended { ending, .. } if ending.exit_code == Some(0));
                (!ran).then(|| Reason::NoImage.because("The image's /bin/sh cannot run `true`. Pin another image."))
            }
            Err(aborted) => {
                diagnosis.isolation = aborted.isolation;
                Some(aborted.finding)
            }
        };
        if let Some(finding) = failure {
            diagnosis.head = finding.into();
        }
        diagnosis
    }

    /// A claim is stored before it runs, and this command is not.
    async fn check_storage(&self) -> Result<(), Finding> {
        self.store.check().await?;
        tempfile::tempfile_in(self.state.path()).map_err(unwritable(self.state.path()))?;
        self.require_room(0)
    }
}
