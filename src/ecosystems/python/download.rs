//! Downloads Python's packages with pip.

use std::{fs, io, process::Command};

use serde_json::json;

use crate::ecosystems::{
    Fetcher, Needs, Platform,
    needs::{BUILD, Locked},
};

const WHEELS_SCRIPT: &str = include_str!("wheels.py");

/// `also` is a requirement that only installing revealed.
pub fn wheels(fetcher: &Fetcher, also: Option<&str>) -> io::Result<()> {
    let lists = match also {
        Some(requirement) => vec![vec![requirement.into()]],
        None => vec![requirements(fetcher.needs, ""), requirements(fetcher.needs, BUILD)],
    };
    let Platform { machine, glibc, python, .. } = fetcher.platform;
    let order = json!({"lists": lists, "constraints": constraints(fetcher.needs), "machine": machine, "glibc": glibc, "python": python});
    fs::write(fetcher.scratch.join("order.json"), order.to_string())?;
    // -P is too new, and -I would hide a pip that is installed for the user. The folder has no modules.
    fetcher.run(Command::new("python3").args(["-c", WHEELS_SCRIPT])).map(drop)
}

/// As pip takes them: the project's own with no prefix, or those for building it.
pub fn requirements(needs: &Needs, prefix: &str) -> Vec<String> {
    let named = needs.named(prefix).filter(|(name, _)| !name.contains(':'));
    let lines = named.flat_map(|(name, asked)| asked.iter().map(move |asked| format!("{name}{asked}")));
    let implied: &[&str] = if prefix.is_empty() { &["pytest"] } else { &["setuptools", "wheel"] };
    lines.chain(implied.iter().map(|name| (*name).into())).collect()
}

/// A lock pins whichever of its packages turn out to be needed.
pub fn constraints(needs: &Needs) -> Vec<String> {
    let pin = |name: &str, locked: &Locked, is_one_of_several: bool| match &locked.condition {
        condition if is_one_of_several && !condition.is_empty() => {
            format!("{name}=={}; {condition}", locked.version)
        }
        _ => format!("{name}=={}", locked.version),
    };
    let pins =
        needs.locked.iter().flat_map(|(name, all)| all.iter().map(move |locked| pin(name, locked, all.len() > 1)));
    let ranges = needs.constrained.iter().flat_map(|(name, all)| all.iter().map(move |range| format!("{name}{range}")));
    // Anything else would be an option, or a second line, in pip's file.
    pins.chain(ranges)
        .filter(|pin| {
            pin.starts_with(char::is_alphanumeric)
                && !pin.contains(|each: char| each.is_control() || "@\\".contains(each))
                && !pin.contains(" -")
        })
        .collect()
}
