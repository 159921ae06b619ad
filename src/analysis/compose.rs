//! The guarded tree (the candidate's subject, the base's instrument) and the red tree (the other way round).

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use super::split::Part;
use crate::{
    ecosystems::{Manifest, files::Files},
    model::{
        analysis::Split,
        tree::{Entry, RelPath, Tree},
    },
    syntax::{Inline, Source},
};

/// Builds a tree from one side's subject and the other's instrument.
pub struct Composer<'a> {
    /// The base, then the candidate.
    sides: [&'a Files<'a>; 2],
    /// What the red tree, then the guarded one, has at each changed path.
    composed: Vec<(&'a RelPath, [Option<Entry>; 2])>,
    /// For each test in a file whose other side has no test blocks: the places in `composed`, by side.
    one_sided: BTreeMap<String, [Vec<usize>; 2]>,
}

impl<'a> Composer<'a> {
    pub fn new(base: &'a Files, candidate: &'a Files) -> Self {
        Self { sides: [base, candidate], composed: Vec::new(), one_sided: BTreeMap::new() }
    }

    pub fn add(&mut self, path: &'a RelPath, part: Part, sources: &[Option<Source>; 2]) -> io::Result<()> {
        let [base, candidate] = self.sides.map(|side| side.entry(path).cloned());
        let (as_subject, as_instrument) = ([base.clone(), candidate.clone()], [candidate, base]);
        let entries = match part {
            Part::Instrument => as_instrument,
            Part::Subject => as_subject,
            Part::Manifest(manifest) => self.swap_sections(path, manifest, as_subject)?.unwrap_or(as_instrument),
            Part::Code { is_collected } => self.swap_inline_tests(sources, is_collected, as_subject)?,
        };
        self.composed.push((path, entries));
        Ok(())
    }

    /// None if a side cannot be read, so that nothing in it can be shown to leave the tests alone.
    fn swap_sections(
        &self,
        path: &RelPath,
        manifest: &Manifest,
        own: [Option<Entry>; 2],
    ) -> io::Result<Option<[Option<Entry>; 2]>> {
        let texts = [self.sides[0].text(path)?, self.sides[1].text(path)?];
        let mut entries = own.clone();
        for side in [0, 1] {
            let is_read = !texts[side].is_empty() || own[side].as_ref().is_none_or(|entry| entry.length() == 0);
            let Some(text) = manifest.with_tests_of(&texts[side], &texts[1 - side]).filter(|_| is_read) else {
                return Ok(None);
            };
            if text == texts[side] || (own[side].is_none() && manifest.needs_a_package) {
                continue;
            }
            entries[side] = if text == texts[1 - side] {
                own[1 - side].clone()
            } else {
                Some(self.store(text.as_bytes(), own[side].as_ref())?)
            };
        }
        Ok(Some(entries))
    }

    fn swap_inline_tests(
        &mut self,
        sources: &[Option<Source>; 2],
        is_collected: bool,
        mut entries: [Option<Entry>; 2],
    ) -> io::Result<[Option<Entry>; 2]> {
        let inline = sources.each_ref().map(|source| source.as_ref().map(|source| Inline::of(source, is_collected)));
        let is_absent = entries.each_ref().map(Option::is_none);
        for side in [0, 1] {
            let (Some(own), Some(source)) = (&inline[side], &sources[side]) else { continue };
            if own.has_blocks() && !inline[1 - side].as_ref().is_some_and(Inline::has_blocks) {
                for test in source.definitions() {
                    self.one_sided.entry(test.name).or_default()[side].push(self.composed.len());
                }
            }
            let text = match &inline[1 - side] {
                Some(other) => own.with_tests_of(other),
                None if is_absent[1 - side] => own.without_blocks(),
                None => continue,
            };
            if text != source.bytes() {
                entries[side] = Some(self.store(&text, entries[side].as_ref())?);
            }
        }
        Ok(entries)
    }

    fn store(&self, content: &[u8], like: Option<&Entry>) -> io::Result<Entry> {
        let executable = matches!(like, Some(Entry::File { executable: true, .. }));
        Ok(Entry::File { blob: self.sides[0].blobs.add(content)?, executable })
    }

    /// Test blocks that moved to another file, with the code that they test, are swapped across the two files.
    fn follow_moves(&mut self) -> io::Result<()> {
        // A name that only one pair of files has is the best evidence.
        let mut shared: Vec<_> = std::mem::take(&mut self.one_sided).into_values().collect();
        shared.sort_by_key(|[from, to]| from.len() + to.len());
        let mut paired = BTreeSet::new();
        for places in shared.iter().flat_map(|[from, to]| from.iter().zip(to)).map(|(from, to)| [*from, *to]) {
            if places.iter().any(|place| paired.contains(place)) {
                continue;
            }
            paired.extend(places);
            let paths = places.map(|place| self.composed[place].0);
            let (Some(before), Some(after)) = (self.sides[0].source(paths[0])?, self.sides[1].source(paths[1])?) else {
                continue;
            };
            for (side, (own, other)) in [(&before, &after), (&after, &before)].into_iter().enumerate() {
                let text = Inline::of(own, false).with_tests_of(&Inline::of(other, false));
                let mut entries = self.sides.map(|files| files.entry(paths[side]).cloned());
                entries[side] = Some(self.store(&text, entries[side].as_ref())?);
                self.composed[places[side]].1 = entries;
            }
        }
        Ok(())
    }

    /// The split, the guarded tree and the red tree.
    pub fn finish(mut self) -> io::Result<(Split, Tree, Tree)> {
        self.follow_moves()?;
        let (mut split, [mut red, mut guarded]) = (Split::default(), self.sides.map(|side| side.tree.clone()));
        for (path, [in_red, in_guarded]) in self.composed {
            let [base, candidate] = self.sides.map(|side| side.entry(path));
            let list = match (in_red.as_ref(), in_guarded.as_ref()) {
                entries if entries == (base, candidate) => &mut split.subject,
                entries if entries == (candidate, base) => &mut split.instrument,
                _ => &mut split.both,
            };
            list.push(path.to_string());
            // Putting back what a tree has already would undo an instrument file that displaced it.
            for (tree, entry, own) in [(&mut red, in_red, base), (&mut guarded, in_guarded, candidate)] {
                if entry.as_ref() != own {
                    tree.put(path, entry);
                }
            }
        }
        Ok((split, guarded, red))
    }
}
