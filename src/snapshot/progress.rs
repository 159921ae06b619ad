//! Tells a slow reading of a workspace from one that hangs.

use std::sync::atomic::{AtomicU64, Ordering};

static STEPS: AtomicU64 = AtomicU64::new(0);

pub(super) fn note() {
    STEPS.fetch_add(1, Ordering::Relaxed);
}

pub fn steps() -> u64 {
    STEPS.load(Ordering::Relaxed)
}
