//! Whether a claim could run now.

use tokio_util::sync::CancellationToken;

use super::{Service, events::Events, quota::within_storage};
use crate::{
    model::{
        Error, Verdict,
        claim::Options,
        policy::Caller,
        report::Diagnosis,
        run::Outcome,
        tree::{RelPath, Tree},
    },
    sandbox::{Host, Task},
    snapshot::RequestBlobs,
    state::unwritable,
};

impl Service {
    /// Goes the whole way that a claim would, with an empty workspace and a command that does nothing.
    pub(super) async fn diagnose(&self, caller: &Caller, options: &Options, cancel: &CancellationToken) -> Diagnosis {
        let mut diagnosis = Diagnosis::from(Verdict::isolation_proved(
            "Isolation is proved, and a command ran. Claims can be verified.",
        ));
        diagnosis.mode = Some(self.mode);
        let attempt = async {
            let effective = self.settings.effective(caller, options)?;
            diagnosis.policy = Some((&effective).into());
            let (host, pin) = self.images.image(&effective.image).await?;
            if let Host::Cluster(cluster) = &host {
                cluster.require_rights().await?;
            }
            let _place =
                self.uploads.quotas.place(caller.uid, self.settings.current().config.per_caller.queued.get())?;
            let _slot = self.queue.slot(caller, &effective, |rules| rules.limits.memory_mib, cancel).await?;
            self.check_storage().await.map_err(|problem| Error::no_store(problem.reason))?;
            within_storage(self.store.stored_bytes(caller.uid).await?, &self.settings.current().config.per_caller)
                .map_err(|problem| Error::not_ready(problem.reason))?;
            diagnosis.image = Some(pin.pin.clone());
            let task = Task {
                image: &pin,
                limits: effective.limits,
                runtime: &effective.policy.rules.sandbox.runtime,
                environment: &effective.policy.rules.environment,
                tree: &Tree::default(),
                blobs: &RequestBlobs::within(self.state.path()),
                command: "true",
                directory: &RelPath::default(),
                orders: &Default::default(),
            };
            self.hosts
                .sandboxes
                .run(&host, &task, None, &mut Events::muted().watch(String::new(), Default::default()), cancel)
                .await
        };
        let failure = match attempt.await {
            Ok(executed) => {
                diagnosis.isolation = Some(executed.isolation().clone());
                let ran = matches!(executed.outcome, Outcome::Ended { ending, .. } if ending.exit_code == Some(0));
                (!ran).then(|| Error::no_image("The image's /bin/sh cannot run `true`. Pin another image."))
            }
            Err(aborted) => {
                diagnosis.isolation = aborted.isolation;
                Some(aborted.error)
            }
        };
        if let Some(error) = failure {
            diagnosis.head = error.into();
        }
        diagnosis
    }

    /// A claim is stored before it runs, and this command is not.
    async fn check_storage(&self) -> Result<(), Error> {
        self.store.check().await?;
        tempfile::tempfile_in(self.state.path()).map_err(unwritable(self.state.path()))?;
        self.uploads.require_room(0)
    }
}
