//! Cargo.toml and Cargo.lock.

use std::collections::BTreeSet;

use crate::ecosystems::{
    Needs,
    needs::{Locked, Project, fields, items, text_of},
};

const CRATES_IO: [&str; 2] =
    ["registry+https://github.com/rust-lang/crates.io-index", "sparse+https://index.crates.io/"];

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let (lock, mut own) = (project.toml("Cargo.lock")?, BTreeSet::new());
    for package in items(&lock["package"]) {
        let [name, version, source, checksum] =
            ["name", "version", "source", "checksum"].map(|key| text_of(&package[key]));
        if source.is_empty() {
            own.insert(name);
        } else if CRATES_IO.contains(&source) {
            let hashes = Some(checksum.to_owned()).filter(|hash| !hash.is_empty()).into_iter().collect();
            needs.lock(name, Locked { version: version.into(), hashes, ..Locked::default() });
        } else {
            needs.unfetchable.insert(name.into());
        }
    }
    for path in project.paths("Cargo.toml").filter(|path| path == "Cargo.toml" || path.ends_with("/Cargo.toml")) {
        // Other manifests may be test data, which need not even parse.
        let Some(manifest) = project
            .toml(&path)
            .map(Some)
            .or_else(|problem| if path == "Cargo.toml" { Err(problem) } else { Ok(None) })?
        else {
            continue;
        };
        let is_apart =
            path.split('/').any(|folder| matches!(folder, "tests" | "examples" | "fuzz" | "benches" | "vendor"));
        if path != "Cargo.toml" && !own.contains(text_of(&manifest["package"]["name"])) && (is_apart || !own.is_empty())
        {
            continue;
        }
        let sections = [&manifest, &manifest["workspace"]]
            .into_iter()
            .chain(fields(&manifest["target"]).map(|(_, section)| section));
        let tables = sections
            .flat_map(|section| {
                ["dependencies", "dev-dependencies", "build-dependencies", "replace"].map(|kind| &section[kind])
            })
            .chain(fields(&manifest["patch"]).map(|(_, patched)| patched));
        for (name, asked) in
            tables.flat_map(fields).filter(|(_, asked)| asked["path"].is_null() && asked["workspace"].is_null())
        {
            let name = asked["package"].as_str().unwrap_or(name);
            needs.unfetchable.extend((!asked["git"].is_null() || !asked["registry"].is_null()).then(|| name.into()));
            needs.declare(name, asked.as_str().unwrap_or(text_of(&asked["version"])));
        }
    }
    Ok(())
}

/// Both names and versions may have dashes, so the file's name is compared whole.
pub fn package_of(file: &str, needs: &Needs) -> Option<String> {
    let is_its = |name: &str, locked: &Locked| file == format!("{name}-{}.crate", locked.version);
    needs
        .locked
        .iter()
        .find(|(name, versions)| versions.iter().any(|locked| is_its(name, locked)))
        .map(|(name, _)| name.clone())
}
