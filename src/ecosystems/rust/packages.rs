//! Cargo.toml and Cargo.lock.

use std::collections::BTreeSet;

use cargo_lock::{Lockfile, Package};

use crate::ecosystems::{
    Needs,
    needs::{Locked, Project, fields, text_of},
    remote::Remote,
};

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let (locked, mut own) = (locked_packages(project)?, BTreeSet::new());
    for Package { name, version, source, checksum, .. } in &locked {
        match source {
            None => {
                own.insert(name.as_str());
            }
            Some(source) if source.is_default_registry() => {
                let hashes = checksum.iter().map(ToString::to_string).collect();
                needs.lock(name.as_str(), Locked { version: version.to_string(), hashes, ..Locked::default() });
            }
            Some(source) => match source
                .precise()
                .filter(|_| source.is_git())
                .and_then(|id| Remote::commit(source.url().as_str(), id, ""))
            {
                Some(remote) => drop(needs.remote.insert(format!("{name} {version} at {}", source.url()), remote)),
                None => drop(needs.unfetchable.insert(name.to_string())),
            },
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
            if (!asked["git"].is_null() && !needs.remote.keys().any(|key| key.split(' ').next() == Some(name)))
                || !asked["registry"].is_null()
            {
                needs.unfetchable.insert(name.into());
            }
            needs.declare(name, asked.as_str().unwrap_or(text_of(&asked["version"])));
        }
    }
    Ok(())
}

fn locked_packages(project: &Project) -> Result<Vec<Package>, String> {
    let text = project.text("Cargo.lock")?;
    let unusable = |error| format!("Cargo.lock cannot be read: {error}. Run `cargo generate-lockfile`");
    if text.is_empty() { Ok(Vec::new()) } else { text.parse().map(|lock: Lockfile| lock.packages).map_err(unusable) }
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
