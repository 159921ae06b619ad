//! Waiting out an engine's restart, so that it costs accepted requests time and not their verdicts.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::Service;

const ASK_EVERY: Duration = Duration::from_millis(500);

/// When the engine was first and last seen to be down. Shared, so that a long queue does not wait once each.
#[derive(Clone, Copy)]
pub struct Outage {
    since: Instant,
    last_seen: Instant,
}

impl Service {
    /// False once the engine has been down for `engine_wait_seconds`.
    pub(super) async fn engine_is_back(&self, cancel: &CancellationToken) -> bool {
        let patience = Duration::from_secs(self.settings().config.engine_wait_seconds.into());
        let wait = async {
            while !patience.is_zero() {
                tokio::time::sleep(ASK_EVERY).await;
                let is_up = self.require_engine().await.is_ok();
                let (mut outage, now) = (self.outage.lock().expect("no panic under this lock"), Instant::now());
                let since = outage.filter(|known| now - known.last_seen < patience).map_or(now, |known| known.since);
                *outage = (!is_up).then_some(Outage { since, last_seen: now });
                if is_up || now - since >= patience {
                    return is_up;
                }
            }
            false
        };
        // Each look may itself take `engine_timeout_seconds`.
        matches!(cancel.run_until_cancelled(tokio::time::timeout(patience + 2 * ASK_EVERY, wait)).await, Some(Ok(true)))
    }
}
