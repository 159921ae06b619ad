//! Code in one form for every language, so that a rule about tests or fixes is written once.

mod literals;
mod lowering;
mod operations;
mod term;

pub use lowering::{Lowering, Region, Shape};
pub use term::{Kind, Place, Term};
