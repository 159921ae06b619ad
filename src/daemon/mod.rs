//! The service: admits a request, lets the judge direct the runs, and answers over HTTP.
//!
//! `reprove serve` puts it behind a socket. Without one, the client talks to it in its own process.

mod approvals;
mod base_cache;
mod bundles;
mod docket;
mod doctor;
mod environments;
mod events;
mod held_out;
mod housekeeping;
mod http;
mod image_retention;
mod images;
mod kept;
mod listener;
mod metrics;
mod outage;
mod plans;
pub mod privileges;
mod queue;
mod quota;
mod runs;
pub mod schema;
mod seats;
mod service;
mod upload;
mod verification;

pub use approvals::{ApprovalRequest, Petitions};
pub use bundles::Signer;
pub use environments::{Inquiry, Plan};
pub use events::Event;
pub use housekeeping::{Collected, DAY, GcRequest};
pub use http::{EVENT_STREAM, IDEMPOTENCY_KEY, Images, Page, RESPOND_ASYNC, Tickets, openapi, serve_connection};
pub use images::{PinStatus, Publication, Publications};
pub use kept::{Lacking, MAX_DIGESTS_ASKED};
pub use listener::listen;
pub use service::{Health, Service};
