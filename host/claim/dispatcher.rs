//! Puts each claim in its queue's [`Line`], and sees to it that an [`Attendant`] serves that.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::attendant::{Attendant, Post};
use super::line::{Attempt, LineId, Shared, Wishes};
use crate::deploy::Deployment;
use crate::error::joined;
use crate::locking::lock;
use crate::model::{Claim, Settings};
use crate::store::Store;
use crate::{Error, Result};

/// Anyone may claim from a queue of any name, so the empty lines that are kept for their hints need a bound.
const KEPT_LINES: usize = 1000;

pub(crate) struct Dispatcher {
    post: Arc<Post>,
    private_lines: AtomicU64,
    listening: AtomicBool,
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
            post: Arc::new(Post {
                store,
                deployment,
                poll_interval: settings.poll_interval,
                // A frozen host may hold the lock for all of the deadline.
                limit: settings.deadline() + Duration::from_secs(5),
                lines: Mutex::default(),
            }),
            private_lines: AtomicU64::new(0),
            listening: AtomicBool::new(false),
        }
    }

    /// Puts a claim in line. If it is `patient`, it stays there while there is nothing to take.
    pub fn submit(&self, claim: Arc<Claim>, patient: bool) -> Ticket {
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

        let mut lines = lock(&self.post.lines);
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
        let attendant = is_first
            .then(|| tokio::spawn(Attendant::new(self.post.clone(), shared.clone(), id).serve()));
        Ticket {
            answer,
            wishes,
            shared,
            attendant,
        }
    }

    pub fn wake(&self, queue: &str) {
        let range = (queue.to_owned(), 0)..=(queue.to_owned(), u64::MAX);
        lock(&self.post.lines)
            .range(range)
            .for_each(|(_, shared)| shared.wake());
    }

    pub fn wake_all(&self) {
        lock(&self.post.lines)
            .values()
            .for_each(|shared| shared.wake());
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
        let seen: Vec<_> = lock(&self.post.lines).iter().filter_map(idle).collect();
        if !seen.is_empty() {
            let queues = self.post.store.queues_with_arrivals(&seen).await?;
            queues.iter().for_each(|queue| self.wake(queue));
        }
        Ok(())
    }
}
