//! Downloads Python's packages: uv chooses the files, and pip fetches them.

use std::{fs, io};

use jiff::Timestamp;

use super::{
    pip,
    uv::{Described, Release, Resolution, Resolver},
};
use crate::ecosystems::{
    Fetcher, Needs,
    files::file_name,
    needs::{BUILD, Locked},
    remote::Remote,
};

/// Each sdist takes one round to find, and one more to add what it requires.
const MAX_ROUNDS: usize = 100;

pub fn all(fetcher: &Fetcher) -> io::Result<()> {
    for (name, remote) in &fetcher.needs.remote {
        let file = fetcher.packages().join(remote_file(name, remote));
        fs::create_dir_all(file.with_file_name(""))?;
        remote.fetch(fetcher, &file, name)?;
    }
    from_the_index(fetcher, &[requirements(fetcher.needs, ""), requirements(fetcher.needs, BUILD)])
}

/// Each list is resolved and fetched by itself, since two may have different versions of a package.
pub fn from_the_index(fetcher: &Fetcher, lists: &[Vec<String>]) -> io::Result<()> {
    let settings = pip::Settings::of_the_user(fetcher)?;
    let resolver = Resolver::new(fetcher, &settings)?;
    let resolve_all = |before| lists.iter().map(|list| resolve(fetcher, &resolver, list, before)).collect();
    let resolved: Vec<_> = fetcher.resolve(resolve_all)?;
    resolved.iter().try_for_each(|releases| fetch(fetcher, releases))
}

/// None if the project has its own toolchain, which is then the Python that downloads.
pub fn python_version<'a>(fetcher: &'a Fetcher) -> Option<&'a str> {
    (!fetcher.needs.tools.contains_key(super::TOOLCHAIN.package)).then_some(&fetcher.platform.python)
}

/// uv would run an sdist's build code to learn what it requires. So it is asked for wheels, and for each package that
/// has none it is told what the sdist's own PKG-INFO says.
fn resolve(
    fetcher: &Fetcher,
    resolver: &Resolver,
    list: &[String],
    before: Option<Timestamp>,
) -> io::Result<Vec<Release>> {
    let (constraints, mut sdists) = (constraints(fetcher.needs), Vec::<Described>::new());
    for _ in 0..MAX_ROUNDS {
        let releases = match resolver.resolve(list, &constraints, &sdists, before)? {
            Resolution::Found(releases) => releases,
            Resolution::Failed(error, lacking) => {
                let new = lacking.into_iter().find(|name| sdists.iter().all(|sdist| sdist.name != *name));
                sdists.push(Described { name: new.ok_or(error)?, ..Described::default() });
                continue;
            }
        };
        let mut is_settled = true;
        for sdist in &mut sdists {
            let Some(release) = releases.iter().find(|release| release.name == sdist.name) else { continue };
            fetch(fetcher, std::slice::from_ref(release))?;
            let (requires_dist, provides_extra) = pip::describe_sdist(fetcher, release)?;
            let described = Described { name: release.name.clone(), requires_dist, provides_extra };
            is_settled &= *sdist == described;
            *sdist = described;
        }
        if is_settled {
            return Ok(releases);
        }
    }
    Err(io::Error::other(format!("over {} packages have no wheel. Publish wheels of them", MAX_ROUNDS / 2)))
}

fn fetch(fetcher: &Fetcher, releases: &[Release]) -> io::Result<()> {
    let path_of = |release: &Release| fetcher.packages().join(&release.file);
    let is_cached =
        |release: &Release| release.sha256.as_ref().is_some_and(|own| fetcher.cache.take(own, &path_of(release)));
    let missing: Vec<_> = releases.iter().filter(|release| !path_of(release).exists() && !is_cached(release)).collect();
    let mut wheels = Vec::new();
    for release in &missing {
        match release.url.to_file_path() {
            Ok(local) if release.url.scheme() == "file" => drop(fs::copy(local, path_of(release))?),
            _ if release.is_a_wheel() => wheels.push(*release),
            _ => pip::fetch_sdist(fetcher, release)?,
        }
    }
    pip::fetch_wheels(fetcher, &wheels)?;
    missing
        .iter()
        .try_for_each(|release| release.sha256.iter().try_for_each(|own| fetcher.cache.keep(own, &path_of(release))))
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
