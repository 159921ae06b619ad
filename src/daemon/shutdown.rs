//! The two stages of stopping, and the work that must end first.

use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// A handle by which every part of the service sees that the daemon is stopping.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// Work that outlives its connection.
    pub tasks: TaskTracker,
    /// Nothing more is started.
    pub draining: CancellationToken,
    /// What is running is stopped.
    pub abort: CancellationToken,
}
