//! The image that containers are made from: the pinned one, plus one layer with the supervisor, the
//! adapters and the sandbox users. As a layer, they need no path on the engine's host.

use std::{fs, io, ops::Range, sync::LazyLock};

use bollard::{models::ImageInspect, query_parameters::DownloadFromContainerOptions};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::EntryType;
use tokio::sync::Mutex;

use super::{
    Container, Engine, EngineError,
    commit::{commit, unstarted},
};
use crate::{
    claim::{Finding, Reason},
    images::Pin,
    runners::{ADAPTER_FILES, ADAPTER_LINKS, SHIM_PROGRAM},
    sandbox::{
        environment::user_name,
        protocol::{CONTROL, HOME, SCRATCH, SHIM, SUPERVISOR, WORKSPACE},
        uids::Uids,
    },
    state::StateDir,
    text::sha256_hex,
};

const SUPERVISOR_PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/supervisor"));

/// Changes with anything that reprove adds to an image.
pub static PAYLOAD_DIGEST: LazyLock<String> = LazyLock::new(|| {
    let mut hasher =
        Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")).chain_update(SUPERVISOR_PROGRAM).chain_update(SHIM_PROGRAM);
    ADAPTER_FILES.iter().for_each(|(path, text)| hasher.update([*path, "\0", text, "\0"].concat()));
    hex::encode(hasher.finalize())
});
/// Keeps concurrent first runs from each making the same layer.
static MAKING: Mutex<()> = Mutex::const_new(());

#[derive(Serialize, Deserialize)]
pub struct Runtime {
    /// The engine's ID for it, or for a cluster its repository and digest.
    pub id: String,
    /// The pinned image's `ENV`.
    pub environment: Vec<String>,
}

impl Runtime {
    /// Changes with anything that goes into it.
    pub fn key(pin: &Pin, uids: &Uids) -> String {
        sha256_hex(format!("{} {} {:?}", pin.id, *PAYLOAD_DIGEST, uids.range()))
    }

    pub async fn for_pin(engine: &Engine, state: &StateDir, pin: &Pin, uids: &Uids) -> Result<Self, Finding> {
        let Some(pinned) = engine.image(&pin.id).await?.filter(|image| image.id.as_ref() == Some(&pin.id)) else {
            return Err(pin.missing());
        };
        let key = Self::key(pin, uids);
        let record = format!("layers/{key}");
        let recorded = async || match fs::read_to_string(state.path().join(&record)) {
            Ok(id) => {
                engine.image(&id).await.map(|image| image.is_some_and(|image| is_on_top(&image, &pinned)).then_some(id))
            }
            Err(_) => Ok(None),
        };
        let id = match recorded().await? {
            Some(id) => id,
            None => {
                let _making = MAKING.lock().await;
                match recorded().await? {
                    Some(id) => id,
                    None => {
                        let id = add_layer(engine, &pin.id, &key[..16], uids).await?;
                        state.write(&record, id.as_bytes()).map(|_| id)?
                    }
                }
            }
        };
        Ok(Self { id, environment: pinned.config.and_then(|config| config.env).unwrap_or_default() })
    }
}

fn is_on_top(image: &ImageInspect, pinned: &ImageInspect) -> bool {
    let layers = |image: &ImageInspect| image.root_fs.as_ref().and_then(|root| root.layers.clone()).unwrap_or_default();
    layers(image).split_last().is_some_and(|(_, below)| below == layers(pinned))
}

async fn add_layer(engine: &Engine, pinned: &str, tag: &str, uids: &Uids) -> Result<String, Finding> {
    let (container, _lease) = unstarted(engine, uids, pinned).await?;
    let fill_and_commit = async {
        let (passwd, group) =
            (read_file(engine, &container, "/etc/passwd").await?, read_file(engine, &container, "/etc/group").await?);
        let layer =
            layer(passwd, group, uids.range()).map_err(|error| Reason::InstrumentFault.because(error.to_string()))?;
        commit(engine, &container, io::Cursor::new(layer), ["reprove-runtime", tag]).await
    };
    let committed = fill_and_commit.await;
    container.remove().await;
    committed
}

/// Empty if the image has no such file.
async fn read_file(engine: &Engine, container: &Container, path: &str) -> Result<String, EngineError> {
    let options = DownloadFromContainerOptions { path: path.into() };
    let download = engine.api().download_from_container(&container.id, Some(options)).map_ok(Vec::from).try_concat();
    let archive = match engine.call("read a file of the image", download).await {
        Err(error) if error.status() == Some(404) => Vec::new(),
        downloaded => downloaded?,
    };
    let mut archive = tar::Archive::new(archive.as_slice());
    let file = archive.entries().ok().and_then(|mut entries| entries.next()?.ok());
    Ok(file.and_then(|file| io::read_to_string(file).ok()).unwrap_or_default())
}

fn layer(passwd: String, group: String, uids: Range<u32>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |path: &str, kind, mode, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        if kind == EntryType::Symlink {
            header.set_size(0);
            return archive.append_link(&mut header, path.trim_start_matches('/'), &*String::from_utf8_lossy(content));
        }
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path.trim_start_matches('/'), content)
    };
    // A tmpfs takes the mode of the folder that it covers, whatever its options say.
    for point in SCRATCH.into_iter().filter(|point| !point.starts_with("/dev/")).chain([CONTROL]) {
        add(
            point,
            EntryType::Directory,
            if [WORKSPACE, HOME, CONTROL].contains(&point) { 0o755 } else { 0o1777 },
            b"",
        )?;
    }
    add(SUPERVISOR, EntryType::Regular, 0o755, SUPERVISOR_PROGRAM)?;
    add(SHIM, EntryType::Regular, 0o755, SHIM_PROGRAM)?;
    ADAPTER_LINKS.iter().try_for_each(|(name, target)| add(name, EntryType::Symlink, 0o777, target.as_bytes()))?;
    for (path, text) in ADAPTER_FILES {
        add(path, EntryType::Regular, if text.starts_with("#!") { 0o755 } else { 0o644 }, text.as_bytes())?;
    }
    // Ordinary tests look their own user up.
    let extended = |table: &str, line: &dyn Fn(u32) -> String| -> String {
        table.lines().map(str::to_owned).chain(uids.clone().map(line)).map(|line| line + "\n").collect()
    };
    let passwd = extended(&passwd, &|uid| format!("{}:x:{uid}:{uid}::{HOME}:/bin/sh", user_name(uid)));
    let group = extended(&group, &|uid| format!("{}:x:{uid}:", user_name(uid)));
    add("/etc/passwd", EntryType::Regular, 0o644, passwd.as_bytes())?;
    add("/etc/group", EntryType::Regular, 0o644, group.as_bytes())?;
    archive.into_inner()
}
