//! Retention, and clearing up after crashes: on a schedule, and on request.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Service, base_cache};
use crate::{
    claim::Finding,
    policy::Caller,
    store::{Removed, Rule},
};

pub const DAY: Duration = Duration::from_secs(86_400);
const WHEN_IDLE: Duration = Duration::from_secs(3600);
const AFTER_AN_OUTAGE: Duration = Duration::from_secs(30);
const WHEN_BUSY: Duration = Duration::from_secs(5);
const TIME_TO_COLLECT: Duration = Duration::from_secs(600);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GcRequest {
    /// In place of `retention.days`.
    pub older_than_days: Option<u16>,
    /// For administrators.
    pub everyone: bool,
}

impl Service {
    pub(super) async fn keep_house(self: Arc<Self>) {
        // The engine may still be creating a container for the last daemon, so the first look is soon repeated.
        self.untidy.notify_one();
        loop {
            self.quotas.forget_the_idle();
            self.record_late_ends().await;
            let (rule, mut removed) = (self.rule(None, TIME_TO_COLLECT), Removed::default());
            let retained = async { self.retain(&self.store.callers().await?, &rule, &mut removed).await }.await;
            let swept = self.remove_orphans().await;
            // A Pod that is left behind takes up the quota.
            let pause = if swept.is_err() && self.cluster.is_some() { AFTER_AN_OUTAGE } else { WHEN_IDLE };
            for error in [retained, swept].into_iter().filter_map(Result::err) {
                tracing::warn!(%error, "cannot clean up");
            }
            let _ = timeout(pause, self.untidy.notified()).await;
            sleep(WHEN_BUSY).await;
            // Such as the last daemon, which may still be draining, and will leave its queue.
            if self.store.others_are_working().await == Ok(true) && self.recover().await.is_ok() {
                self.untidy.notify_one();
            }
        }
    }

    pub(super) async fn collect_garbage(&self, caller: &Caller, request: GcRequest) -> Result<Removed, Finding> {
        let (rule, mut removed) = (self.rule(request.older_than_days, Duration::ZERO), Removed::default());
        if request.everyone {
            self.health(caller).require_administrator("remove other callers' results")?;
        }
        let uids = if request.everyone { self.store.callers().await? } else { vec![caller.uid] };
        self.retain(&uids, &rule, &mut removed).await?;
        uids.iter().for_each(|uid| self.sandboxes.pool.empty(Some(*uid)));
        self.store.sweep().await?;
        self.store.remove_unlisted_results(rule.max_age).await?;
        // Afterwards, since the disk may have been full.
        self.store.audit(caller.uid, "collected", json!({"request": request, "removed": removed})).map(|()| removed)
    }

    fn rule(&self, days: Option<u16>, min_age: Duration) -> Rule {
        let retention = self.settings().config.retention;
        let max_age = DAY * days.unwrap_or(retention.days.get()).into();
        Rule { max_age, max_bytes: u64::from(retention.mib.get()) << 20, min_age }
    }

    async fn retain(&self, uids: &[u32], rule: &Rule, removed: &mut Removed) -> Result<(), Finding> {
        for uid in uids {
            self.store.retain(*uid, rule, removed).await?;
            base_cache::remove_older(&self.state, *uid, rule.max_age);
            self.store.remove_shelf_older(*uid, if self.most_kept() > 0 { rule.max_age } else { Duration::ZERO });
        }
        Ok(())
    }

    async fn remove_orphans(&self) -> Result<(), Finding> {
        self.sandboxes.remove_orphans(&self.host()?).await
    }
}
