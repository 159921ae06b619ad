//! Downloads Python's packages with pip.

use std::{fs, io, process::Command};

use serde_json::json;

use crate::ecosystems::{
    Fetcher, Needs, Platform,
    files::file_name,
    needs::{BUILD, Locked},
    remote::Remote,
};

const WHEELS_SCRIPT: &str = include_str!("wheels.py");

/// `also` is a requirement that only installing revealed.
pub fn wheels(fetcher: &Fetcher, also: Option<&str>) -> io::Result<()> {
    let lists = match also {
        Some(requirement) => vec![vec![requirement.into()]],
        None => vec![requirements(fetcher.needs, ""), requirements(fetcher.needs, BUILD)],
    };
    for (name, remote) in fetcher.needs.remote.iter().filter(|_| also.is_none()) {
        let file = fetcher.packages().join(remote_file(name, remote));
        fs::create_dir_all(file.with_file_name(""))?;
        remote.fetch(fetcher, &file, name)?;
    }
    let Platform { machine, glibc, python, .. } = fetcher.platform;
    // A project's own toolchain is the one that downloads.
    let python = Some(python).filter(|_| !fetcher.needs.tools.contains_key(super::TOOLCHAIN.package));
    let mut order = json!({"lists": lists, "constraints": constraints(fetcher.needs), "machine": machine, "glibc": glibc, "python": python});
    fetcher.resolve(|before| {
        order["before"] = json!(before);
        fs::write(fetcher.scratch.join("order.json"), order.to_string())?;
        // -P is too new, and -I would hide a pip that is installed for the user. The folder has no modules.
        fetcher.run_aloud(fetcher.tool("python3").args(["-c", WHEELS_SCRIPT]))
    })
}

/// pip goes by its own Python when it reads a requirement's markers, whichever version it is told to download for.
pub fn has_the_same_python(platform: &Platform) -> bool {
    let script = "import sys, importlib.util as util; util.find_spec('pip').name; print('%d.%d.' % sys.version_info[:2], end='')";
    let answer = Command::new("python3").args(["-c", script]).current_dir("/").output();
    answer.is_ok_and(|answer| answer.status.success() && platform.python.as_bytes().starts_with(&answer.stdout))
}

/// pip tells a wheel from an sdist by the file's name.
fn remote_file(name: &str, remote: &Remote) -> String {
    let is_plain = |each: &char| each.is_ascii_alphanumeric() || "._-+".contains(*each);
    let file: String = match remote {
        Remote::File(url) => file_name(url.split('?').next().unwrap_or(url)).chars().filter(is_plain).collect(),
        Remote::Commit { id, .. } => format!("{id}.tar.gz"),
    };
    format!("remote/{name}/{}", file.trim_start_matches('.'))
}

/// As the sandbox has them. What they depend on shows only there, once they are built.
pub fn remote_requirements(needs: &Needs) -> Vec<String> {
    let line = |(name, remote)| format!("{name} @ file:///var/tmp/packages/{}", remote_file(name, remote));
    needs.remote.iter().map(|(name, remote)| line((name.as_str(), remote))).collect()
}

/// As pip takes them: the project's own with no prefix, or those for building it.
pub fn requirements(needs: &Needs, prefix: &str) -> Vec<String> {
    let named = needs.named(prefix).filter(|(name, _)| !name.contains(':') && !needs.remote.contains_key(*name));
    let lines = named.flat_map(|(name, asked)| asked.iter().map(move |asked| format!("{name}{asked}")));
    let implied: &[&str] = if prefix.is_empty() { &["pytest"] } else { &["setuptools", "wheel"] };
    // hatchling asks for this only once it runs, which would cost a second round.
    let editables = (prefix == BUILD && needs.declared.contains_key("build:hatchling")).then_some(&"editables");
    lines.chain(implied.iter().chain(editables).map(|name| (*name).into())).collect()
}

/// A lock pins whichever of its packages turn out to be needed.
pub fn constraints(needs: &Needs) -> Vec<String> {
    let pin = |name: &str, locked: &Locked, is_one_of_several: bool| match &locked.condition {
        condition if is_one_of_several && !condition.is_empty() => {
            format!("{name}=={}; {condition}", locked.version)
        }
        _ => format!("{name}=={}", locked.version),
    };
    let indexed = needs.locked.iter().filter(|(name, _)| !needs.remote.contains_key(*name));
    let pins = indexed.flat_map(|(name, all)| all.iter().map(move |locked| pin(name, locked, all.len() > 1)));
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
