//! Serves each queue's [`Line`] with one dispatch after another, for as long as a claim stands in it.
//!
//! There is no timer: the claims that arrive during one dispatch are the next. So a lone claim does
//! not wait, and a host has one transaction at most on each queue's lock.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::dispatch::{Answer, Dispatch, Dispatched, Hints};
use super::line::{Attempt, Batch, Line, Wishes};
use crate::deploy::Deployment;
use crate::error::joined;
use crate::model::duration::LONGEST;
use crate::model::{Claim, Settings};
use crate::store::Store;
use crate::{Error, Result};

/// Anyone may claim from a queue of any name, so the empty lines that are kept for their hints need a bound.
const KEPT_LINES: usize = 1000;

/// A queue, and a number that is zero for the line which its ordinary claims share.
type LineId = (String, u64);

pub(crate) struct Dispatcher {
    store: Store,
    deployment: Arc<Deployment>,
    poll_interval: Duration,
    limit: Duration,
    lines: Mutex<BTreeMap<LineId, Arc<Shared>>>,
    private_lines: AtomicU64,
    listening: AtomicBool,
}

#[derive(Default)]
struct Shared {
    line: Mutex<Line>,
    changed: Notify,
}

/// A claim's place in line.
pub(crate) struct Ticket {
    answer: oneshot::Receiver<Result<Attempt>>,
    wishes: Arc<Wishes>,
    shared: Arc<Shared>,
    /// The task that serves the line, if this claim started it.
    attendant: Option<JoinHandle<()>>,
}

impl Ticket {
    /// Safe to drop and to call again, until it has returned.
    pub async fn answer(&mut self) -> Result<Attempt> {
        if let Ok(answer) = (&mut self.answer).await {
            return answer;
        }
        if let Some(attendant) = self.attendant.take() {
            // If the claim's own check panicked, so does its caller.
            joined(attendant).await?;
        }
        Err(Error::RuntimeStopped)
    }

    /// Ends the wait. A try that is under way still brings its tasks.
    pub fn stop_waiting(&self) {
        self.wishes.impatient.store(true, SeqCst);
        self.shared.changed.notify_one();
    }

    /// Like [`stop_waiting`](Self::stop_waiting), even before the first try.
    pub fn withdraw(&self) {
        self.wishes.gone.store(true, SeqCst);
        self.shared.changed.notify_one();
    }
}

impl Dispatcher {
    pub fn new(store: Store, deployment: Arc<Deployment>, settings: &Settings) -> Self {
        Self {
            store,
            deployment,
            poll_interval: settings.poll_interval,
            // A frozen host may hold the lock for all of the deadline.
            limit: settings.deadline() + Duration::from_secs(5),
            lines: Mutex::default(),
            private_lines: AtomicU64::new(0),
            listening: AtomicBool::new(false),
        }
    }

    /// Puts a claim in line. If it is `patient`, it stays there while there is nothing to take.
    pub fn submit(self: &Arc<Self>, claim: Arc<Claim>, patient: bool) -> Ticket {
        // What one claim's check refuses, another's may accept, and no other should wait for it.
        let number = match claim.eligibility {
            Some(_) => self.private_lines.fetch_add(1, SeqCst) + 1,
            None => 0,
        };
        let id = (claim.queue.clone(), number);
        let wishes = Arc::new(Wishes {
            impatient: (!patient).into(),
            ..Wishes::default()
        });

        let mut lines = lock(&self.lines);
        if lines.len() >= KEPT_LINES && !lines.contains_key(&id) {
            lines.retain(|_, shared| lock(&shared.line).attended);
        }
        let shared = lines.entry(id.clone()).or_default().clone();
        let mut line = lock(&shared.line);
        let answer = line.join(claim, wishes.clone());
        let is_first = !std::mem::replace(&mut line.attended, true);
        drop((line, lines));

        shared.changed.notify_one();
        // A task of its own, so that dropping a caller cannot cut a dispatch off around its commit.
        let attendant = is_first.then(|| {
            let attendant = Attendant {
                dispatcher: self.clone(),
                shared: shared.clone(),
                id,
                has_left: false,
            };
            tokio::spawn(attendant.serve())
        });
        Ticket {
            answer,
            wishes,
            shared,
            attendant,
        }
    }

    pub fn wake(&self, queue: &str) {
        let range = (queue.to_owned(), 0)..=(queue.to_owned(), u64::MAX);
        lock(&self.lines)
            .range(range)
            .for_each(|(_, shared)| shared.wake());
    }

    pub fn wake_all(&self) {
        lock(&self.lines).values().for_each(|shared| shared.wake());
    }

    /// Wakes claims for work that this host added, unless the database's notice will.
    pub fn wake_unless_listening<'a>(&self, queues: impl Iterator<Item = &'a str>) {
        if !self.listening.load(SeqCst) {
            queues.for_each(|queue| self.wake(queue));
        }
    }

    pub fn set_listening(&self, listening: bool) {
        self.listening.store(listening, SeqCst);
    }

    /// Wakes the idle claims of each queue that has gained tasks without a notice.
    pub async fn look_for_arrivals(&self) -> Result<()> {
        let idle = |((queue, _), shared): (&LineId, &Arc<Shared>)| {
            let line = lock(&shared.line);
            (!line.is_empty() && !line.dispatching).then(|| (queue.clone(), line.arrivals))
        };
        let seen: Vec<_> = lock(&self.lines).iter().filter_map(idle).collect();
        if !seen.is_empty() {
            let queues = self.store.queues_with_arrivals(&seen).await?;
            queues.iter().for_each(|queue| self.wake(queue));
        }
        Ok(())
    }
}

impl Shared {
    fn wake(&self) {
        lock(&self.line).wake();
        self.changed.notify_one();
    }
}

/// The task that serves one line.
struct Attendant {
    dispatcher: Arc<Dispatcher>,
    shared: Arc<Shared>,
    id: LineId,
    has_left: bool,
}

impl Attendant {
    async fn serve(mut self) {
        let mut next_poll = Instant::now() + self.dispatcher.poll_interval;
        loop {
            let (batch, mut hints) = {
                let mut line = lock(&self.shared.line);
                line.dismiss();
                if line.is_empty() {
                    line.attended = false;
                    self.has_left = true;
                    return;
                }
                if next_poll <= Instant::now() {
                    line.wake();
                    next_poll = Instant::now() + self.dispatcher.poll_interval;
                }
                let batch = line.next_batch();
                line.dispatching = batch.is_some();
                (batch, line.hints)
            };
            let Some(mut batch) = batch else {
                let _changed_or_due = timeout_at(next_poll, self.shared.changed.notified()).await;
                continue;
            };
            let dispatched = self.dispatch(&mut batch, &mut hints).await;

            let mut line = lock(&self.shared.line);
            (line.hints, line.dispatching) = (hints, false);
            match dispatched {
                Ok(dispatched) => {
                    let ran_dry = dispatched
                        .answers
                        .iter()
                        .any(|answer| matches!(answer, Answer::Nothing));
                    if let Some(due_in) = dispatched.due_in.filter(|_| ran_dry) {
                        next_poll = next_poll.min(Instant::now() + due_in);
                    }
                    line.deliver(batch, dispatched);
                }
                Err(error) => batch.fail(error),
            }
        }
    }

    async fn dispatch(&self, batch: &mut Batch, hints: &mut Hints) -> Result<Dispatched> {
        let Dispatcher {
            store,
            deployment,
            limit,
            ..
        } = &*self.dispatcher;
        let claims = batch.claims();
        let may_have_no_choice = hints.quiet && batch.is_idle_and_alike();
        // The application's check has no limit but the stall timeout on each call.
        let limit = if claims[0].eligibility.is_some() {
            LONGEST
        } else {
            *limit
        };
        let mut dispatch = Dispatch {
            store,
            deployment,
            queue: &self.id.0,
            hints,
            limit,
        };
        if may_have_no_choice && let Some(dispatched) = dispatch.without_choice(&claims).await? {
            return Ok(dispatched);
        }
        let latecomers = |read_after| lock(&self.shared.line).admit_latecomers(batch, read_after);
        let dispatched = dispatch.run(&claims, latecomers).await;
        // The short cut was a wasted round trip, and probably would be again.
        hints.quiet &= !may_have_no_choice;
        dispatched
    }
}

impl Drop for Attendant {
    fn drop(&mut self) {
        if self.id.1 != 0 {
            lock(&self.dispatcher.lines).remove(&self.id);
        }
        if !self.has_left {
            // It panicked, or the runtime is stopping. This drops each caller's channel.
            *lock(&self.shared.line) = Line::default();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
