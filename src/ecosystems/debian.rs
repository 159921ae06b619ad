//! Debian packages, chosen by the user's apt as if it ran in the stock image.

use std::{fs, io, process::Command};

use super::Fetcher;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const DEFAULT_MIRROR: &str = "http://deb.debian.org/debian";

pub fn fetch(fetcher: &Fetcher, names: Vec<&str>) -> io::Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let (folder, platform) = (fetcher.scratch.join("apt"), fetcher.platform);
    let (mirror, suite) =
        (std::env::var("REPROVE_DEBIAN_MIRROR").unwrap_or(DEFAULT_MIRROR.into()), &platform.debian_suite);
    let sources = [(&mirror, suite.clone()), (&format!("{mirror}-security"), format!("{suite}-security"))];
    ["lists/partial", "archives/partial", "none"]
        .iter()
        .try_for_each(|inner| fs::create_dir_all(folder.join(inner)))?;
    fs::write(folder.join("status"), &platform.dpkg_status)?;
    fs::write(
        folder.join("sources.list"),
        sources.map(|(url, suite)| format!("deb [signed-by={KEYRING}] {url} {suite} main\n")).concat(),
    )?;

    // The user's own configuration is read first, for its proxies. Its hooks are for the host, and are cleared.
    let (at, architecture) = (folder.display(), &platform.debian_architecture);
    let settings = format!(
        "#clear APT::Update;\n#clear DPkg;\n#clear APT::Architectures;\nDir::State \"{at}\";\nDir::State::status \"{at}/status\";\n\
         Dir::Cache \"{at}\";\nDir::Etc::sourcelist \"{at}/sources.list\";\nDir::Etc::sourceparts \"{at}/none\";\n\
         Dir::Etc::preferences \"{at}/none/none\";\nDir::Etc::preferencesparts \"{at}/none\";\nAPT::Default-Release \"\";\n\
         APT::Architecture \"{architecture}\";\nAPT::Sandbox::User \"root\";\nDebug::NoLocking true;\nAcquire::Languages none;\n"
    );
    fs::write(folder.join("apt.conf"), settings)?;
    let apt = |arguments: &[&str]| {
        fetcher.run(Command::new("apt-get").args(["-qq", "-c"]).arg(folder.join("apt.conf")).args(arguments))
    };
    apt(&["update"])?;
    apt(&[&["install", "--download-only", "--no-install-recommends"], &names[..]].concat())?;
    for entry in fs::read_dir(folder.join("archives"))? {
        let name = entry?.file_name();
        if name.as_encoded_bytes().ends_with(b".deb") {
            fs::rename(folder.join("archives").join(&name), fetcher.packages().join(name))?;
        }
    }
    Ok(())
}
