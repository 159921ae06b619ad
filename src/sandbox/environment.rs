//! The command's environment. Nothing in it comes from the host.

use std::collections::BTreeMap;

use super::opening::Recipe;
use crate::{
    protocol::{HOME, SAFE_WORKSPACE, SHIM_FOLDER},
    runners,
};

/// The image's variables that say where its tools are. Any other could change what a runner does.
const FROM_IMAGE: [&str; 11] = [
    "CARGO_HOME",
    "CONDA_PREFIX",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "LD_LIBRARY_PATH",
    "NODE_PATH",
    "PATH",
    "PYTHONPATH",
    "RUSTUP_HOME",
    "VIRTUAL_ENV",
];

pub fn user_name(uid: u32) -> String {
    format!("sandbox{uid}")
}

pub fn for_command(recipe: &Recipe, policy: &BTreeMap<String, String>, uid: u32) -> Vec<(String, String)> {
    let user = user_name(uid);
    let fixed = [
        // With no network, these turn a slow failure into a quick one that names what is missing.
        ("CARGO_NET_OFFLINE", "true"),
        ("GOPROXY", "off"),
        ("GOTOOLCHAIN", "local"),
        ("NPM_CONFIG_OFFLINE", "true"),
        ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
        ("CI", "true"),
        ("HOME", HOME),
        ("LANG", "C.UTF-8"),
        ("LOGNAME", &user),
        ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
        ("SHELL", "/bin/sh"),
        ("USER", &user),
    ];
    let from_image = recipe
        .image
        .environment
        .iter()
        .filter_map(|entry| entry.split_once('='))
        .filter(|(name, _)| FROM_IMAGE.contains(name));
    let for_a_pod = SAFE_WORKSPACE.into_iter().filter(|_| recipe.host.is_cluster());
    let mut environment: BTreeMap<String, String> =
        fixed.into_iter().chain(for_a_pod).chain(from_image).map(|(name, value)| (name.into(), value.into())).collect();
    environment.extend(policy.clone());
    runners::attach_adapters(&mut environment, SHIM_FOLDER);
    environment.into_iter().collect()
}
