//! From the archive that an installation wrote to one that may become an image's layer. Untrusted code wrote it.

use std::{
    collections::HashSet,
    io::{self, Read, Write},
};

use tar::EntryType;

use crate::model::tree::RelPath;

/// Packages and toolchains go in the first two, and what they are linked with in the others.
const ALLOWED: [&str; 4] = ["opt/env/", "opt/tools/", "usr/", "etc/"];
const OURS: [&str; 6] = ["etc/passwd", "etc/group", "etc/hosts", "etc/hostname", "etc/resolv.conf", "etc/mtab"];
const MAX_ENTRIES: usize = 500_000;

/// Keeps files, folders and links. Each is root's, readable by all, and has no special bit.
pub fn sanitise(archive: impl Read, layer: impl Write) -> io::Result<()> {
    let (mut archive, mut layer) = (tar::Archive::new(archive), tar::Builder::new(layer));
    let mut symlinks = HashSet::new();
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let path = RelPath::stored(&entry.path_bytes()).map_err(io::Error::other)?;
        let is_allowed = ALLOWED.iter().any(|top| path.as_bytes().starts_with(top.as_bytes()));
        let is_ours = OURS.iter().any(|ours| path.as_prefix().starts_with(format!("{ours}/").as_bytes()));
        if index >= MAX_ENTRIES || path.folders().any(|folder| symlinks.contains(folder)) {
            return Err(io::Error::other(format!(
                "{path} is past {MAX_ENTRIES} files, or is written through a symlink"
            )));
        } else if !is_allowed || is_ours {
            continue;
        }
        let (kind, mut header) = (entry.header().entry_type(), tar::Header::new_gnu());
        header.set_entry_type(kind);
        header.set_mode(if kind.is_dir() || entry.header().mode()? & 0o100 != 0 { 0o755 } else { 0o644 });
        header.set_uid(0);
        header.set_gid(0);
        // Compilers go by these to tell what is fresh.
        header.set_mtime(entry.header().mtime()?);
        header.set_size(if kind == EntryType::Regular { entry.size() } else { 0 });
        let name = entry.path()?.into_owned();
        match kind {
            EntryType::Regular | EntryType::Directory => layer.append_data(&mut header, name, &mut entry)?,
            EntryType::Symlink => {
                symlinks.insert(path.as_bytes().to_vec());
                layer.append_link(&mut header, name, entry.link_name()?.unwrap_or_default())?;
            }
            _ => {}
        }
    }
    layer.into_inner()?.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sanitised(members: &[(&str, EntryType)]) -> io::Result<Vec<(String, u32)>> {
        let (mut archive, mut layer) = (tar::Builder::new(Vec::new()), Vec::new());
        for (path, kind) in members {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(*kind);
            header.set_mode(0o4700);
            header.set_size(0);
            header.set_link_name("/")?;
            archive.append_data(&mut header, path, io::empty())?;
        }
        sanitise(archive.into_inner()?.as_slice(), &mut layer)?;
        let describe = |entry: io::Result<tar::Entry<_>>| {
            entry.and_then(|entry| Ok((entry.path()?.display().to_string(), entry.header().mode()?)))
        };
        tar::Archive::new(layer.as_slice()).entries()?.map(describe).collect()
    }

    #[test]
    fn an_installation_cannot_reach_past_its_own_folders() {
        let file = |path| (path, EntryType::Regular);
        let members =
            [file("opt/env/a"), file("reprove/supervisor"), file("etc/passwd"), ("usr/disk", EntryType::Block)];
        assert_eq!(sanitised(&members).unwrap(), [("opt/env/a".into(), 0o755)]);
        let through = sanitised(&[("opt/env/a", EntryType::Symlink), file("opt/env/a/reprove/supervisor")]);
        assert!(through.unwrap_err().to_string().contains("through a symlink"));
    }
}
