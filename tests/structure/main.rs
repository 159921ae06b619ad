//! Holds the source to the shape that `docs/architecture.md` describes.

mod layers;
mod misuses;
