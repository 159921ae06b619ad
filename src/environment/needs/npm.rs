//! package.json and package-lock.json.

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha512};

use super::{Locked, Needs, Project, fields, items, text_of};

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let (manifest, lock) = (project.json("package.json")?, project.json("package-lock.json")?);
    needs.project = text_of(&manifest["name"]).into();
    let mut manifests = vec![manifest];
    let links: Vec<_> = fields(&lock["packages"]).filter(|(_, package)| package["link"] == true).collect();
    for (place, link) in &links {
        let folder = text_of(&link["resolved"]);
        needs.members.insert(format!("{folder} as {place}"));
        manifests.extend(project.json(&format!("{folder}/package.json")));
    }
    let kinds = ["dependencies", "devDependencies", "optionalDependencies"];
    for (name, asked) in manifests.iter().flat_map(|manifest| kinds.iter().flat_map(|kind| fields(&manifest[kind]))) {
        let is_linked = links.iter().any(|(place, _)| place.ends_with(&format!("node_modules/{name}")));
        if !is_linked && !["file:", "link:", "workspace:", "."].iter().any(|local| text_of(asked).starts_with(local)) {
            needs.declare(name, text_of(asked));
        }
    }
    for (place, package) in
        fields(&lock["packages"]).filter(|(_, package)| package["link"] != true && package["inBundle"] != true)
    {
        let Some((_, name)) = place.rsplit_once("node_modules/") else { continue };
        let (name, resolved) = (package["name"].as_str().unwrap_or(name), text_of(&package["resolved"]));
        let hashes: std::collections::BTreeSet<_> =
            text_of(&package["integrity"]).split(' ').filter(|hash| !hash.is_empty()).map(Into::into).collect();
        if hashes.is_empty() || !(resolved.is_empty() || (resolved.starts_with("http") && resolved.contains("/-/"))) {
            needs.unfetchable.insert(name.into());
        }
        let listed = |key| items(&package[key]).map(text_of).collect::<Vec<_>>().join(",");
        let condition = format!("{} {}", listed("os"), listed("cpu"));
        needs.lock(name, Locked { version: text_of(&package["version"]).into(), condition, hashes });
    }
    Ok(())
}

/// npm finds a tarball in its cache by hash, and refuses others. This names the file sooner and more plainly.
pub fn refuses(file: &str, content: &[u8], needs: &Needs) -> Option<String> {
    let is_its = |name: &str, locked: &Locked| {
        file == format!("{}-{}.tgz", name.trim_start_matches('@').replace('/', "-"), locked.version)
    };
    let named =
        needs.locked.iter().flat_map(|(name, versions)| versions.iter().filter(move |locked| is_its(name, locked)));
    let mut allowed =
        named.flat_map(|locked| &locked.hashes).filter_map(|hash| hash.strip_prefix("sha512-")).peekable();
    let actual = BASE64_STANDARD.encode(Sha512::digest(content));
    (allowed.peek().is_some() && !allowed.any(|hash| hash == actual))
        .then(|| format!("{file} does not have the hash that the lock file gives"))
}
