//! Which sandboxes wait, which of them a run gets, and which gives way to another. No I/O.

use std::time::{Duration, Instant};

use crate::{model::tree::Tree, sandbox::Task};

/// A tree that weighs less than this arrives in a few milliseconds.
const LARGE_BYTES: u64 = 4 << 20;
/// What a file costs in memory besides its content: an inode, a name, and half a page.
const FILE_BYTES: u64 = 4096;
/// A sandbox that has waited this long gives way to any other.
const UNWANTED: Duration = Duration::from_secs(60);

/// All that a run and a sandbox must agree on.
#[derive(Debug, Clone, PartialEq)]
pub struct Kind(String);

impl Kind {
    pub fn of(task: &Task, policy_sha256: &str) -> Self {
        let limits = &task.limits;
        let in_force = (limits.memory_mib, limits.cpus, limits.pids, limits.open_files, limits.disk_mib, limits.files);
        Self(format!("{:?}", (&task.image.id, policy_sha256, task.runtime, in_force)))
    }
}

/// One caller's files, in a sandbox that nobody else can have.
pub struct Holding {
    caller: u32,
    tree: Tree,
    weight: u64,
}

impl Holding {
    pub fn if_large(caller: u32, tree: &Tree) -> Option<Self> {
        let weight = tree.bytes() + FILE_BYTES * tree.iter().len() as u64;
        (weight >= LARGE_BYTES).then(|| Self { caller, tree: tree.clone(), weight })
    }

    /// Whether it is less work to change these files than to start from none.
    fn helps(&self, caller: u32, tree: &Tree) -> bool {
        self.caller == caller && self.tree.changes_to(tree).nth(tree.iter().len().saturating_sub(1)).is_none()
    }
}

struct Place<T> {
    number: u64,
    kind: Kind,
    holding: Option<Holding>,
    since: Instant,
    is_ready: bool,
    handle: T,
}

impl<T> Place<T> {
    fn group(&self) -> (&Kind, Option<u32>) {
        (&self.kind, self.holding.as_ref().map(|holding| holding.caller))
    }
}

/// The pool's places. `T` is the handle of the task that keeps each sandbox.
pub struct WarmSlots<T> {
    /// The oldest first.
    places: Vec<Place<T>>,
    size: usize,
    memory_bytes: u64,
    added: u64,
}

impl<T> WarmSlots<T> {
    pub fn new(size: usize, memory_bytes: u64) -> Self {
        Self { places: Vec::new(), size, memory_bytes, added: 0 }
    }

    /// Of those that are ready, the newest goes, so that any beyond the demand stay unused and expire.
    pub fn take(&mut self, kind: &Kind, caller: u32, tree: &Tree) -> Option<(T, bool)> {
        let mut order: Vec<_> = self.places.iter().enumerate().filter(|(_, place)| place.kind == *kind).collect();
        order.sort_by_key(|(at, place)| {
            (place.holding.is_none(), if place.is_ready { -1 - *at as i64 } else { *at as i64 })
        });
        let (at, _) =
            order.into_iter().find(|(_, place)| place.holding.as_ref().is_none_or(|own| own.helps(caller, tree)))?;
        let place = self.places.remove(at);
        Some((place.handle, place.is_ready))
    }

    /// The new place's number, and whether there was room for its files.
    pub fn add(&mut self, kind: Kind, holding: Option<Holding>, handle: T) -> Option<(u64, bool)> {
        let holding = holding.filter(|holding| self.make_room(holding.weight));
        self.added += 1;
        let place = Place { number: self.added, kind, holding, since: Instant::now(), is_ready: false, handle };
        if self.places.len() >= self.size {
            let count = |of: &Place<T>| self.places.iter().filter(|other| other.group() == of.group()).count();
            let gives_way = |other: &Place<T>| other.since.elapsed() >= UNWANTED || count(other) > count(&place) + 1;
            let at = self.places.iter().position(gives_way)?;
            self.places.remove(at);
        }
        let is_filled = place.holding.is_some();
        self.places.push(place);
        Some((self.added, is_filled))
    }

    fn make_room(&mut self, weight: u64) -> bool {
        let held =
            |places: &[Place<T>]| places.iter().flat_map(|place| &place.holding).map(|own| own.weight).sum::<u64>();
        while held(&self.places) + weight > self.memory_bytes {
            let gives_way = |place: &Place<T>| place.holding.is_some() && place.since.elapsed() >= UNWANTED;
            match self.places.iter().position(gives_way).filter(|_| weight <= self.memory_bytes) {
                Some(at) => drop(self.places.remove(at)),
                None => return false,
            }
        }
        true
    }

    pub fn has(&self, number: u64) -> bool {
        self.places.iter().any(|place| place.number == number)
    }

    pub fn mark_ready(&mut self, number: u64) {
        self.places.iter_mut().filter(|place| place.number == number).for_each(|place| place.is_ready = true);
    }

    pub fn remove(&mut self, number: u64) {
        self.places.retain(|place| place.number != number);
    }

    pub fn empty(&mut self, caller: Option<u32>) {
        self.places.retain(|place| caller.is_some() && place.group().1 != caller);
    }

    pub fn close(&mut self) {
        (self.places, self.size) = (Vec::new(), 0);
    }

    pub fn ready(&self) -> usize {
        self.places.iter().filter(|place| place.is_ready).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(name: &str) -> Kind {
        Kind(name.into())
    }

    fn tree(folder: &str) -> Tree {
        let names: Vec<_> = (0..1100).map(|number| format!("{folder}/{number}")).collect();
        Tree::of(&names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>())
    }

    #[test]
    fn files_go_only_to_their_caller_and_only_where_they_help() {
        let (mut slots, own) = (WarmSlots::new(9, u64::MAX), tree("own"));
        slots.add(kind("a"), None, "empty");
        slots.add(kind("a"), Holding::if_large(1, &own), "filled");
        assert_eq!(slots.take(&kind("b"), 1, &own), None);
        assert_eq!(slots.take(&kind("a"), 2, &own), Some(("empty", false)));
        assert_eq!(slots.take(&kind("a"), 2, &own), None);
        assert_eq!(slots.take(&kind("a"), 1, &tree("other")), None);
        assert_eq!(slots.take(&kind("a"), 1, &Tree::default()), None);
        slots.add(kind("a"), None, "empty");
        assert_eq!(slots.take(&kind("a"), 1, &own), Some(("filled", false)));
    }

    #[test]
    fn the_newest_that_is_ready_goes_first_and_then_the_one_nearest_to_it() {
        let mut slots = WarmSlots::new(9, 0);
        let numbers = [1, 2, 3, 4].map(|name| slots.add(kind("a"), None, name).unwrap().0);
        for number in &numbers[..2] {
            slots.mark_ready(*number);
        }
        assert_eq!([(); 4].map(|()| slots.take(&kind("a"), 1, &Tree::default()).unwrap().0), [2, 1, 3, 4]);
    }

    #[test]
    fn a_full_rack_is_shared_out_and_memory_bounds_the_files() {
        let mut slots = WarmSlots::new(4, 6 << 20);
        let mut add = |name, caller: Option<u32>| {
            let holding = caller.and_then(|caller| Holding::if_large(caller, &tree("own")));
            slots.add(kind(name), holding, ()).map(|(_, is_filled)| is_filled)
        };
        assert_eq!([(); 5].map(|()| add("a", None).is_some()), [true, true, true, true, false]);
        assert_eq!([add("b", Some(1)), add("b", Some(2)), add("c", None)], [Some(true), Some(false), Some(false)]);
        assert_eq!(add("d", None), None);
        slots.places[0].since -= UNWANTED;
        assert!(slots.add(kind("d"), None, ()).is_some() && slots.places.len() == 4);
    }
}
