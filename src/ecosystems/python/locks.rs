//! The lock files of uv, Poetry, PDM and Pipenv. Each pins whichever of its packages turn out to be needed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{packages::normalised, requirements};
use crate::ecosystems::{
    Needs,
    needs::{Locked, fields, items, text_of},
    remote::Remote,
};

/// One `[[package]]`. The three formats that have these differ only in their keys.
pub fn read_package(package: &Value, needs: &mut Needs) {
    let (name, source) = (normalised(text_of(&package["name"])), &package["source"]);
    let files = items(&package["wheels"]).chain(items(&package["files"])).chain([&package["sdist"]]);
    let hashes = files.filter_map(|file| requirements::hash(text_of(&file["hash"]))).collect();
    let of_pdm = ["git", "url", "path"].into_iter().find(|key| package[key].is_string());
    let first_of = |values: &[&Value]| values.iter().find_map(|value| value.as_str()).unwrap_or_default().to_owned();
    let address = first_of(&[&source["git"], &source["url"], &package["git"], &package["url"]]);
    let kind =
        source["type"].as_str().or(fields(source).map(|(kind, _)| kind.as_str()).find(|kind| *kind != "subdirectory"));
    match kind.or(of_pdm) {
        None | Some("registry" | "legacy") => {
            // Poetry 2 gives each group's marker apart.
            let by_group = fields(&package["markers"]).map(|(_, marker)| marker);
            let markers =
                items(&package["resolution-markers"]).chain([&package["markers"], &package["marker"]]).chain(by_group);
            let markers: Vec<_> = markers.filter_map(Value::as_str).map(|marker| format!("({marker})")).collect();
            needs.lock(
                &name,
                Locked { version: text_of(&package["version"]).into(), condition: markers.join(" or "), hashes },
            );
        }
        Some("git") => {
            // uv has the commit and the folder in the address.
            let (address, in_address) = address.split_once('#').unwrap_or((&address, ""));
            let id = first_of(&[&source["resolved_reference"], &package["revision"], &in_address.into()]);
            let queried = address.split(['?', '&']).find_map(|pair| pair.strip_prefix("subdirectory="));
            let folder = first_of(&[
                &source["subdirectory"],
                &package["subdirectory"],
                &queried.unwrap_or_default().replace("%2F", "/").into(),
            ]);
            add_remote(&name, Remote::commit(address, &id, &folder), BTreeSet::new(), needs);
        }
        Some("url") => add_remote(&name, Remote::file(&address).filter(|_| !hashes.is_empty()), hashes, needs),
        Some(_) => drop(needs.declared.remove(&name)),
    }
}

pub fn read_pipenv(lock: &Value, needs: &mut Needs) {
    for (name, package) in fields(&lock["default"]).chain(fields(&lock["develop"])) {
        let name = normalised(name);
        let hashes: BTreeSet<_> =
            items(&package["hashes"]).filter_map(|hash| requirements::hash(text_of(hash))).collect();
        if let Some(repository) = package["git"].as_str() {
            let remote = Remote::commit(repository, text_of(&package["ref"]), text_of(&package["subdirectory"]));
            add_remote(&name, remote, BTreeSet::new(), needs);
        } else if let Some(url) = package["file"].as_str().filter(|url| url.contains("://")) {
            add_remote(&name, Remote::file(url).filter(|_| !hashes.is_empty()), hashes, needs);
        } else if let Some(version) = text_of(&package["version"]).strip_prefix("==") {
            needs.lock(&name, Locked { version: version.into(), condition: String::new(), hashes });
        }
    }
}

/// Only if it is asked for, since a lock file also has the packages of groups that the tests do not use.
fn add_remote(name: &str, remote: Option<Remote>, hashes: BTreeSet<String>, needs: &mut Needs) {
    if needs.declared.remove(name).is_none() && !needs.unfetchable.contains(name) {
        return;
    }
    needs.unfetchable.insert(name.into());
    if let Some(remote) = remote {
        needs.remote.insert(name.into(), remote);
        needs.lock(name, Locked { hashes, ..Locked::default() });
    }
}
