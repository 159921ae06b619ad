//! Downloads Rust's crates with cargo.

use std::{env, fs, io, path::Path, process::Command};

use serde_json::Value;

use crate::{
    ecosystems::Fetcher,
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
            if name == "Cargo.toml" && toml::from_slice(&content).is_ok_and(|manifest| names_a_remote(&manifest)) {
                continue;
            }
            fs::create_dir_all(project.join(&path).with_file_name(""))?;
            fs::write(project.join(&path), content)?;
        }
    }
    let root = project.join(RelPath::typed(&fetcher.needs.root).map_err(io::Error::other)?.to_string());
    let mut cargo = Command::new("cargo");
    cargo
        .args(["metadata", "--quiet", "--format-version=1", "--all-features", "--manifest-path"])
        .arg(root.join("Cargo.toml"));
    let metadata: Value =
        serde_json::from_slice(&fetcher.run(cargo.env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "allow"))?)?;
    for package in metadata["packages"].as_array().into_iter().flatten().filter(|package| !package["source"].is_null())
    {
        // Unpacked in registry/src/INDEX/NAME-VERSION, from registry/cache/INDEX/NAME-VERSION.crate.
        let unpacked: Vec<_> = Path::new(package["manifest_path"].as_str().unwrap_or_default()).ancestors().collect();
        let [_, folder, index, _, registry, ..] = unpacked[..] else { continue };
        let file = format!("{}.crate", folder.file_name().unwrap_or_default().display());
        fs::copy(
            registry.join("cache").join(index.file_name().unwrap_or_default()).join(&file),
            fetcher.packages().join(file),
        )?;
    }
    // Debian has no nextest, so the sandbox gets the user's own, if there is one.
    let path = env::var_os("PATH").unwrap_or_default();
    let nextest = env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join("cargo-nextest"))
        .find(|file| file.is_file());
    nextest.into_iter().try_for_each(|file| fs::copy(file, fetcher.packages().join("cargo-nextest")).map(drop))
}

fn names_a_remote(manifest: &Value) -> bool {
    manifest.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata").any(|(key, value)| {
        (matches!(key.as_str(), "git" | "registry-index") && value.as_str().is_some_and(|place| place.contains(':')))
            || names_a_remote(value)
    })
}
