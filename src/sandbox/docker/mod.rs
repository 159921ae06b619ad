//! The Docker Engine API, through bollard.

mod commit;
mod container;
mod holds;
mod layers;
mod push;
mod runtime;
mod seccomp;
mod spec;
mod starter;

pub(super) use commit::commit_layer;
pub use container::Container;
pub use holds::{HeldImage, Hold, Holder};
pub use layers::{LayerRecord, is_on_top, layers_of};
pub(super) use push::push;
pub use runtime::{PAYLOAD_DIGEST, Runtime};
pub use spec::Spec;
pub(super) use starter::Starter;
