//! Sandbox images: the stock definitions, building them, and the pins that name them by ID.

mod base;
mod build;
mod pins;
mod projects;
mod stock;

pub use base::BaseChoice;
pub use build::Builder;
pub use pins::{Built, Pin, PinRequest, Pins, checked_name};
pub use projects::{Owner, ProjectRecord};
pub use stock::Stock;
