//! Reads an uploaded archive, trusting nothing in it.

use std::{
    cell::Cell,
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read},
};

use bstr::ByteSlice;
use tar::EntryType;

use super::{BlobCache, kept_list, member};
use crate::model::{
    Error,
    claim::{MAX_DOCUMENT_BYTES, Request, parse_json},
    tree::{Allowance, Blob, BlobHasher, Entry, Kind, MAX_TREE_BYTES, Notes, RelPath, Snapshot, Tree},
};

/// Two full trees, with room for headers and outputs.
pub const MAX_ARCHIVE_BYTES: u64 = 3 * MAX_TREE_BYTES;
const MAX_MEMBERS: usize = 1_000_000;
const MAX_JSON_BYTES: u64 = 3 * MAX_DOCUMENT_BYTES;
/// The tar crate holds long names and extended headers in memory, whatever size they claim.
const MAX_HEADER_BYTES: u64 = 64 << 10;
const MAX_LINK_BYTES: usize = 4095;

/// Each blob points into the archive itself, or to the blob cache.
pub fn receive(upload: impl Read, blob_cache: &BlobCache) -> Result<(Request, Snapshot), Error> {
    let budget = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { upload: upload.take(MAX_ARCHIVE_BYTES), budget: &budget });
    let mut receiver =
        Receiver { blob_cache, trees: BTreeMap::new(), documents: BTreeMap::new(), buffer: vec![0; 128 << 10] };
    for (index, member) in archive.entries().map_err(unreadable)?.enumerate() {
        if index == MAX_MEMBERS {
            return Err(Error::too_large(format!("The archive has more than {MAX_MEMBERS} entries.")));
        }
        let mut member = member.map_err(unreadable)?;
        budget.set(member.size());
        receiver.take(&mut member)?;
        budget.set(MAX_HEADER_BYTES);
    }
    receiver.finish()
}

struct Receiver<'a> {
    blob_cache: &'a BlobCache,
    trees: BTreeMap<&'static str, (Tree, Allowance)>,
    documents: BTreeMap<&'static str, Vec<u8>>,
    buffer: Vec<u8>,
}

impl Receiver<'_> {
    fn take(&mut self, member: &mut tar::Entry<impl Read>) -> Result<(), Error> {
        let name = RelPath::stored(&member.path_bytes()).map_err(malformed)?;
        let entry_type = member.header().entry_type();
        match entry_type {
            EntryType::Regular | EntryType::Symlink | EntryType::Link => {}
            // git holds none of these either.
            EntryType::Directory | EntryType::Fifo | EntryType::Char | EntryType::Block | EntryType::XGlobalHeader => {
                return Ok(());
            }
            other => return Err(malformed(format!("{name} has the unsupported type {other:?}"))),
        }
        if let Some(document) =
            [member::REQUEST, member::NOTES].into_iter().find(|known| name.as_bytes() == known.as_bytes())
        {
            return self.take_document(document, member);
        }
        if name.as_bytes() == member::KEPT.as_bytes() {
            return self.take_kept(member);
        }
        let (section, path) = split(&name)?;
        if is_gits_own(&path) {
            return io::copy(member, &mut io::sink()).map(drop).map_err(unreadable);
        }

        let entry = match entry_type {
            EntryType::Symlink => {
                let target = member.link_name_bytes().unwrap_or_default();
                if target.is_empty() || target.len() > MAX_LINK_BYTES || target.contains(&0) {
                    return Err(malformed(format!("the symlink {name} has no usable target")));
                }
                self.section(section).1.spend(&path, Kind::Symlink, target.len() as u64)?;
                Entry::Symlink(target.into())
            }
            EntryType::Link => {
                let original = self.earlier_file(&member.link_name_bytes().unwrap_or_default());
                let entry =
                    original.ok_or_else(|| malformed(format!("the hard link {name} leads to no earlier file")))?;
                self.section(section).1.spend(&path, Kind::File, entry.length())?;
                entry
            }
            _ => {
                let kind = Kind::of_file_mode(member.header().mode().map_err(unreadable)?);
                self.section(section).1.spend(&path, kind, member.size())?;
                Entry::File { blob: self.locate(member)?, executable: kind == Kind::Executable }
            }
        };
        self.insert(section, path, entry)
    }

    fn take_kept(&mut self, list: impl Read) -> Result<(), Error> {
        if self.documents.insert(member::KEPT, Vec::new()).is_some() {
            return Err(malformed("kept appears twice"));
        }
        let (mut list, mut line) = (BufReader::with_capacity(64 << 10, list), Vec::new());
        let mut listed = BTreeMap::<_, Vec<_>>::new();
        while list.by_ref().take(kept_list::MAX_LINE_BYTES).read_until(0, &mut line).map_err(unreadable)? > 0 {
            let (side, kind, digest, path) = kept_list::parse(&line).map_err(malformed)?;
            let blob = self.blob_cache.get(&digest).ok_or_else(|| {
                Error::content_missing(format!("The daemon has not kept the content of {path}. Send the file itself."))
            })?;
            let is_left_out = is_gits_own(&path);
            for section in side.sections() {
                self.section(section).1.spend(&path, kind, blob.length)?;
                if !is_left_out {
                    let entry = Entry::File { blob, executable: kind == Kind::Executable };
                    listed.entry(*section).or_default().push((path.clone(), entry));
                }
            }
            line.clear();
        }
        // A tree is built much faster from sorted files than one by one.
        for (section, mut files) in listed {
            let tree = &mut self.section(section).0;
            files.extend(tree.iter().map(|(path, entry)| (path.clone(), entry.clone())));
            files.sort_by(|one, other| one.0.cmp(&other.0));
            if let Some(twice) = files.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(malformed(format!("{section}/{} appears twice", twice[0].0)));
            }
            *tree = files.into_iter().collect();
        }
        Ok(())
    }

    fn insert(&mut self, section: &'static str, path: RelPath, entry: Entry) -> Result<(), Error> {
        match self.section(section).0.insert(path.clone(), entry) {
            Some(_) => Err(malformed(format!("{section}/{path} appears twice"))),
            None => Ok(()),
        }
    }

    fn section(&mut self, name: &'static str) -> &mut (Tree, Allowance) {
        self.trees.entry(name).or_default()
    }

    fn earlier_file(&self, name: &[u8]) -> Option<Entry> {
        let (section, path) = split(&RelPath::stored(name).ok()?).ok()?;
        self.trees.get(section)?.0.get(path.as_bytes()).filter(|entry| matches!(entry, Entry::File { .. })).cloned()
    }

    fn take_document(&mut self, name: &'static str, member: &mut tar::Entry<impl Read>) -> Result<(), Error> {
        if member.size() > MAX_JSON_BYTES {
            let limit = MAX_JSON_BYTES >> 20;
            return Err(Error::too_large(format!("{name} is larger than {limit} MiB. Send fewer claims at once.")));
        }
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).map_err(unreadable)?;
        self.documents.insert(name, bytes).map_or(Ok(()), |_| Err(malformed(format!("{name} appears twice"))))
    }

    fn locate(&mut self, member: &mut tar::Entry<impl Read>) -> Result<Blob, Error> {
        let (offset, mut hasher) = (member.raw_file_position(), BlobHasher::new(member.size()));
        loop {
            match member.read(&mut self.buffer).map_err(unreadable)? {
                0 => return Ok(hasher.finish(offset)),
                count => hasher.update(&self.buffer[..count]),
            }
        }
    }

    fn finish(mut self) -> Result<(Request, Snapshot), Error> {
        for (section, (tree, _)) in &self.trees {
            let mut checked = None;
            for (path, _) in tree.iter() {
                let folder = path.as_bytes().rsplit_once_str("/").map(|(folder, _)| folder);
                if std::mem::replace(&mut checked, folder) != folder
                    && let Some(parent) = path.folders().find_map(|folder| tree.get(folder))
                {
                    let kind = if matches!(parent, Entry::Symlink(_)) { "symlink" } else { "file" };
                    return Err(malformed(format!("{section}/{path} is written through a {kind}")));
                }
            }
        }
        let request = self.documents.get(member::REQUEST).ok_or_else(|| malformed("it has no request.json"))?;
        let request = Request::parse(request)?;
        if request.base.is_none() && self.trees.contains_key(member::BASE) {
            return Err(malformed("it has a base/ folder, and request.json names no `base`"));
        }
        let notes: Option<Notes> =
            self.documents.get(member::NOTES).map(|bytes| parse_json(member::NOTES, bytes)).transpose()?;
        let hidden = self.trees.remove(member::HIDDEN).map(|(tree, _)| tree);
        let mut tree = |name| self.trees.remove(name).unwrap_or_default().0;
        let snapshot = Snapshot {
            candidate: tree(member::CANDIDATE),
            base: request.base.as_ref().map(|_| tree(member::BASE)),
            ignored_outputs: tree(member::IGNORED),
            hidden,
            packages: tree(member::PACKAGES),
            notes: notes.unwrap_or_default(),
            is_to_be_kept: self.documents.contains_key(member::KEPT),
        };
        Ok((request, snapshot))
    }
}

fn is_gits_own(path: &RelPath) -> bool {
    path.as_bytes().contains_str(".git") && path.names().any(|name| name == b".git")
}

fn split(name: &RelPath) -> Result<(&'static str, RelPath), Error> {
    [member::CANDIDATE, member::BASE, member::IGNORED, member::HIDDEN, member::PACKAGES]
        .into_iter()
        .find_map(|section| Some((section, name.below(&RelPath::typed(section).ok()?)?)))
        .ok_or_else(|| malformed(format!("{name} is not request.json, and is not inside candidate/ or base/")))
}

fn malformed(problem: impl AsRef<str>) -> Error {
    Error::bad_input(format!("Cannot use the archive: {}.", problem.as_ref()))
}

fn unreadable(error: io::Error) -> Error {
    malformed(format!(
        "it is not a whole, uncompressed tar archive ({})",
        crate::text::first_characters(&error.to_string(), 200)
    ))
}

/// Reads no more than the budget, and treats the end of input as an error: a whole archive ends in a
/// marker first, and one that was cut short must not pass for a smaller tree.
struct Metered<'a, R> {
    upload: R,
    budget: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(self.budget.get() as usize);
        match self.upload.read(&mut buffer[..most])? {
            0 if buffer.is_empty() => Ok(0),
            0 if most == 0 => Err(io::Error::other("a header is too long")),
            0 => Err(io::Error::other("it ends early")),
            length => {
                self.budget.set(self.budget.get() - length as u64);
                Ok(length)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Reason;
    use crate::testing::seeded;

    const REQUEST: (&str, EntryType, &str) =
        ("request.json", EntryType::Regular, r#"{"version":1,"run":{},"claims":{}}"#);

    fn header(name: &str, kind: EntryType, size: u64) -> tar::Header {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(size);
        header.set_cksum();
        header
    }

    fn archive(members: &[(&str, EntryType, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, kind, content) in members {
            let is_link = matches!(kind, EntryType::Symlink | EntryType::Link);
            let data = if is_link { "" } else { content };
            let mut header = header(name, *kind, data.len() as u64);
            header.set_link_name_literal(if is_link { content } else { "" }).unwrap();
            header.set_cksum();
            builder.append(&header, data.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn read(bytes: impl Read) -> Result<Snapshot, Error> {
        receive(bytes, &BlobCache::default()).map(|(_, snapshot)| snapshot)
    }

    fn sample() -> Vec<u8> {
        archive(&[
            REQUEST,
            ("./candidate/a", EntryType::Regular, "text"),
            ("candidate/b", EntryType::Link, "candidate/a"),
            ("candidate/c", EntryType::Symlink, "/etc/passwd"),
            ("candidate/pipe", EntryType::Fifo, ""),
            ("candidate/.git/config", EntryType::Regular, "x"),
        ])
    }

    #[test]
    fn links_travel_and_special_files_are_left_out() {
        let expected = Tree::of(&[("a", "text"), ("b", "text"), ("c", "-> /etc/passwd")]);
        assert_eq!(read(sample().as_slice()).unwrap().candidate.digest(), expected.digest());
    }

    #[test]
    fn each_unsafe_member_is_named() {
        let file = |name| (name, EntryType::Regular, "x");
        let link = ("candidate/a", EntryType::Symlink, "/tmp");
        for (members, named) in [
            (vec![REQUEST, file("candidate/../x")], "leaves the workspace"),
            (vec![REQUEST, file("/candidate/x")], "is absolute"),
            (vec![REQUEST, link, file("candidate/a/b")], "through a symlink"),
            (vec![REQUEST, file("candidate/a/b"), link], "through a symlink"),
            (vec![REQUEST, file("candidate/a"), file("candidate/a/b")], "through a file"),
            (vec![REQUEST, link, file("candidate/a")], "appears twice"),
            (vec![REQUEST, ("candidate/a", EntryType::Link, "/etc/passwd")], "no earlier file"),
            (vec![REQUEST, file("other/a")], "not inside candidate/"),
            (vec![REQUEST, file("base/a")], "names no `base`"),
            (vec![file("candidate/a")], "no request.json"),
            (vec![REQUEST, file("kept")], "SIDE MODE SHA256 PATH"),
        ] {
            let error = read(archive(&members).as_slice()).unwrap_err();
            assert!(error.code() == Reason::BadInput && error.reason.contains(named), "{error}");
        }
    }

    #[test]
    fn claimed_sizes_are_refused_before_they_are_read() {
        for (name, kind, named) in [
            ("candidate/a", EntryType::Regular, "limit of 2 GiB"),
            ("request.json", EntryType::Regular, "larger than 3 MiB"),
            ("././@LongLink", EntryType::GNULongName, "header is too long"),
        ] {
            let error = read(header(name, kind, 1 << 32).as_bytes().chain(io::repeat(b'a'))).unwrap_err();
            assert!(error.reason.contains(named), "{error}");
        }
    }

    #[test]
    fn an_archive_cut_short_is_never_a_smaller_tree() {
        let whole = sample();
        for length in (0..=whole.len() - 1024).step_by(128) {
            assert_eq!(read(&whole[..length]).unwrap_err().code(), Reason::BadInput);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_archive_is_refused_or_stays_inside(edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
            let mut bytes = sample();
            for (at, byte) in &edits { *at.get_mut(&mut bytes) = *byte; }
            match read(bytes.as_slice()) {
                Ok(snapshot) => prop_assert_eq!(snapshot.candidate.iter().len(), 3),
                Err(error) => prop_assert_eq!(error.code(), Reason::BadInput),
            }
        }
    }
}
