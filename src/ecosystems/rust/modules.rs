//! Rust's modules: those that only tests have, and those that take a crate's place.

use std::io;

use super::Rust;
use crate::{
    ecosystems::{
        Change, dependencies,
        files::{Files, file_name, folder_of},
    },
    model::tree::RelPath,
};

/// A Rust file that its parent declares for tests only.
pub fn is_a_test_module(path: &str, base: &Files) -> io::Result<bool> {
    let Some(module) = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")) else { return Ok(false) };
    let declared = format!("#[cfg(test)]mod{};", file_name(module));
    for parent in ["/lib.rs", "/main.rs", "/mod.rs", ".rs"] {
        let Ok(parent) = RelPath::typed(&format!("./{}{parent}", folder_of(module))) else { continue };
        let text: String = base.text(&parent)?.split_whitespace().filter(|word| !word.starts_with("pub")).collect();
        if text.replace("#[macro_use]", "").contains(&declared) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A new `mod` takes over the paths by which its parent file reached the crate of that name.
pub fn shadowing_modules<'a>(change: &Change<'a>) -> io::Result<Vec<&'a RelPath>> {
    let mut modules = Vec::new();
    for path in change.added() {
        let text = path.text();
        let Some(module) = text.strip_suffix("/mod.rs").or(text.strip_suffix(".rs")) else { continue };
        let (folder, name) = (folder_of(module), file_name(module));
        if change.base.has(&format!("{module}.rs")) || change.base.has(&format!("{module}/mod.rs")) {
            continue;
        }
        let uses_it = |line: &&str| {
            let mut before =
                line.match_indices(&format!("{name}::")).map(|(start, _)| &line[..start]).collect::<Vec<_>>();
            before.retain(|text| !text.ends_with(|last: char| last.is_alphanumeric() || "_:".contains(last)));
            !before.is_empty() && !line.trim_start().starts_with("//")
        };
        for parent in ["/lib.rs", "/main.rs", "/mod.rs", ".rs"] {
            let Ok(parent) = RelPath::typed(&format!("./{folder}{parent}")) else { continue };
            let (before, after) = (change.base.text(&parent)?, change.candidate.text(&parent)?);
            if after.contains(&format!("mod {name};"))
                && before.lines().filter(uses_it).any(|line| after.lines().any(|kept| kept.trim() == line.trim()))
            {
                modules.push((path, name.to_owned()));
            }
        }
    }
    if modules.is_empty() {
        return Ok(Vec::new());
    }
    let declared = dependencies::declared(&Rust, change.directory, change.base)?;
    modules.retain(|(_, name)| declared.iter().any(|own| own.replace('-', "_") == *name));
    Ok(modules.into_iter().map(|(path, _)| path).collect())
}
