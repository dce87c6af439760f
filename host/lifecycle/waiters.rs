//! Tells a host's callers when the tasks that they wait for have ended.
//!
//! Any host may end a task, and a NOTIFY for each would slow every completion. So a host asks: one
//! statement for all its waiters at a time, and none while it has no waiter.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::failure_log::FailureLog;
use crate::locking::lock;
use crate::store::Store;

/// The pause between two looks, unless there are so many waiters that a look takes long.
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

pub(crate) struct Waiters(Arc<Shared>);

struct Shared {
    store: Store,
    /// How long one look may take.
    deadline: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Dropping a task's sender wakes its waiters.
    by_task: HashMap<i64, watch::Sender<()>>,
    poller: Option<JoinHandle<()>>,
}

impl Waiters {
    pub fn new(store: Store, deadline: Duration) -> Self {
        let state = Mutex::default();
        Self(Arc::new(Shared {
            store,
            deadline,
            state,
        }))
    }

    /// Ends once the task has been seen done, cancelled, parked or gone. It waits out an outage.
    pub async fn ended(&self, id: i64) {
        let mut waiter = {
            let mut state = self.0.lock();
            if state.poller.as_ref().is_none_or(JoinHandle::is_finished) {
                state.poller = Some(tokio::spawn(self.0.clone().poll()));
            }
            state.by_task.entry(id).or_default().subscribe()
        };
        let _closed = waiter.changed().await;
    }
}

impl Shared {
    async fn poll(self: Arc<Self>) {
        let mut log = FailureLog::new("looking for tasks that have ended");
        let mut took = Duration::ZERO;
        loop {
            sleep((took * 10).clamp(PAUSES.0, PAUSES.1)).await;
            let Some(ids) = self.awaited() else { return };
            let (began, looking) = (Instant::now(), self.store.live_among(ids.clone()));
            match self.store.within(self.deadline, "a look", looking).await {
                Ok(live) => {
                    log.succeeded();
                    let mut state = self.lock();
                    for id in ids.iter().filter(|id| !live.contains(id)) {
                        state.by_task.remove(id);
                    }
                }
                Err(error) => log.failed(&error),
            }
            took = began.elapsed();
        }
    }

    /// The tasks that someone still waits for. With none, the poller must end.
    fn awaited(&self) -> Option<Vec<i64>> {
        let mut state = self.lock();
        state.by_task.retain(|_, waiters| !waiters.is_closed());
        if state.by_task.is_empty() {
            state.poller = None;
            return None;
        }
        Some(state.by_task.keys().copied().collect())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}
