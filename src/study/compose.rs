//! The guarded tree (the candidate's subject, the base's instrument) and the red tree (the other way round).

use std::{collections::HashMap, io};

use super::{Split, files::Files, manifests::Manifest, split::Part};
use crate::{
    snapshot::{Entry, RelPath, Tree},
    syntax::{Inline, Source},
};

pub struct Composer<'a> {
    /// The base, then the candidate.
    sides: [&'a Files<'a>; 2],
    /// What the red tree, then the guarded one, has at each changed path.
    composed: Vec<(&'a RelPath, [Option<Entry>; 2])>,
    /// For test blocks that one side of a file has and the other lacks: the places in `composed`, by side.
    one_sided: HashMap<String, [Vec<usize>; 2]>,
}

impl<'a> Composer<'a> {
    pub fn new(base: &'a Files, candidate: &'a Files) -> Self {
        Self { sides: [base, candidate], composed: Vec::new(), one_sided: HashMap::new() }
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
        manifest: Manifest,
        own: [Option<Entry>; 2],
    ) -> io::Result<Option<[Option<Entry>; 2]>> {
        let texts = [self.sides[0].text(path)?, self.sides[1].text(path)?];
        let mut entries = own.clone();
        for side in [0, 1] {
            let is_read = !texts[side].is_empty() || own[side].as_ref().is_none_or(|entry| entry.length() == 0);
            let Some(text) = manifest.with_tests_of(&texts[side], &texts[1 - side]).filter(|_| is_read) else {
                return Ok(None);
            };
            // A Cargo.toml of nothing but test sections would describe no package.
            if text == texts[side] || (own[side].is_none() && manifest == Manifest::CargoToml) {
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
                self.one_sided.entry(own.fingerprint.clone()).or_default()[side].push(self.composed.len());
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
        Ok(Entry::File { blob: self.sides[0].spool.add(content)?, executable })
    }

    /// The split, the guarded tree and the red tree.
    pub fn finish(mut self) -> (Split, Tree, Tree) {
        // Test blocks that moved unchanged to another file stay where they went, with the code that they test.
        for at in self.one_sided.values().flat_map(|[from, to]| from.iter().zip(to)).flat_map(|(from, to)| [*from, *to])
        {
            let (path, entries) = &mut self.composed[at];
            *entries = self.sides.map(|side| side.entry(path).cloned());
        }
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
        (split, guarded, red)
    }
}
