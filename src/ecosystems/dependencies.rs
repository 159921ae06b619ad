//! The packages that a project takes from elsewhere, and changes that put something else in their place.

use std::{collections::BTreeSet, io};

use super::{
    Change, Ecosystem, Needs,
    files::{Files, below, file_name, folder_of},
};
use crate::model::tree::RelPath;

/// Reading a project's needs can walk the whole tree.
const MAX_PROJECTS: usize = 20;

/// What the base declares or locks. That leaves out the packages that the tree itself provides.
pub fn declared(ecosystem: &dyn Ecosystem, directory: &RelPath, base: &Files) -> io::Result<BTreeSet<String>> {
    let (mut projects, mut names) = (vec![directory.clone()], BTreeSet::new());
    for (path, _) in base.tree.iter() {
        let name = path.text();
        if ecosystem.manifests().contains(&file_name(&name)) && !name.contains("node_modules/") {
            projects.extend(RelPath::stored(path.folders().last().unwrap_or_default()));
        }
    }
    projects[1..].sort_by_key(|folder| folder.names().count());
    projects.dedup();
    for folder in projects.iter().take(MAX_PROJECTS) {
        // A manifest that cannot be read installs nothing, and is reported where the image is chosen.
        let Ok(needs) = Needs::of(ecosystem, base.tree, base.blobs, folder) else { continue };
        names.extend(needs.declared.into_keys().chain(needs.locked.into_keys()).chain(needs.unfetchable));
    }
    Ok(names)
}

/// A manifest that takes a dependency's name, and the rest of its folder if that is new.
pub fn taking_a_dependencys_name<'a>(
    change: &Change<'a>,
    ecosystem: &dyn Ecosystem,
    package_name: fn(&str) -> Option<String>,
) -> io::Result<Vec<&'a RelPath>> {
    let is_a_manifest = |path: &RelPath| ecosystem.manifests().contains(&file_name(&path.text()));
    let mut renamed = Vec::new();
    for path in change.paths.iter().copied().filter(|path| is_a_manifest(path)) {
        let name = package_name(&change.candidate.text(path)?);
        if name != package_name(&change.base.text(path)?) {
            renamed.extend(name.map(|name| (path, name)));
        }
    }
    if renamed.is_empty() {
        return Ok(Vec::new());
    }
    let mut declared = declared(ecosystem, change.directory, change.base)?;
    for (path, _) in change.base.tree.iter().filter(|(path, _)| is_a_manifest(path)) {
        if let Some(own) = package_name(&change.base.text(path)?) {
            declared.remove(&own);
        }
    }
    let mut found = Vec::new();
    for (manifest, _) in renamed.into_iter().filter(|(_, name)| declared.contains(name)) {
        let text = manifest.text();
        found.push(manifest);
        if !change.base.has_folder(folder_of(&text)) {
            let prefix = below(folder_of(&text), "");
            found.extend(change.paths.iter().filter(|path| path.text().starts_with(&prefix)));
        }
    }
    Ok(found)
}

/// Changed copies of dependencies, which their tools load without checking them against the lock file.
pub fn vendored<'a>(change: &Change<'a>, is_a_copy: impl Fn(&str) -> bool) -> Vec<&'a RelPath> {
    let is_vendored = |path: &&RelPath| {
        let text = path.text();
        text.match_indices('/').any(|(end, _)| is_a_copy(&text[..end]))
    };
    change.paths.iter().copied().filter(is_vendored).collect()
}
