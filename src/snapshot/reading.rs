//! Hands each file of a workspace to a reader, in parallel, and keeps only what the reader makes of it.

use std::{collections::HashSet, io::Read};

use super::{
    Purpose, Workspace,
    disk::{Opened, Root, unreadable},
    git::{GitFile, Listing},
    history::History,
    walk::Found,
};
use crate::model::{
    Error,
    tree::{Kind, RelPath},
};

/// A file as a reader gets it. Of a large one, it gets the start.
pub enum Content {
    Whole(Vec<u8>),
    /// Of a file that is too large.
    Start(Vec<u8>),
    Symlink(Vec<u8>),
}

impl Content {
    pub const START_BYTES: usize = 8000;
}

/// What a reader made of the files, at the base and now.
pub struct Reading<T> {
    /// If a base was named, these have only the files that differ, as they were and as they are.
    pub before: Vec<T>,
    pub after: Vec<T>,
    /// The files that were asked for by name: the base's, if one was named.
    pub settings: Vec<Option<Content>>,
}

impl Workspace {
    pub fn read_files<T: Send>(
        &self,
        most_bytes: u64,
        settings: &[&str],
        reader: &(dyn Fn(&RelPath, Content) -> T + Sync),
    ) -> Result<Reading<T>, Error> {
        let history = History::of(self, Purpose::Reading, Default::default())?;
        let base = history.base.as_ref().map(|(_, listing)| listing).filter(|_| self.base.is_some());
        let on_disk = |path: &RelPath, opened: Opened| {
            let (is_whole, mut bytes) = (opened.length() <= most_bytes, Vec::new());
            let most = if is_whole { most_bytes } else { Content::START_BYTES as u64 };
            opened.file.take(most).read_to_end(&mut bytes).map_err(unreadable(path))?;
            Ok::<_, Error>(if is_whole { Content::Whole(bytes) } else { Content::Start(bytes) })
        };
        let stored = |listing: &Listing, file: &GitFile| {
            listing.content(file).map(|mut bytes| match file.kind {
                Kind::Symlink => Content::Symlink(bytes),
                _ if bytes.len() as u64 <= most_bytes => Content::Whole(bytes),
                _ => Content::Start(bytes.drain(..Content::START_BYTES).collect()),
            })
        };
        let base_files = base.map(|listing| &listing.files);
        let examine = |path: &RelPath, found: Found| {
            let content = match found {
                Found::Symlink(target) => Content::Symlink(target),
                Found::File { folder, name } => on_disk(path, Opened::at(folder, name, path)?)?,
            };
            let is_as_it_was = base_files.and_then(|files| files.get(path)).is_some_and(|file| match &content {
                Content::Whole(bytes) | Content::Symlink(bytes) => {
                    let has_its_id = |bytes: &[u8]| {
                        gix::objs::compute_hash(file.id.kind(), gix::objs::Kind::Blob, bytes)
                            .is_ok_and(|id| id == file.id)
                    };
                    (file.kind == Kind::Symlink) == matches!(content, Content::Symlink(_))
                        && (has_its_id(bytes) || has_its_id(&bstr::ByteSlice::replace(&bytes[..], "\r\n", "\n")))
                }
                Content::Start(_) => false,
            });
            Ok((!is_as_it_was).then(|| reader(path, content)))
        };
        let (files, _) = self.walk(&history, &examine)?;
        let unchanged: HashSet<_> = files.iter().filter(|(_, read)| read.is_none()).map(|(path, _)| path).collect();
        let mut before = Vec::new();
        for listing in base.iter() {
            for (path, file) in listing.files.iter().filter(|(path, _)| !unchanged.contains(path)) {
                before.push(reader(path, stored(listing, file)?));
            }
        }
        let mut root = Root::of_workspace(&self.root)?;
        let setting = |name: &&str| {
            let path = RelPath::typed(name).unwrap_or_default();
            match base {
                Some(listing) => listing.files.get(&path).map(|file| stored(listing, file)).transpose(),
                None => root.file(&path)?.map(|opened| on_disk(&path, opened)).transpose(),
            }
        };
        let settings = settings.iter().map(setting).collect::<Result<_, _>>()?;
        Ok(Reading { before, after: files.into_iter().filter_map(|(_, read)| read).collect(), settings })
    }
}
