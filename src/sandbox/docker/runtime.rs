//! The image that containers are made from: the pinned one, plus one layer with the supervisor, the
//! adapters and the sandbox users. As a layer, they need no path on the engine's host.

use std::{
    collections::BTreeSet,
    io,
    ops::Range,
    path::Path,
    sync::{Arc, LazyLock},
};

use bollard::{models::ImageInspect, query_parameters::DownloadFromContainerOptions};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::EntryType;
use tokio::sync::Mutex;

use super::{
    Container, HeldImage, Hold, LayerRecord,
    commit::{commit, unstarted},
    is_on_top, layers_of,
};
use crate::{
    engine::{
        Engine, EngineError,
        tags::{Kind, Parents, Subject},
    },
    model::{Error, image::Pin},
    protocol::{CONTROL, HOME, SCRATCH, SHIM, SUPERVISOR, WORKSPACE},
    runners::{ADAPTER_FILES, SHIM_PROGRAM, adapter_links},
    sandbox::{environment::user_name, uids::Uids},
    state::StateDir,
    text::sha256_hex,
};

const SUPERVISOR_PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/supervisor"));

/// Changes with anything that reprove adds to an image.
pub static PAYLOAD_DIGEST: LazyLock<String> = LazyLock::new(|| {
    let mut hasher =
        Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")).chain_update(SUPERVISOR_PROGRAM).chain_update(SHIM_PROGRAM);
    for (path, text) in ADAPTER_FILES.iter() {
        hasher.update([*path, "\0", text, "\0"].concat());
    }
    hex::encode(hasher.finalize())
});
/// Keeps concurrent first runs from each making the same layer.
static MAKING: Mutex<()> = Mutex::const_new(());

/// The image that a sandbox starts from.
#[derive(Serialize, Deserialize)]
pub struct Runtime {
    /// The engine's ID for it, or for a cluster its repository and digest.
    pub id: String,
    /// The pinned image's `ENV`.
    pub environment: Vec<String>,
    /// The pin's, so that it lasts while a sandbox waits.
    #[serde(skip)]
    pub _hold: Option<Arc<Hold>>,
}

impl Runtime {
    /// Changes with anything that goes into it.
    pub fn key(pin: &Pin, uids: &Uids) -> String {
        Self::key_for(&pin.id, &uids.range())
    }

    pub(super) fn key_for(image: &str, uids: &Range<u32>) -> String {
        sha256_hex(format!("{image} {} {uids:?}", *PAYLOAD_DIGEST))
    }

    /// Makes the layer if need be, and renews this state folder's tags on both images.
    pub async fn for_pin(engine: &Engine, state: &StateDir, pin: &HeldImage, uids: &Uids) -> Result<Self, Error> {
        let hold = &pin.hold;
        let Some(pinned) = engine.image(&pin.id).await?.filter(|image| image.id.as_ref() == Some(&pin.id)) else {
            return Err(pin.missing());
        };
        hold.holder.tag(engine, &pinned, pin.kind(), Subject::of(&pin.id)).await?;
        let record = LayerRecord::at(state, &Self::key(pin, uids));
        let recorded = async || match record.image(engine).await?.filter(|image| is_on_top(image, &pinned)) {
            Some(image) => keep(engine, hold, image, record.subject()).await,
            None => Ok(None),
        };
        let id = match recorded().await? {
            Some(id) => id,
            None => {
                let _making = MAKING.lock().await;
                match recorded().await? {
                    Some(id) => id,
                    None => {
                        let id = make_or_share(engine, hold, &pin.id, record.subject(), uids).await?;
                        record.write(state, &id)?;
                        id
                    }
                }
            }
        };
        let environment = pinned.config.and_then(|config| config.env).unwrap_or_default();
        Ok(Self { id, environment, _hold: Some(Arc::clone(hold)) })
    }
}

/// Tags a layer and returns its ID. None if another state folder has just removed it.
async fn keep(
    engine: &Engine,
    hold: &Hold,
    layer: ImageInspect,
    subject: Subject,
) -> Result<Option<String>, EngineError> {
    match hold.holder.tag(engine, &layer, Kind::Runtime, subject).await {
        Err(error) if error.status() == Some(404) => Ok(None),
        tagged => tagged.map(|()| layer.id),
    }
}

/// Any image can carry our tags and labels, so they prove nothing. The layer is always made, and it gives way only to
/// an image whose layers have the same digests and whose settings are the same.
async fn make_or_share(
    engine: &Engine,
    hold: &Hold,
    pinned: &str,
    subject: Subject,
    uids: &Uids,
) -> Result<String, Error> {
    let vanished = || Error::no_engine("The runtime layer was removed as soon as it was made. Ask again.");
    let provisional = hold.provisional_tag(Kind::Runtime)?.to_string();
    let made = engine.image(&add_layer(engine, pinned, &provisional, uids).await?).await?.ok_or_else(vanished)?;

    let tags = engine.tags(&format!("{}:*.{subject}.*", Kind::Runtime.repository())).await?;
    let mut shared = None;
    for id in tags.into_iter().map(|(_, id)| id).collect::<BTreeSet<_>>() {
        if let Some(other) = engine.image(&id).await?.filter(|other| is_the_same(other, &made)) {
            shared = keep(engine, hold, other, subject).await?;
        }
        if shared.is_some() {
            break;
        }
    }
    let id = match shared {
        Some(id) => id,
        None => keep(engine, hold, made, subject).await?.ok_or_else(vanished)?,
    };
    engine.remove_tag(&provisional, Parents::Keep).await?;
    Ok(id)
}

fn is_the_same(one: &ImageInspect, other: &ImageInspect) -> bool {
    layers_of(one) == layers_of(other)
        && (&one.config, &one.os, &one.architecture) == (&other.config, &other.os, &other.architecture)
}

async fn add_layer(engine: &Engine, pinned: &str, tag: &str, uids: &Uids) -> Result<String, Error> {
    let (container, _lease) = unstarted(engine, uids, pinned).await?;
    let fill_and_commit = async {
        let (passwd, group) =
            (read_file(engine, &container, "/etc/passwd").await?, read_file(engine, &container, "/etc/group").await?);
        let layer = layer(passwd, group, uids.range()).map_err(|error| Error::instrument_fault(error.to_string()))?;
        commit(engine, &container, io::Cursor::new(layer), tag).await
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
    let mount_points: Vec<_> =
        SCRATCH.into_iter().filter(|point| !point.starts_with("/dev/")).chain([CONTROL]).collect();
    // A folder that the engine makes or changes by itself gets the time of day, and the layer another digest each time.
    let files =
        ADAPTER_FILES.keys().copied().chain(adapter_links().map(|(path, _)| path)).chain([SUPERVISOR, "/etc/passwd"]);
    let above = files.chain(mount_points.iter().copied()).flat_map(|path| Path::new(path).ancestors().skip(1));
    for folder in above.filter_map(Path::to_str).filter(|folder| *folder != "/").collect::<BTreeSet<_>>() {
        add(folder, EntryType::Directory, 0o755, b"")?;
    }
    // A tmpfs takes the mode of the folder that it covers, whatever its options say.
    for point in mount_points {
        add(
            point,
            EntryType::Directory,
            if [WORKSPACE, HOME, CONTROL].contains(&point) { 0o755 } else { 0o1777 },
            b"",
        )?;
    }
    add(SUPERVISOR, EntryType::Regular, 0o755, SUPERVISOR_PROGRAM)?;
    add(SHIM, EntryType::Regular, 0o755, SHIM_PROGRAM)?;
    adapter_links().try_for_each(|(name, target)| add(name, EntryType::Symlink, 0o777, target.as_bytes()))?;
    for (path, text) in &*ADAPTER_FILES {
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
