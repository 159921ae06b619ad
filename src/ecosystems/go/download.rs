//! Downloads Go's modules.

use std::{
    fs,
    io::{self, ErrorKind},
};

use crate::ecosystems::Fetcher;

pub fn modules(fetcher: &Fetcher) -> io::Result<()> {
    let cache = fetcher.scratch.join("modules");
    for (arguments, wants_source) in [(["mod", "download"], true), (["list", "-m"], false)] {
        let wanted = |name: &str, version: &str, _: &str| {
            (version.ends_with("/go.mod") != wants_source)
                .then(|| format!("{name}@{}", version.trim_end_matches("/go.mod")))
        };
        for some in fetcher.locked(fetcher.needs, wanted)?.chunks(200) {
            let settings = [("GOFLAGS", "-modcacherw"), ("GOTOOLCHAIN", "local"), ("GOWORK", "off")];
            fetcher.progress.detail(&some[0]);
            let mut go = fetcher.tool("go");
            fetcher.run(go.args(arguments).args(some).envs(settings).env("GOMODCACHE", &cache).env_remove("GOROOT"))?;
        }
    }
    // This part of the cache is laid out as a proxy is.
    let _ = fs::remove_dir_all(cache.join("cache/download/sumdb"));
    fs::rename(cache.join("cache/download"), fetcher.packages().join("proxy"))
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
