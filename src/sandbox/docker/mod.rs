//! The Docker Engine API, through bollard.

mod commit;
mod container;
mod engine;
mod runtime;
mod seccomp;
mod spec;

pub(super) use commit::commit_layer;
pub use container::Container;
pub use engine::{Engine, EngineError};
pub use runtime::{PAYLOAD_DIGEST, Runtime};
pub use spec::Spec;
