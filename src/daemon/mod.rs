//! The service: admits a request, lets the judge direct the runs, and answers over HTTP.
//!
//! `reprove serve` puts it behind a socket. Without one, the client talks to it in its own process.

mod base_cache;
mod environments;
mod events;
mod held_out;
mod listener;
pub mod privileges;
mod routes;
mod runs;
pub mod schema;
mod service;
mod verification;

pub use environments::{Inquiry, Plan};
pub use events::Event;
pub use listener::listen;
pub use routes::{EVENT_STREAM, serve_connection};
pub use service::{Caller, Health, PinStatus, Service};
