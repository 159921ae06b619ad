//! Whether a claim could run now.

use tokio_util::sync::CancellationToken;

use super::{Service, events::Events};
use crate::{
    claim::{Options, Reason},
    policy::Caller,
    report::Diagnosis,
    sandbox::{Host, Outcome, Task},
    snapshot::{RelPath, Tree},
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
}
