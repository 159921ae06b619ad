//! Shares a scarce thing between callers. The next slot goes to whoever holds fewest, then to whoever was served
//! longest ago. That caller keeps its place until its request fits, so small requests cannot starve a large one.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

/// Hands out a fixed number of slots, within a budget of memory.
#[derive(Clone)]
pub struct FairScheduler(Arc<Mutex<SchedulerState>>);

/// What one request needs of a scheduler.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    pub uid: u32,
    pub memory_mib: u64,
    /// How many slots this caller may hold at once.
    pub most: usize,
}

/// Given up when dropped.
pub struct Slot {
    scheduler: FairScheduler,
    demand: Demand,
    /// None while it is given up for another's turn.
    held_since: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct SchedulerState {
    slots: usize,
    memory_mib: u64,
    taken: usize,
    taken_mib: u64,
    clock: u64,
    shares: HashMap<u32, Share>,
}

#[derive(Default)]
struct Share {
    held: usize,
    last_served: u64,
    waiting: VecDeque<(Demand, oneshot::Sender<Slot>)>,
}

impl FairScheduler {
    pub fn new(slots: usize, memory_mib: u64) -> Self {
        Self(Arc::new(Mutex::new(SchedulerState { slots, memory_mib, ..SchedulerState::default() })))
    }

    /// Joins the line at once. Dropping the answer leaves it.
    pub fn ask(&self, demand: Demand) -> oneshot::Receiver<Slot> {
        let (sender, receiver) = oneshot::channel();
        self.state().share(demand.uid).waiting.push_back((demand, sender));
        self.hand_out();
        receiver
    }

    pub fn taken(&self) -> usize {
        self.state().taken
    }

    fn hand_out(&self) {
        loop {
            let Some((demand, sender)) = self.state().next() else { return };
            // Outside the lock, since a slot that nobody takes is dropped here.
            let _ = sender.send(self.slot(demand));
        }
    }

    fn slot(&self, demand: Demand) -> Slot {
        Slot { scheduler: self.clone(), demand, held_since: Mutex::new(Some(Instant::now())) }
    }

    fn state(&self) -> MutexGuard<'_, SchedulerState> {
        self.0.lock().expect("no panic under this lock")
    }
}

impl Slot {
    /// Once the slot has been held for this long, lets in whoever has a better claim to it, and waits to have it back.
    pub async fn take_turns(&self, turn: Duration) {
        if self.held_since().take_if(|since| since.elapsed() >= turn).is_none() {
            return;
        }
        let (sender, receiver) = oneshot::channel();
        self.scheduler.state().give_back(self.demand).waiting.push_front((self.demand, sender));
        self.scheduler.hand_out();
        if let Ok(slot) = receiver.await {
            *self.held_since() = slot.held_since().take();
        }
    }

    fn held_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.held_since.lock().expect("no panic under this lock")
    }

    /// A further slot for the same request, if one is free and nobody could use it.
    pub fn another(&self) -> Option<Self> {
        let (mut state, demand) = (self.scheduler.state(), self.demand);
        let is_spare =
            state.first_in_line().is_none() && state.fits(demand) && state.share(demand.uid).held < demand.most;
        is_spare.then(|| {
            state.take(demand);
            self.scheduler.slot(demand)
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.held_since().is_some() {
            self.scheduler.state().give_back(self.demand);
            self.scheduler.hand_out();
        }
    }
}

impl SchedulerState {
    fn share(&mut self, uid: u32) -> &mut Share {
        self.clock += 1;
        self.shares.entry(uid).or_insert(Share { last_served: self.clock, ..Share::default() })
    }

    /// One that is larger than the host runs alone.
    fn fits(&self, demand: Demand) -> bool {
        self.taken == 0 || (self.taken < self.slots && self.taken_mib + demand.memory_mib <= self.memory_mib)
    }

    fn first_in_line(&mut self) -> Option<Demand> {
        self.shares.retain(|_, share| {
            while share.waiting.pop_front_if(|(_, sender)| sender.is_closed()).is_some() {}
            share.held > 0 || !share.waiting.is_empty()
        });
        let heads = self.shares.values().filter_map(|share| Some((share, share.waiting.front()?.0)));
        let within_limit = heads.filter(|(share, demand)| share.held < demand.most);
        within_limit.min_by_key(|(share, _)| (share.held, share.last_served)).map(|(_, demand)| demand)
    }

    fn next(&mut self) -> Option<(Demand, oneshot::Sender<Slot>)> {
        let demand = self.first_in_line().filter(|demand| self.fits(*demand))?;
        self.take(demand).waiting.pop_front()
    }

    fn take(&mut self, demand: Demand) -> &mut Share {
        (self.taken, self.taken_mib) = (self.taken + 1, self.taken_mib + demand.memory_mib);
        let share = self.served(demand.uid);
        share.held += 1;
        share
    }

    fn give_back(&mut self, demand: Demand) -> &mut Share {
        (self.taken, self.taken_mib) = (self.taken - 1, self.taken_mib - demand.memory_mib);
        let share = self.served(demand.uid);
        share.held -= 1;
        share
    }

    fn served(&mut self, uid: u32) -> &mut Share {
        let now = self.clock + 1;
        let share = self.share(uid);
        share.last_served = now;
        share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(uid: u32, memory_mib: u64) -> Demand {
        Demand { uid, memory_mib, most: usize::MAX }
    }

    #[test]
    fn a_newcomer_gets_the_first_seat_that_a_crowd_gives_up() {
        for count in 1..5 {
            let scheduler = FairScheduler::new(count, 100);
            let mut crowd: Vec<_> = (0..200).map(|_| scheduler.ask(demand(1, 1))).collect();
            let mut held: Vec<_> = crowd.iter_mut().filter_map(|each| each.try_recv().ok()).collect();
            let mut newcomer = scheduler.ask(demand(2, 1));
            assert!(held.len() == count && newcomer.try_recv().is_err());
            held.pop();
            drop(newcomer.try_recv().unwrap());
            assert!(crowd[count].try_recv().is_ok());
        }
    }

    #[test]
    fn a_long_request_lets_another_caller_in_and_comes_back_before_its_own_queue() {
        use futures_util::FutureExt;
        let scheduler = FairScheduler::new(1, 100);
        let long = scheduler.ask(demand(1, 1)).try_recv().unwrap();
        let mut own = scheduler.ask(demand(1, 1));
        assert!(long.take_turns(Duration::ZERO).now_or_never().is_some());
        let mut other = scheduler.ask(demand(2, 1));
        assert!(long.take_turns(Duration::MAX).now_or_never().is_some() && other.try_recv().is_err());

        let mut waiting = Box::pin(long.take_turns(Duration::ZERO));
        assert!(waiting.as_mut().now_or_never().is_none());
        drop(other.try_recv().unwrap());
        assert!(waiting.now_or_never().is_some() && own.try_recv().is_err());
        drop(long);
        drop(own.try_recv().unwrap());
        assert_eq!(scheduler.taken(), 0);
    }

    #[test]
    fn memory_bounds_admission_and_a_large_request_keeps_its_place() {
        let scheduler = FairScheduler::new(9, 100);
        let first = scheduler.ask(demand(1, 60)).try_recv().unwrap();
        let (mut large, mut small) = (scheduler.ask(demand(2, 500)), scheduler.ask(demand(3, 1)));
        assert!(large.try_recv().is_err() && small.try_recv().is_err());
        drop(first);
        let alone = large.try_recv().unwrap();
        assert!(small.try_recv().is_err());
        drop(alone);
        assert!(small.try_recv().is_ok());
    }

    #[test]
    fn a_caller_holds_no_more_than_its_limit_and_a_spare_seat_is_one_that_nobody_wants() {
        let scheduler = FairScheduler::new(9, 100);
        let limited = Demand { most: 2, ..demand(1, 1) };
        let own = scheduler.ask(limited).try_recv().unwrap();
        let spare = own.another().unwrap();
        assert!(own.another().is_none() && scheduler.ask(limited).try_recv().is_err());
        drop(spare);
        let waiting = scheduler.ask(demand(2, 100));
        assert!(own.another().is_none());
        drop(waiting);
        assert!(own.another().is_some());
    }
}
