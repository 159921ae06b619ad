//! pnpm and Yarn: which release a project uses, and what its lock file pins.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::packages::{lock_from, locked};
use crate::{
    ecosystems::{
        Needs,
        needs::{Project, fields, text_of},
    },
    input::yaml_problem,
};

/// The words by which the names of packages give away their platform. Yarn 1 does not record it.
const SYSTEMS: [&str; 10] =
    ["aix", "android", "darwin", "freebsd", "linux", "netbsd", "openbsd", "openharmony", "sunos", "win32"];
const PROCESSORS: [&str; 9] = ["arm", "arm64", "ia32", "loong64", "mips64el", "ppc64", "riscv64", "s390x", "x64"];

/// False if the project is npm's. With several lock files, `packageManager` decides, and otherwise npm's wins.
pub fn read(project: &Project, manifest: &Value, has_npms_lock: bool, needs: &mut Needs) -> Result<bool, String> {
    let (named, release) = text_of(&manifest["packageManager"]).split_once('@').unwrap_or_default();
    let present = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")].into_iter().filter(|(_, lock)| project.has(lock));
    let Some((name, file)) =
        present.filter(|(name, _)| *name == named || !has_npms_lock).min_by_key(|(name, _)| *name != named)
    else {
        return Ok(false);
    };
    let text = project.text(file)?;
    let usual_version = match name {
        "pnpm" => read_pnpm(&yaml(project, file)?, needs),
        _ if text.lines().any(|line| line.starts_with("__metadata:")) => read_yarn(&yaml(project, file)?, needs),
        _ => read_yarn_1(&text, needs),
    };
    let usual_version = usual_version.map_err(|problem| format!("in {file}, {problem}"))?;
    let (version, hash) =
        if name == named { release.split_once('+').unwrap_or((release, "")) } else { (usual_version, "") };
    if !version.starts_with(|first: char| first.is_ascii_digit())
        || !version.chars().all(|each| each.is_ascii_alphanumeric() || ".-".contains(each))
    {
        return Err(format!("`packageManager` must give a version of {name}, and not {version:?}"));
    }
    // That of a later Yarn is of a script, and not of the package that has it.
    if let Some(hash) = hash
        .strip_prefix("sha512.")
        .and_then(|digits| hex::decode(digits).ok())
        .filter(|_| package_of(name, version) == name)
    {
        needs.lock(name, locked(name, version, &format!("sha512-{}", BASE64_STANDARD.encode(hash)), &Value::Null)?);
    }
    needs.manager = Some((name.into(), version.into()));
    Ok(true)
}

/// The package on the registry that holds a manager's release.
pub fn package_of<'a>(name: &'a str, version: &str) -> &'a str {
    if name == "yarn" && version.split('.').next() != Some("1") { "@yarnpkg/cli-dist" } else { name }
}

/// The Node that the project's manager needs, where the stock image's is too old.
pub fn least_node(manifest: &Value) -> Option<&'static str> {
    let major = text_of(&manifest["packageManager"]).strip_prefix("pnpm@")?.split('.').next()?.parse::<u32>().ok()?;
    (major >= 11).then_some(">=22.13")
}

/// The last document, since pnpm may put one about itself first. Lock files are larger than the parser's own budget.
pub fn yaml(project: &Project, name: &str) -> Result<Value, String> {
    let text = project.text(name)?.replace("\r\n", "\n");
    let last = text.rsplit("\n---\n").next().unwrap_or_default();
    serde_saphyr::from_str_with_options(last, serde_saphyr::options! { with_snippet: false, budget: None })
        .map_err(|error| format!("in {name}, {}", yaml_problem(&error)))
}

/// Each of these gives the release that writes such a lock file.
fn read_pnpm(lock: &Value, needs: &mut Needs) -> Result<&'static str, String> {
    let format = lock["lockfileVersion"].to_string();
    let format = format.trim_matches('"').split('.').next().unwrap_or_default();
    for (key, package) in fields(&lock["packages"]) {
        // `name@version`, with a slash in front and peers behind in version 6, and `/name/version_peers` in version 5.
        let key = key.trim_start_matches('/').split('(').next().unwrap_or_default();
        let (name, version) = match format {
            "5" => key.rsplit_once('/').map(|(name, rest)| (name, rest.split('_').next().unwrap_or(rest))),
            _ => split_descriptor(key),
        }
        .unwrap_or((key, ""));
        let resolution = &package["resolution"];
        if resolution["type"] == "directory" {
            continue;
        }
        let address = match resolution["commit"].as_str() {
            Some(id) => format!("{}#commit={id}", text_of(&resolution["repo"])),
            None => text_of(&resolution["tarball"]).into(),
        };
        // What is not from a registry has its address where the others have their version.
        let (name, version) =
            (package["name"].as_str().unwrap_or(name), package["version"].as_str().unwrap_or(version));
        if version.contains(':')
            || !resolution["path"].is_null()
            || (address.is_empty() && !resolution["type"].is_null())
        {
            needs.unfetchable.insert(name.into());
        } else {
            lock_from(&address, name, locked(name, version, text_of(&resolution["integrity"]), package)?, needs);
        }
    }
    for (name, patch) in fields(&lock["patchedDependencies"]) {
        needs.declare(&format!("a patch of {name}"), &patch.to_string());
    }
    Ok(match format {
        "5" => "7",
        "6" => "8",
        _ => "10",
    })
}

/// Yarn checks each package against the lock file itself, by the hash of an archive of its own.
fn read_yarn(lock: &Value, needs: &mut Needs) -> Result<&'static str, String> {
    let patched = fields(lock).filter_map(|(_, package)| text_of(&package["resolution"]).split_once("@patch:"));
    let patched: BTreeSet<_> = patched.map(|(name, _)| name).collect();
    for (_, package) in fields(lock).filter(|(key, _)| *key != "__metadata") {
        let (name, reference) = split_descriptor(text_of(&package["resolution"])).unwrap_or_default();
        match reference.split_once(':').unwrap_or_default() {
            ("npm", version) => {
                let conditions = text_of(&package["conditions"]).split([' ', '(', ')']);
                let listed = |key| conditions.clone().filter_map(|each| each.strip_prefix(key)).collect::<Vec<_>>();
                // Yarn fetches what it patches, whichever platform that is for.
                let is_patched = patched.contains(name);
                let platforms =
                    if is_patched { Value::Null } else { json!({"os": listed("os="), "cpu": listed("cpu=")}) };
                let mut own = locked(name, version.split("::").next().unwrap_or(version), "", &platforms)?;
                own.hashes.insert(text_of(&package["checksum"]).into());
                needs.lock(name, own);
            }
            ("http" | "https" | "git+http" | "git+https" | "ssh" | "git+ssh", _) => {
                let mut own = locked(name, text_of(&package["version"]), "", &Value::Null)?;
                own.hashes.extend(package["checksum"].as_str().map(String::from));
                lock_from(reference, name, own, needs);
            }
            ("patch", _) => needs.declare(&format!("a patch of {name}"), reference),
            ("workspace" | "link" | "portal", _) => {}
            _ => drop(needs.unfetchable.insert(name.into())),
        }
    }
    Ok(if lock["__metadata"]["version"].as_u64() < Some(7) { "3" } else { "4" })
}

fn read_yarn_1(text: &str, needs: &mut Needs) -> Result<&'static str, String> {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).peekable();
    while let Some(heading) = lines.next() {
        let body: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' '))).collect();
        let field = |key: &str| {
            let value = body.iter().find_map(|line| line.strip_prefix("  ")?.strip_prefix(key)?.strip_prefix(' '));
            value.unwrap_or_default().trim().trim_matches('"')
        };
        let first = heading.trim_end().strip_suffix(':').and_then(|all| all.split(", ").next());
        let Some((name, range)) = first.and_then(|first| split_descriptor(first.trim_matches('"'))) else {
            return Err(format!("{heading:?} does not name a package. Run `yarn install`, and commit what it writes"));
        };
        let name =
            range.strip_prefix("npm:").map_or(name, |real| split_descriptor(real).map_or(real, |(name, _)| name));
        let (address, sha1) = field("resolved").split_once('#').unwrap_or((field("resolved"), ""));
        if range.starts_with("link:") {
            continue;
        } else if address.is_empty() {
            needs.unfetchable.insert(name.into());
            continue;
        }
        let in_address = hex::decode(sha1).ok().filter(|hash| hash.len() == 20 && field("integrity").is_empty());
        let integrity =
            in_address.map_or(field("integrity").into(), |hash| format!("sha1-{}", BASE64_STANDARD.encode(hash)));
        lock_from(field("resolved"), name, locked(name, field("version"), &integrity, &platforms_in(name))?, needs);
    }
    Ok("1")
}

fn platforms_in(name: &str) -> Value {
    let among = |words: &[&str]| name.split(['/', '-']).filter(|word| words.contains(word)).collect::<Vec<_>>();
    let (systems, processors) = (among(&SYSTEMS), among(&PROCESSORS));
    if systems.is_empty() || processors.is_empty() { Value::Null } else { json!({"os": systems, "cpu": processors}) }
}

/// `@scope/name@rest`, as the name and the rest.
fn split_descriptor(descriptor: &str) -> Option<(&str, &str)> {
    let at = descriptor.get(1..)?.find('@')? + 1;
    Some((&descriptor[..at], &descriptor[at + 1..]))
}
