//! Every lease that a worker holds, from its claim until its outcome is recorded.
//!
//! A task is unstarted, then running, then unrecorded. The worker's loops meet only here. Its nodes
//! share the slots, and each has its own leases and outcomes, so that none waits for another.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Context, suspects};
use crate::locking::lock;
use crate::{Lease, Outcome, Task};

pub(super) struct Ledger {
    concurrency: usize,
    prefetch: usize,
    state: Mutex<State>,
    has_room: Notify,
    is_full: Notify,
    has_forgotten: Notify,
    /// One for each node.
    has_outcomes: Vec<Notify>,
}

#[derive(Default)]
struct State {
    nodes: Vec<Leases>,
    unstarted: VecDeque<Claimed>,
    running: usize,
    /// The room that is kept for claims which are under way.
    promised: usize,
    /// The async tasks that take turns at `unstarted`.
    runners: usize,
    suspect: Option<Lease>,
    /// Nothing more may start.
    closed: bool,
    /// The nodes whose claims or runners may still bring outcomes.
    unsealed: usize,
}

/// What the worker holds of one node.
#[derive(Default)]
struct Leases {
    held: HashMap<Lease, Held>,
    /// Those that no write has taken yet.
    outcomes: VecDeque<(Lease, Outcome)>,
    /// Those, and the ones that are being written.
    unrecorded: usize,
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

/// Room for `size` tasks, which no other claim is given until this is dropped.
pub(super) struct Promise<'a> {
    ledger: &'a Ledger,
    pub size: usize,
}

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        lock(&self.ledger.state).promised -= self.size;
        self.ledger.has_room.notify_one();
    }
}

impl Ledger {
    pub fn new(nodes: usize, concurrency: u32, prefetch: u32) -> Self {
        Self {
            concurrency: concurrency as usize,
            prefetch: prefetch as usize,
            state: Mutex::new(State {
                nodes: (0..nodes).map(|_| Leases::default()).collect(),
                unsealed: nodes,
                ..State::default()
            }),
            has_room: Notify::new(),
            is_full: Notify::new(),
            has_forgotten: Notify::new(),
            has_outcomes: (0..nodes).map(|_| Notify::new()).collect(),
        }
    }

    /// The most tasks that are unstarted or running at once.
    pub fn capacity(&self) -> usize {
        self.concurrency + self.prefetch
    }

    /// Waits until a claim of `least` tasks or more is worth making, and keeps room for up to
    /// `most`. Only one caller may wait at a time.
    pub async fn promise(&self, least: usize, most: usize) -> Promise<'_> {
        let take_room = |state: &mut State| {
            let size = self.room_in(state, state.promised).min(most);
            (size >= least).then(|| {
                state.promised += size;
                Promise { ledger: self, size }
            })
        };
        self.wait_for(&self.has_room, take_room).await
    }

    /// Waits until tasks, and not only promises, leave no room for a claim.
    pub async fn full(&self) {
        self.wait_until(&self.is_full, |state| self.room_in(state, 0) == 0)
            .await;
    }

    /// Waits while too many of the node's outcomes are unrecorded: they must not pile up.
    pub async fn uncongested(&self, node: usize) {
        let has_few = |state: &State| state.nodes[node].unrecorded <= 2 * self.capacity();
        self.wait_until(&self.has_forgotten, has_few).await;
    }

    fn room_in(&self, state: &State, promised: usize) -> usize {
        let taken = state.unstarted.len() + state.running + promised;
        // Prefetched tasks are topped up from half, so that claims stay large.
        if taken > self.concurrency + self.prefetch / 2 {
            return 0;
        }
        self.capacity() - taken
    }

    /// Takes in a claim's tasks, and returns how many more runners they need.
    pub fn admit(&self, node: usize, tasks: Vec<Claimed>, renewed: Instant) -> usize {
        let mut state = lock(&self.state);
        for claimed in tasks {
            let context = claimed.context.clone();
            let held = &mut state.nodes[node].held;
            held.insert(context.task().lease(), Held { context, renewed });
            state.unstarted.push_back(claimed);
        }
        if state.closed {
            self.release_unstarted(&mut state);
        }
        self.is_full.notify_waiters();
        let needed = (state.unstarted.len() + state.running).min(self.concurrency);
        let more = needed.saturating_sub(state.runners);
        state.runners += more;
        more
    }

    /// The next task in claim order. A runner that gets none must end.
    pub fn start(&self) -> Option<Claimed> {
        let mut state = lock(&self.state);
        let next = state.unstarted.pop_front();
        match next {
            Some(_) => state.running += 1,
            None => state.runners -= 1,
        }
        next
    }

    pub fn finish(&self, context: &Context, outcome: Option<Outcome>) {
        let mut state = lock(&self.state);
        state.running -= 1;
        match outcome {
            Some(outcome) => self.add_outcome(&mut state, context, outcome),
            None => {
                state.let_go(context.node(), context.task().lease());
                self.has_forgotten.notify_waiters();
            }
        }
        if self.room_in(&state, state.promised) > 0 {
            self.has_room.notify_one();
        }
    }

    fn add_outcome(&self, state: &mut State, context: &Context, outcome: Outcome) {
        let leases = &mut state.nodes[context.node()];
        leases.outcomes.push_back((context.task().lease(), outcome));
        leases.unrecorded += 1;
        if leases.outcomes.len() == 1 {
            self.has_outcomes[context.node()].notify_one();
        }
    }

    /// Waits for outcomes, and returns their number: zero once there will be no more.
    pub async fn waiting_outcomes(&self, node: usize) -> usize {
        let count = |state: &mut State| {
            let waiting = state.nodes[node].outcomes.len();
            (waiting > 0 || state.unsealed == 0).then_some(waiting)
        };
        self.wait_for(&self.has_outcomes[node], count).await
    }

    pub fn take_outcomes(&self, node: usize, most: usize) -> Vec<(Lease, Outcome)> {
        let outcomes = &mut lock(&self.state).nodes[node].outcomes;
        outcomes.drain(..most.min(outcomes.len())).collect()
    }

    /// Lets go of leases whose outcomes need no more tries.
    pub fn forget(&self, node: usize, outcomes: &[(Lease, Outcome)]) {
        let mut state = lock(&self.state);
        state.nodes[node].unrecorded -= outcomes.len();
        let forgotten: Vec<_> = outcomes
            .iter()
            .map(|(lease, _)| state.let_go(node, *lease))
            .collect();
        // Freeing the tasks takes longer than removing them, and runners are waiting for the lock.
        drop(state);
        self.has_forgotten.notify_waiters();
        drop(forgotten);
    }

    /// Takes out of `tasks`, which are about to be admitted, the suspects that the worker must not hold.
    pub fn surplus_suspects(&self, tasks: &mut Vec<Task>) -> Vec<Task> {
        suspects::keep_one(&mut lock(&self.state).suspect, tasks)
    }

    pub fn has_suspect(&self) -> bool {
        lock(&self.state).suspect.is_some()
    }

    pub async fn free_of_suspects(&self) {
        self.wait_until(&self.has_forgotten, |state| state.suspect.is_none())
            .await;
    }

    pub fn held(&self, node: usize) -> Vec<Held> {
        let held = &lock(&self.state).nodes[node].held;
        held.values().cloned().collect()
    }

    pub fn renew(&self, node: usize, lease: Lease, renewed: Instant) {
        if let Some(held) = lock(&self.state).nodes[node].held.get_mut(&lease) {
            held.renewed = renewed;
        }
    }

    /// Releases every unstarted task, and any that a claim still brings.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        self.release_unstarted(&mut state);
    }

    /// Says that one node's last claim has ended, and the last runner that it started.
    pub fn seal(&self) {
        lock(&self.state).unsealed -= 1;
        self.has_outcomes.iter().for_each(Notify::notify_one);
    }

    fn release_unstarted(&self, state: &mut State) {
        while let Some(claimed) = state.unstarted.pop_front() {
            self.add_outcome(state, &claimed.context, Outcome::Release);
        }
    }

    async fn wait_until(&self, change: &Notify, holds: impl Fn(&State) -> bool) {
        self.wait_for(change, |state| holds(state).then_some(()))
            .await;
    }

    async fn wait_for<T>(&self, change: &Notify, find: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            // Made before the look, so that it hears of whatever happens after.
            let changed = change.notified();
            if let Some(found) = find(&mut lock(&self.state)) {
                return found;
            }
            changed.await;
        }
    }
}

impl State {
    fn let_go(&mut self, node: usize, lease: Lease) -> Option<Held> {
        self.suspect.take_if(|suspect| *suspect == lease);
        self.nodes[node].held.remove(&lease)
    }
}
