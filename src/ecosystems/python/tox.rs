//! What tox gives every one of its environments, in each place where its settings can be.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    ini::Ini,
    packages::{normalised, read_ini},
};
use crate::{
    ecosystems::needs::{Project, items},
    text::pattern,
};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\{\[([^\]]+)\](\w+)\}$"));

/// As lines of a requirements file, where `-r group NAME` is a dependency group.
pub fn requirements(project: &Project, manifest: &Value) -> Result<Vec<String>, String> {
    let embedded = Ini::parse(manifest["tool"]["tox"]["legacy_tox_ini"].as_str().unwrap_or_default());
    let embedded = embedded.map_err(|problem| format!("in pyproject.toml's `legacy_tox_ini`, {problem}"))?;
    let (in_ini, own) =
        ([read_ini(project, "tox.ini")?, read_ini(project, "setup.cfg")?, embedded], project.toml("tox.toml")?);
    let values = |key: &str| -> Vec<String> {
        let in_toml = [&manifest["tool"]["tox"], &own].map(|settings| &settings["env_run_base"][key]);
        let in_toml = in_toml.into_iter().flat_map(items).filter_map(Value::as_str);
        in_ini.iter().flat_map(|ini| lines(ini, key)).chain(in_toml).filter_map(unconditional).collect()
    };
    let groups = values("dependency_groups");
    let groups = groups.iter().flat_map(|line| line.split(',')).map(|group| format!("-r group {}", normalised(group)));
    let extras = values("extras").into_iter().map(|extra| format!(".[{extra}]"));
    // A repository's branch cannot be fetched. If the tests do need it, their failure says so.
    let deps = values("deps").into_iter().filter(|line| !line.starts_with("git+"));
    Ok(deps.chain(extras).chain(groups).collect())
}

fn lines<'a>(ini: &'a Ini, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let expanded = ini.lines("testenv", key).iter().flat_map(|line| match REFERENCE.captures(line) {
        Some(found) => ini.lines(&found[1], &found[2]),
        None => std::slice::from_ref(line),
    });
    expanded.map(String::as_str)
}

/// None for a line that is for only some environments, or that tox computes.
fn unconditional(line: &str) -> Option<String> {
    let line = line.split(" #").next().unwrap_or(line);
    let line = line.replace("{/}", "/").replace("{toxinidir}", ".").replace("{tox_root}", ".");
    (!line.replace("://", "").contains([':', '{'])).then_some(line)
}
