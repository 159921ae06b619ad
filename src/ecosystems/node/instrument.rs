//! Which of a Node project's files and sections measure its code.

use std::{collections::BTreeSet, io, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};

use super::{Node, settings};
use crate::{
    ecosystems::{
        Change, Instrument, Manifest, dependencies,
        files::{Files, below, file_name, folder_of, stem},
    },
    model::tree::RelPath,
    text::pattern,
};

const MAX_MANIFESTS: usize = 200;
/// What `npm ci` runs. In a project image these come before every command.
const INSTALL_SCRIPTS: [&str; 7] =
    ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];

pub static MANIFESTS: &[&Manifest] = &[&Manifest {
    file_name: "package.json",
    instrument_keys: "scripts config jest mocha ava tap c8 nyc workspaces babel postcss browserslist overrides resolutions",
    other_instrument: |one, other| {
        redirected_imports(one, other).into_iter().map(|name| vec!["imports".into(), name.into()]).collect()
    },
    parse: |text| serde_json::from_str(text).ok(),
    print: |sections| serde_json::to_string_pretty(sections).ok(),
    needs_a_package: false,
}];

/// Read by a package manager or a compiler, or a checked-in copy of a runner.
static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|/)(\.npmrc|\.yarnrc(\.yml)?|\.yarn/(plugins|releases)/.*|\.pnp\.(loader\.)?[cm]?js|\.pnpmfile\.[cm]js|pnpm-workspace\.yaml|",
        r"\.babelignore|\.browserslistrc|browserslist|vendor/(.*/)?(chai|expect|jest|mocha|vitest|\.bin)/.*)$"
    ))
});

pub fn is_configuration(path: &str) -> bool {
    CONFIGURATION.is_match(path) || settings::NODE_SETTINGS.is_match(path)
}

pub fn find(change: &Change, found: &mut Instrument) -> io::Result<()> {
    let settings = settings::read(change.command, change.directory, change.base)?;
    let package_name = |text: &str| serde_json::from_str::<Value>(text).ok()?["name"].as_str().map(Into::into);
    let stand_ins = [
        dependencies::vendored(change, |folder| file_name(folder) == "node_modules"),
        shadowing_modules(change, &settings.module_folders)?,
        dependencies::taking_a_dependencys_name(change, &Node, package_name)?,
    ];
    found.stand_ins.extend(stand_ins.into_iter().flatten().cloned());
    found.loaded.extend(settings.loaded);
    Ok(())
}

pub fn scripts_in(manifest: &str) -> String {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let scripts = manifest["scripts"].as_object().into_iter().flatten().filter_map(|(_, script)| script.as_str());
    scripts.collect::<Vec<_>>().join("\n")
}

pub fn install_scripts(base: &Files) -> io::Result<Vec<(String, String)>> {
    let manifests = base.tree.iter().filter(|(path, _)| path.folder_if_named(b"package.json").is_some());
    let mut found = Vec::new();
    for (path, _) in manifests.take(MAX_MANIFESTS) {
        let manifest: Value = serde_json::from_str(&base.text(path)?).unwrap_or_default();
        let scripts = INSTALL_SCRIPTS.iter().filter_map(|name| manifest["scripts"][name].as_str());
        found.extend(scripts.map(|script| (script.into(), folder_of(&path.text()).into())));
    }
    Ok(found)
}

/// `folders` are those in which the base's settings have Node look packages up.
fn shadowing_modules<'a>(change: &Change<'a>, folders: &BTreeSet<String>) -> io::Result<Vec<&'a RelPath>> {
    let mut modules: Vec<_> = change.added().collect();
    modules.retain(|path| !folders.is_empty() && NODE_MODULE.is_match(&path.text()));
    if modules.is_empty() {
        return Ok(modules);
    }
    let declared = dependencies::declared(&Node, change.directory, change.base)?;
    modules.retain(|path| {
        let text = path.text();
        let module = below(folder_of(&text), stem(&text));
        let mut tops = module.match_indices('/').map(|(end, _)| &module[..end]).chain([module.as_str()]);
        tops.any(|top| {
            let mut names = folders.iter().filter_map(|folder| top.strip_prefix(&below(folder, "")));
            names.any(|name| declared.contains(name)) && !change.base.has_folder(top)
        })
    });
    Ok(modules)
}

static NODE_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.([cm]?[jt]sx?|json|node)$"));

/// The `imports` that lead to a package on one side, and to a file of the project's on the other.
fn redirected_imports<'a>(one: &'a Map<String, Value>, other: &'a Map<String, Value>) -> Vec<&'a str> {
    let [Some(one), Some(other)] = [one, other].map(|manifest| manifest.get("imports")?.as_object()) else {
        return Vec::new();
    };
    let is_redirected = |name: &&String| {
        let Some(theirs) = other.get(*name) else { return false };
        let targets = [targets_of(&one[*name]), targets_of(theirs)].concat();
        targets.iter().any(|target| target.starts_with('.')) && targets.iter().any(|target| !target.starts_with('.'))
    };
    one.keys().filter(is_redirected).map(String::as_str).collect()
}

/// Under every condition.
fn targets_of(import: &Value) -> Vec<&str> {
    match import {
        Value::Array(fallbacks) => fallbacks.iter().flat_map(targets_of).collect(),
        Value::Object(conditions) => conditions.values().flat_map(targets_of).collect(),
        _ => import.as_str().into_iter().collect(),
    }
}
