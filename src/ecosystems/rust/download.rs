//! Downloads Rust's crates with cargo.

use std::{fs, io, path::Path};

use serde_json::Value;

use crate::{
    ecosystems::{Fetcher, Needs, conda, remote::Remote},
    model::tree::{Entry, RelPath},
};

/// Cargo resolves only a whole workspace, so it gets the manifests and an empty file for each source.
pub fn crates(fetcher: &Fetcher) -> io::Result<()> {
    let ((tree, blobs), project) = (fetcher.outline, fetcher.scratch.join("project"));
    for (path, entry) in tree.iter().map(|(path, entry)| (path.to_string(), entry)) {
        let name = path.rsplit('/').next().unwrap_or_default();
        if let (Entry::File { blob, .. }, true) =
            (entry, matches!(name, "Cargo.toml" | "Cargo.lock") || name.ends_with(".rs"))
        {
            let content = blobs.read(blob)?;
            // Left out, so that cargo fails rather than clones if the workspace does reach it.
            if name == "Cargo.toml"
                && toml::from_slice(&content).is_ok_and(|manifest| names_a_remote(&manifest, fetcher.needs))
            {
                continue;
            }
            fs::create_dir_all(project.join(&path).with_file_name(""))?;
            fs::write(project.join(&path), content)?;
        }
    }
    let root = project.join(RelPath::typed(&fetcher.needs.root).map_err(io::Error::other)?.to_string());
    let mut cargo = fetcher.tool("cargo");
    cargo
        .args(["metadata", "--quiet", "--format-version=1", "--all-features", "--manifest-path"])
        .arg(root.join("Cargo.toml"));
    if !fetcher.needs.remote.is_empty() {
        from_repositories(fetcher, &root)?;
    }
    let metadata: Value =
        serde_json::from_slice(&fetcher.run(cargo.env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "allow"))?)?;
    let is_from_a_registry =
        |package: &Value| package["source"].as_str().is_some_and(|source| !source.starts_with("git+"));
    for package in metadata["packages"].as_array().into_iter().flatten().filter(|package| is_from_a_registry(package)) {
        // Unpacked in registry/src/INDEX/NAME-VERSION, from registry/cache/INDEX/NAME-VERSION.crate.
        let unpacked: Vec<_> = Path::new(package["manifest_path"].as_str().unwrap_or_default()).ancestors().collect();
        let [_, folder, index, _, registry, ..] = unpacked[..] else { continue };
        let file = format!("{}.crate", folder.file_name().unwrap_or_default().display());
        fetcher.progress.detail(&file);
        fs::copy(
            registry.join("cache").join(index.file_name().unwrap_or_default()).join(&file),
            fetcher.packages().join(file),
        )?;
    }
    // Debian has no nextest, so the sandbox gets the user's own, if there is one.
    let nextest = conda::on_the_path("cargo-nextest");
    nextest.into_iter().try_for_each(|file| fs::copy(file, fetcher.packages().join("cargo-nextest")).map(drop))
}

/// `cargo vendor` makes a whole crate of each, and says how to take it in place of its repository.
fn from_repositories(fetcher: &Fetcher, root: &Path) -> io::Result<()> {
    let (vendor, folder) = (fetcher.scratch.join("vendor"), fetcher.packages().join("git"));
    let mut cargo = fetcher.tool("cargo");
    cargo
        .args(["vendor", "--locked", "--versioned-dirs", "--respect-source-config", "--manifest-path"])
        .arg(root.join("Cargo.toml"));
    let settings: toml::Table = toml::from_slice(&fetcher.run(cargo.arg(&vendor))?).map_err(io::Error::other)?;
    let mut sources = settings.get("source").and_then(toml::Value::as_table).cloned().unwrap_or_default();
    sources.retain(|_, source| source.get("git").is_some());
    sources.iter_mut().for_each(|(_, source)| source["replace-with"] = "image".into());
    fs::create_dir_all(&folder)?;
    fs::write(
        folder.join("sources.toml"),
        toml::Table::from_iter([("source".to_owned(), sources.into())]).to_string(),
    )?;

    let mut archive = tar::Builder::new(fs::File::create(folder.join("crates.tar"))?);
    for entry in fs::read_dir(vendor)? {
        let entry = entry?;
        let checksums: Value = serde_json::from_slice(&fs::read(entry.path().join(".cargo-checksum.json"))?)?;
        // Only a registry's crate has one.
        if checksums["package"].is_null() {
            archive.append_dir_all(entry.file_name(), entry.path())?;
        }
    }
    archive.finish()
}

/// Whether it names a registry, or a repository that the lock file does not pin.
fn names_a_remote(manifest: &Value, needs: &Needs) -> bool {
    let plain = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
    let is_pinned = |url: &str| {
        needs
            .remote
            .values()
            .any(|remote| matches!(remote, Remote::Commit { repository, .. } if plain(repository) == plain(url)))
    };
    manifest.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata").any(|(key, value)| {
        let is_elsewhere = value.as_str().is_some_and(|place| place.contains(':') && !is_pinned(place));
        (matches!(key.as_str(), "git" | "registry-index") && is_elsewhere) || names_a_remote(value, needs)
    })
}
