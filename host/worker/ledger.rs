//! Every lease that a worker holds, from its claim until its outcome is recorded.
//!
//! A task is unstarted, then running, then unrecorded. The worker's loops meet only here.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use tokio::time::Instant;

use super::Context;
use crate::{Lease, Outcome};

pub(super) struct Ledger {
    concurrency: usize,
    prefetch: usize,
    state: Mutex<State>,
    has_room: Notify,
    has_outcomes: Notify,
    has_forgotten: Notify,
}

#[derive(Default)]
struct State {
    held: HashMap<Lease, Held>,
    unstarted: VecDeque<Claimed>,
    running: usize,
    /// The async tasks that take turns at `unstarted`.
    runners: usize,
    outcomes: VecDeque<(Lease, Outcome)>,
    /// Nothing more may start.
    closed: bool,
    /// No more outcomes will come.
    sealed: bool,
}

#[derive(Clone)]
pub(super) struct Held {
    pub context: Context,
    /// The lease runs from no earlier than this.
    pub renewed: Instant,
}

pub(super) struct Claimed {
    pub context: Context,
    /// The task's deadline, on this host's clock.
    pub start_by: Option<Instant>,
}

impl Ledger {
    pub fn new(concurrency: u32, prefetch: u32) -> Self {
        Self {
            concurrency: concurrency as usize,
            prefetch: prefetch as usize,
            state: Mutex::default(),
            has_room: Notify::new(),
            has_outcomes: Notify::new(),
            has_forgotten: Notify::new(),
        }
    }

    /// The most tasks that are unstarted or running at once.
    pub fn capacity(&self) -> usize {
        self.concurrency + self.prefetch
    }

    /// Waits until a claim of `least` tasks or more is worth making beside those that ask for
    /// `promised` tasks already, and returns how many it may take.
    pub async fn room(&self, promised: usize, least: usize) -> usize {
        loop {
            let room = self.room_in(&self.lock(), promised);
            if room >= least {
                return room;
            }
            self.has_room.notified().await;
        }
    }

    fn room_in(&self, state: &State, promised: usize) -> usize {
        let occupied = state.unstarted.len() + state.running;
        // Prefetched tasks are topped up from half, so that claims stay large.
        let stocked = occupied + promised > self.concurrency + self.prefetch / 2;
        // Outcomes that cannot be written must not pile up.
        let congested = state.held.len() - occupied > 2 * self.capacity();
        if stocked || congested {
            return 0;
        }
        self.capacity() - occupied - promised
    }

    /// Takes in a claim's tasks, and returns how many more runners they need.
    pub fn admit(&self, tasks: Vec<Claimed>, renewed: Instant) -> usize {
        let mut state = self.lock();
        for claimed in tasks {
            let context = claimed.context.clone();
            let lease = context.task().lease();
            state.held.insert(lease, Held { context, renewed });
            state.unstarted.push_back(claimed);
        }
        if state.closed {
            self.release_unstarted(&mut state);
        }
        let needed = (state.unstarted.len() + state.running).min(self.concurrency);
        let more = needed.saturating_sub(state.runners);
        state.runners += more;
        more
    }

    /// The next task in claim order. A runner that gets none must end.
    pub fn start(&self) -> Option<Claimed> {
        let mut state = self.lock();
        let next = state.unstarted.pop_front();
        match next {
            Some(_) => state.running += 1,
            None => state.runners -= 1,
        }
        next
    }

    pub fn finish(&self, lease: Lease, outcome: Option<Outcome>) {
        let mut state = self.lock();
        state.running -= 1;
        match outcome {
            Some(outcome) => state.outcomes.push_back((lease, outcome)),
            None => {
                state.held.remove(&lease);
                self.has_forgotten.notify_one();
            }
        }
        if state.outcomes.len() == 1 {
            self.has_outcomes.notify_one();
        }
        if self.room_in(&state, 0) > 0 {
            self.has_room.notify_one();
        }
    }

    /// Waits for outcomes, and returns their number: zero once there will be no more.
    pub async fn waiting_outcomes(&self) -> usize {
        loop {
            {
                let state = self.lock();
                if state.sealed || !state.outcomes.is_empty() {
                    return state.outcomes.len();
                }
            }
            self.has_outcomes.notified().await;
        }
    }

    pub fn take_outcomes(&self, most: usize) -> Vec<(Lease, Outcome)> {
        let outcomes = &mut self.lock().outcomes;
        outcomes.drain(..most.min(outcomes.len())).collect()
    }

    /// Lets go of leases whose outcomes need no more tries.
    pub fn forget(&self, outcomes: &[(Lease, Outcome)]) {
        let mut state = self.lock();
        let forgotten: Vec<_> = outcomes
            .iter()
            .map(|(lease, _)| state.held.remove(lease))
            .collect();
        // Freeing the tasks takes longer than removing them, and runners are waiting for the lock.
        drop(state);
        self.has_room.notify_one();
        self.has_forgotten.notify_one();
        drop(forgotten);
    }

    pub fn holds(&self, lease: Lease) -> bool {
        self.lock().held.contains_key(&lease)
    }

    /// Waits until the worker no longer holds `lease`.
    pub async fn forgotten(&self, lease: Lease) {
        while self.holds(lease) {
            self.has_forgotten.notified().await;
        }
    }

    pub fn held(&self) -> Vec<Held> {
        self.lock().held.values().cloned().collect()
    }

    pub fn renew(&self, lease: Lease, renewed: Instant) {
        if let Some(held) = self.lock().held.get_mut(&lease) {
            held.renewed = renewed;
        }
    }

    /// Releases every unstarted task, and any that a claim still brings.
    pub fn close(&self) {
        let mut state = self.lock();
        state.closed = true;
        self.release_unstarted(&mut state);
    }

    /// Says that the last claim and the last handler have ended.
    pub fn seal(&self) {
        self.lock().sealed = true;
        self.has_outcomes.notify_one();
    }

    fn release_unstarted(&self, state: &mut State) {
        let unstarted = state.unstarted.drain(..);
        let releases = unstarted.map(|claimed| (claimed.context.task().lease(), Outcome::Release));
        state.outcomes.extend(releases);
        self.has_outcomes.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
