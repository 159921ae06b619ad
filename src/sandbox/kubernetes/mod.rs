//! Sandboxes as Pods, through the `kube` crate. The cluster schedules them, and each is measured from inside.

mod cluster;
mod pod;
mod publish;
mod spec;
mod start;

pub use cluster::Cluster;
pub use pod::Pod;
