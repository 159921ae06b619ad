//! Downloads Node's packages with npm.

use std::{fs, io, process::Command};

use crate::ecosystems::Fetcher;

pub fn tarballs(fetcher: &Fetcher) -> io::Result<()> {
    let processor = if fetcher.platform.machine == "x86_64" { "x64" } else { "arm64" };
    let allows = |list: &str, ours: &str| {
        let mut named = list.split(',').filter(|each| !each.is_empty());
        named.clone().all(|each| each.starts_with('!') && each[1..] != *ours) || named.any(|each| each == ours)
    };
    let fits = |condition: &str| {
        condition.split_once(' ').is_some_and(|(os, cpu)| allows(os, "linux") && allows(cpu, processor))
    };
    for some in
        fetcher.locked(|name, version, condition| fits(condition).then(|| format!("{name}@{version}")))?.chunks(100)
    {
        // Without a package.json of its own, npm would look for one, and for an .npmrc, further up.
        fs::write(fetcher.scratch.join("package.json"), "{}")?;
        fetcher.run(
            Command::new("npm")
                .args(["pack", "--ignore-scripts", "--loglevel=error", "--pack-destination=packages"])
                .args(some),
        )?;
    }
    Ok(())
}
