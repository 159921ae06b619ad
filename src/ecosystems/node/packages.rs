//! package.json, and package-lock.json or npm-shrinkwrap.json.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::ecosystems::{
    Needs,
    needs::{Locked, Project, fields, items, text_of},
};

/// In npm's order of precedence.
pub const LOCK_FILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];
/// The strongest first. npm goes by the strongest that an entry has.
const ALGORITHMS: [&str; 4] = ["sha512", "sha384", "sha256", "sha1"];

const NO_LOCK: &str =
    "The project has no package-lock.json. Make one with `npm install --package-lock-only`, and commit it.";

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let manifest = project.json("package.json")?;
    let lock_file = LOCK_FILES.into_iter().find(|name| project.has(name)).unwrap_or(LOCK_FILES[1]);
    let lock = project.json(lock_file)?;
    let packages = match &lock["packages"] {
        Value::Null => Value::Object(flattened(&lock["dependencies"], "")),
        packages => packages.clone(),
    };
    needs.project = text_of(&manifest["name"]).into();
    let has_workspaces = !manifest["workspaces"].is_null();
    let mut manifests = vec![manifest];
    let links: Vec<_> = fields(&packages).filter(|(_, package)| package["link"] == true).collect();
    for (place, link) in &links {
        let folder = text_of(&link["resolved"]);
        needs.members.insert(format!("{folder} as {place}"));
        if folder.starts_with("..") && !project.has(&format!("{folder}/package.json")) {
            needs.unfetchable.insert(folder.into());
        } else {
            manifests.push(project.json(&format!("{folder}/package.json"))?);
        }
    }
    let kinds = ["dependencies", "devDependencies", "optionalDependencies"];
    let all_asked: Vec<_> =
        manifests.iter().flat_map(|manifest| kinds.iter().flat_map(|kind| fields(&manifest[kind]))).collect();
    needs.missing_lock = (!project.has(lock_file) && (has_workspaces || !all_asked.is_empty())).then_some(NO_LOCK);
    for (name, asked) in all_asked {
        let is_linked = links.iter().any(|(place, _)| place.ends_with(&format!("node_modules/{name}")));
        if !is_linked && !["file:", "link:", "workspace:", "."].iter().any(|local| text_of(asked).starts_with(local)) {
            needs.declare(name, text_of(asked));
        }
    }
    for (place, package) in
        fields(&packages).filter(|(_, package)| package["link"] != true && package["inBundle"] != true)
    {
        let Some((_, name)) = place.rsplit_once("node_modules/") else { continue };
        let (name, resolved) = (package["name"].as_str().unwrap_or(name), text_of(&package["resolved"]));
        let hashes: BTreeSet<String> = text_of(&package["integrity"]).split_whitespace().map(Into::into).collect();
        if !hashes.is_empty() && strongest(&hashes).is_none() {
            return Err(format!(
                "in {lock_file}, the `integrity` of {name} is not a SHA-1 or SHA-2 hash. Lock it again with `npm install`"
            ));
        }
        if !(resolved.is_empty() || (resolved.starts_with("http") && resolved.contains("/-/"))) {
            needs.unfetchable.insert(name.into());
        }
        let listed = |key| items(&package[key]).map(text_of).collect::<Vec<_>>().join(",");
        let condition = format!("{} {}", listed("os"), listed("cpu"));
        needs.lock(name, Locked { version: text_of(&package["version"]).into(), condition, hashes });
    }
    Ok(())
}

/// The nested entries of a version 1 lock, as later versions list them.
fn flattened(dependencies: &Value, parent: &str) -> Map<String, Value> {
    let mut packages = Map::new();
    for (name, entry) in fields(dependencies).filter(|(_, entry)| entry["bundled"] != true) {
        let (place, version) = (format!("{parent}node_modules/{name}"), text_of(&entry["version"]));
        let mut package =
            serde_json::json!({"version": version, "resolved": entry["resolved"], "integrity": entry["integrity"]});
        if let Some((name, version)) = version.strip_prefix("npm:").and_then(|alias| alias.rsplit_once('@')) {
            package["name"] = name.into();
            package["version"] = version.into();
        } else if let Some(folder) = version.strip_prefix("file:").filter(|_| entry["integrity"].is_null()) {
            package["link"] = true.into();
            package["resolved"] = folder.into();
        } else if version.contains(':') {
            package["resolved"] = version.into();
        }
        packages.extend(flattened(&entry["dependencies"], &format!("{place}/")));
        packages.insert(place, package);
    }
    packages
}

fn strongest(hashes: &BTreeSet<String>) -> Option<&'static str> {
    ALGORITHMS.into_iter().find(|algorithm| hashes.iter().any(|hash| hash.starts_with(&format!("{algorithm}-"))))
}

/// The installation finds each tarball by its hash, and so takes no other. This names the file sooner and more plainly.
pub fn refuses(file: &str, content: &[u8], needs: &Needs) -> Option<String> {
    let is_its = |name: &str, locked: &Locked| {
        file == format!("{}-{}.tgz", name.trim_start_matches('@').replace('/', "-"), locked.version)
    };
    let differs = |locked: &Locked| {
        let Some(algorithm) = strongest(&locked.hashes) else { return false };
        let digest = match algorithm {
            "sha512" => Sha512::digest(content).to_vec(),
            "sha384" => Sha384::digest(content).to_vec(),
            "sha256" => Sha256::digest(content).to_vec(),
            _ => Sha1::digest(content).to_vec(),
        };
        let actual = format!("{algorithm}-{}", BASE64_STANDARD.encode(digest));
        // Options may follow a hash.
        !locked.hashes.iter().any(|hash| hash.split('?').next() == Some(&actual))
    };
    let mut named =
        needs.locked.iter().flat_map(|(name, versions)| versions.iter().filter(move |locked| is_its(name, locked)));
    named.any(differs).then(|| format!("{file} does not have the hash that the lock file gives"))
}
