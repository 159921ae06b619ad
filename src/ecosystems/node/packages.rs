//! package.json, and package-lock.json or npm-shrinkwrap.json.

use std::{collections::BTreeSet, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Regex, RegexSet};
use serde_json::{Map, Value};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::managers;
use crate::{
    ecosystems::{
        Needs,
        files::{file_name, folder_of},
        needs::{Locked, Project, fields, items, text_of},
        remote::Remote,
    },
    text::{pattern, sha256_hex},
};

/// In npm's order of precedence.
const LOCK_FILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];
/// The strongest first. npm goes by the strongest that an entry has.
const ALGORITHMS: [&str; 4] = ["sha512", "sha384", "sha256", "sha1"];

const KINDS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];
/// The keys that change what is installed, and that a lock file may lag behind.
const SHAPING: [&str; 7] =
    ["peerDependencies", "overrides", "resolutions", "pnpm", "catalog", "catalogs", "patchedDependencies"];
/// A range or a tag, perhaps under another package's name, or an override's reference to another entry.
static IS_A_RANGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\$[\w@/.-]+|(npm:(@[\w.-]+/)?[\w.-]+(@|$))?[\w.*^~<>=|+ -]*)$"));
static IS_AN_ARCHIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\.(tgz|tar|gz)$"));
const MAX_MEMBERS: usize = 2000;

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let manifest = project.json("package.json")?;
    needs.project = text_of(&manifest["name"]).into();
    let lock_file = LOCK_FILES.into_iter().find(|name| project.has(name));
    if managers::read(project, &manifest, lock_file.is_some(), needs)? {
        return read_workspace(project, &manifest, needs);
    }
    let Some(lock_file) = lock_file else {
        if project.has("bun.lock") || project.has("bun.lockb") {
            return Err("only Bun's lock file pins its packages, and reprove cannot read that. Commit npm's too".into());
        }
        read_workspace(project, &manifest, needs)?;
        needs.is_unlocked = !needs.declared.is_empty() || !needs.members.is_empty();
        for folder in needs.members.iter().map(String::as_str).chain(["."]) {
            let manifest = project.json(&format!("{folder}/package.json"))?;
            let tables = KINDS.iter().chain(&["peerDependencies", "overrides"]).map(|kind| &manifest[kind]);
            needs.unfetchable.extend(tables.flat_map(not_from_the_registry));
        }
        return Ok(());
    };
    let packages = packages_in(&project.json(lock_file)?);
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
    declare(&manifests, |name| links.iter().any(|(place, _)| place.ends_with(&format!("node_modules/{name}"))), needs);
    read_locked(&packages, needs).map_err(|problem| format!("in {lock_file}, {problem}"))
}

/// Where no lock file of npm's lists the members, the manifests' patterns do.
fn read_workspace(project: &Project, manifest: &Value, needs: &mut Needs) -> Result<(), String> {
    let of_pnpm = managers::yaml(project, "pnpm-workspace.yaml")?;
    let lists = [&manifest["workspaces"], &manifest["workspaces"]["packages"], &of_pnpm["packages"]];
    let (refused, wanted): (Vec<_>, Vec<_>) =
        lists.into_iter().flat_map(items).map(text_of).partition(|each| each.starts_with('!'));
    let matcher = |patterns: Vec<&str>| {
        let globs = patterns
            .into_iter()
            .map(|each| regex::escape(each.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/')));
        let globs = globs.map(|glob| {
            glob.replace(r"\*\*/", "(.*/)?").replace(r"/\*\*", "(/.*)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
        });
        RegexSet::new(globs.map(|glob| format!("^{glob}$")))
            .map_err(|error| format!("its workspaces cannot be read: {error}"))
    };
    let (refused, wanted) = (matcher(refused)?, matcher(wanted)?);
    let folders = project.paths("/package.json").map(|path| folder_of(&path).to_owned());
    let folders = folders
        .filter(|folder| wanted.is_match(folder) && !refused.is_match(folder) && !folder.contains("node_modules"));
    let mut manifests = vec![manifest.clone()];
    for folder in folders.filter(|folder| !folder.contains('\n')).take(MAX_MEMBERS) {
        manifests.push(project.json(&format!("{folder}/package.json"))?);
        needs.members.insert(folder);
    }
    let own: BTreeSet<_> = manifests[1..].iter().map(|member| text_of(&member["name"])).collect();
    declare(&manifests, |name| own.contains(name), needs);
    let settings = manifests.iter().chain([&of_pnpm]).flat_map(|file| SHAPING.map(|key| (key, &file[key])));
    let patches = project.paths(".patch").filter(|path| needs.manager.is_some() && path.contains("patches/"));
    let patches: Vec<_> = patches.map(|path| (sha256_hex(project.text(&path).unwrap_or_default()), path)).collect();
    let settings =
        settings.filter(|(_, value)| !value.is_null()).map(|(key, value)| (value.to_string(), format!("`{key}`")));
    for (content, name) in settings.chain(patches) {
        needs.constrained.entry(name).or_default().insert(content);
    }
    Ok(())
}

/// The names in a table, at any depth, whose versions are places. npm would go there while it resolves.
fn not_from_the_registry(table: &Value) -> Vec<String> {
    let each = fields(table).flat_map(|(name, asked)| match asked.as_str() {
        Some(asked) if IS_A_RANGE.is_match(asked) && !asked.starts_with('.') && !IS_AN_ARCHIVE.is_match(asked) => {
            Vec::new()
        }
        Some(_) => vec![name.clone()],
        None => not_from_the_registry(asked),
    });
    each.collect()
}

fn declare(manifests: &[Value], is_a_member: impl Fn(&str) -> bool, needs: &mut Needs) {
    for (name, asked) in manifests.iter().flat_map(|manifest| KINDS.iter().flat_map(|kind| fields(&manifest[kind]))) {
        if !is_a_member(name)
            && !["file:", "link:", "workspace:", "."].iter().any(|local| text_of(asked).starts_with(local))
        {
            needs.declare(name, text_of(asked));
        }
    }
}

/// By where each is installed, whatever the lock file's version.
pub fn packages_in(lock: &Value) -> Value {
    match &lock["packages"] {
        Value::Null => Value::Object(flattened(&lock["dependencies"], "")),
        packages => packages.clone(),
    }
}

pub fn read_locked(packages: &Value, needs: &mut Needs) -> Result<(), String> {
    for (place, package) in
        fields(packages).filter(|(_, package)| package["link"] != true && package["inBundle"] != true)
    {
        let Some((_, name)) = place.rsplit_once("node_modules/") else { continue };
        let (name, resolved) = (package["name"].as_str().unwrap_or(name), text_of(&package["resolved"]));
        let locked = locked(name, text_of(&package["version"]), text_of(&package["integrity"]), package)?;
        lock_from(resolved, name, locked, needs);
    }
    Ok(())
}

/// `address` is where a lock file says that the package came from.
pub fn lock_from(address: &str, name: &str, mut locked: Locked, needs: &mut Needs) {
    if !is_from_a_registry(address) {
        let remote = match commit_in(address) {
            Some((repository, id)) => {
                // It is of the tarball that the manager once made of that commit.
                locked.hashes.clear();
                Remote::commit(&repository, id, "")
            }
            None => Remote::file(address).filter(|_| !locked.hashes.is_empty()),
        };
        match remote {
            Some(remote) => drop(needs.remote.insert(tarball_name(name, &locked.version), remote)),
            None => drop(needs.unfetchable.insert(name.into())),
        }
    }
    needs.lock(name, locked);
}

/// The repository and the commit, in each manager's spelling. pnpm and Yarn 1 name GitHub's archive of it.
fn commit_in(address: &str) -> Option<(String, &str)> {
    if let Some((repository, id)) =
        address.strip_prefix("https://codeload.").and_then(|rest| rest.split_once("/tar.gz/"))
    {
        return Some((format!("https://{repository}"), id));
    }
    let (repository, fragment) = address.split_once('#')?;
    let id = fragment.strip_prefix("commit=");
    (id.is_some() || repository.starts_with("git") || repository.ends_with(".git"))
        .then(|| (repository.into(), id.unwrap_or(fragment)))
}

fn is_from_a_registry(address: &str) -> bool {
    address.is_empty() || (address.starts_with("http") && address.contains("/-/") && !address.contains("/-/archive/"))
}

/// `platforms` has the lists `os` and `cpu`, if the package is not for every machine.
pub fn locked(name: &str, version: &str, integrity: &str, platforms: &Value) -> Result<Locked, String> {
    let hashes: BTreeSet<String> = integrity.split_whitespace().map(Into::into).collect();
    if !hashes.is_empty() && strongest(&hashes).is_none() {
        return Err(format!("the `integrity` of {name} is not a SHA-1 or SHA-2 hash. Lock it again"));
    }
    let listed = |key| items(&platforms[key]).map(text_of).collect::<Vec<_>>().join(",");
    Ok(Locked { version: version.into(), condition: format!("{} {}", listed("os"), listed("cpu")), hashes })
}

/// As `npm pack` names it.
pub fn tarball_name(name: &str, version: &str) -> String {
    format!("{}-{version}.tgz", name.trim_start_matches('@').replace('/', "-"))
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
    let is_its = |name: &str, locked: &Locked| file_name(file) == tarball_name(name, &locked.version);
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
