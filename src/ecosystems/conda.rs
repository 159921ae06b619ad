//! Toolchains and servers from conda-forge, through the user's own micromamba and its cache.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;

use super::Fetcher;

const PROGRAM: &str = "micromamba";
/// The folder of the downloads that holds the tools' own.
pub const FOLDER: &str = "tools";

/// What micromamba records of a package that it has installed.
#[derive(Deserialize)]
struct Record {
    name: String,
    #[serde(rename = "fn")]
    file_name: String,
    /// In its cache, beside the file that was downloaded.
    extracted_package_dir: PathBuf,
}

pub fn prefix(fetcher: &Fetcher, package: &str) -> PathBuf {
    fetcher.scratch.join("prefixes").join(package)
}

/// Installs one package for this machine's own use, unless that is done. Gives the folder that it is in.
pub fn install(fetcher: &Fetcher, package: &str, versions: &str) -> io::Result<PathBuf> {
    let (prefix, toolchain) = (prefix(fetcher, package), fetcher.ecosystem.toolchain());
    if prefix.exists() {
        return Ok(prefix);
    }
    // `--quiet` would hide its errors too.
    let mut create = Command::new(program()?);
    create.args(["create", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]).arg(&prefix);
    create
        .arg(format!("{package}{versions}"))
        .args(toolchain.companions.iter().filter(|_| package == toolchain.package));
    fetcher.run(&mut create).map(|_| prefix)
}

/// Adds one package and what it depends on to the downloads, with a micromamba to install them.
pub fn download(fetcher: &Fetcher, package: &str, versions: &str) -> io::Result<()> {
    let (prefix, folder) = (install(fetcher, package, versions)?, fetcher.packages().join(FOLDER));
    fs::create_dir_all(folder.join(package))?;
    fs::copy(program()?, folder.join(PROGRAM))?;
    let left_out = fetcher.ecosystem.toolchain().left_out;
    for entry in fs::read_dir(prefix.join("conda-meta"))? {
        let path = entry?.path();
        if path.extension().is_none_or(|ending| ending != "json") {
            continue;
        }
        let record: Record = serde_json::from_slice(&fs::read(path)?)?;
        if !left_out.iter().any(|start| record.name.starts_with(start)) {
            let name = Path::new(&record.file_name).file_name().unwrap_or_default();
            fs::copy(record.extracted_package_dir.with_file_name(name), folder.join(package).join(name)).map_err(
                |error| {
                    io::Error::other(format!(
                        "micromamba's cache lacks {name:?} ({error}). Run `micromamba clean --all`"
                    ))
                },
            )?;
        }
    }
    Ok(())
}

fn program() -> io::Result<PathBuf> {
    on_the_path(PROGRAM)
        .ok_or_else(|| io::Error::other("it needs `micromamba` on this machine. Install that, and try again"))
}

pub fn on_the_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}
