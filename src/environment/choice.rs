//! The image and the command, when the caller names neither.

use super::{Ecosystem, needs::root_of};
use crate::{
    claim::{Finding, Reason},
    snapshot::{RelPath, Tree},
};

/// By the first tool that the command names, or else by the project's manifests.
pub fn ecosystem(command: &str, tree: &Tree, directory: &RelPath) -> Option<Ecosystem> {
    let by_tool =
        command.split(|each: char| each.is_whitespace() || ";&|(".contains(each)).find_map(|word| match word {
            "python" | "python3" | "pytest" | "uv" | "poetry" | "tox" => Some(Ecosystem::Python),
            "node" | "npm" | "npx" | "jest" | "vitest" => Some(Ecosystem::Node),
            "go" => Some(Ecosystem::Go),
            "cargo" => Some(Ecosystem::Rust),
            _ => None,
        });
    let depth = |each: &Ecosystem| root_of(*each, tree, directory).map(|root| root.names().count());
    by_tool.or_else(|| Ecosystem::ALL.into_iter().rev().filter(|each| depth(each).is_some()).max_by_key(depth))
}

pub fn command(image: Option<&str>, tree: &Tree, directory: &RelPath) -> Result<&'static str, Finding> {
    let has_python = || tree.inside(directory).any(|(path, _)| path.as_bytes().ends_with(b".py"));
    match image.and_then(Ecosystem::named).or_else(|| ecosystem("", tree, directory)) {
        Some(Ecosystem::Rust) => Ok("cargo test"),
        Some(Ecosystem::Go) => Ok("go test ./..."),
        Some(Ecosystem::Node) => Ok("npm test"),
        None if !has_python() => Err(Reason::BadInput.because(
            "The base has no pyproject.toml, Cargo.toml, go.mod or package.json to choose a command by. Give --command.",
        )),
        Some(Ecosystem::Python) | None => Ok("python -m pytest"),
    }
}
