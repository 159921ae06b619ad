//! Sandbox images: the stock definitions, building them, and the pins that name them by ID.

mod base;
mod build;
pub mod layer;
mod pins;
mod projects;
mod stock;

pub use base::BaseChoice;
pub use build::Builder;
pub use pins::{PinRequest, Pins, checked_name};
pub use projects::{Owner, ProjectRecord};
pub use stock::Stock;
