//! The claims that stand on one queue of one host, until each has its answer.
//!
//! A claim is *pending* until a dispatch has tried it. If it got nothing and may wait, it stays in
//! line, and each wake-up makes it pending again. So waiting takes no connection, and any number of
//! waiting claims cost one dispatch.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::close::{Answer, Dispatched};
use super::dispatch::Hints;
use crate::locking::lock;
use crate::model::{Claim, Task};
use crate::{Error, Result};

/// The most claims in one dispatch, and the most tasks that they ask for, unless one alone does.
/// Larger claims gain more by overlapping than by merging.
const MOST_CLAIMS: usize = 256;
const MOST_SLOTS: usize = 2000;

/// A queue, and a number that is zero for the line which its ordinary claims share.
pub(super) type LineId = (String, u64);

/// A line, as its claims and its attendant share it.
#[derive(Default)]
pub(super) struct Shared {
    pub line: Mutex<Line>,
    pub changed: Notify,
}

impl Shared {
    pub fn wake(&self) {
        lock(&self.line).wake();
        self.changed.notify_one();
    }
}

/// A claim's answer.
#[derive(Debug)]
pub(crate) struct Attempt {
    pub tasks: Vec<Task>,
    /// When its last try began: the leases are no older.
    pub began: Instant,
    /// For a claim that waits and got nothing: how soon a delay ends or a rate allows a start.
    pub due_in: Option<Duration>,
}

/// How a caller tells the line that it has changed its mind.
#[derive(Default)]
pub(super) struct Wishes {
    /// It wants its answer as soon as it has been tried once.
    pub impatient: AtomicBool,
    /// It wants none.
    pub gone: AtomicBool,
}

pub(super) struct Request {
    pub claim: Arc<Claim>,
    wishes: Arc<Wishes>,
    reply: oneshot::Sender<Result<Attempt>>,
    arrived: Instant,
    /// The line's count of wake-ups when it was last tried.
    tried_at: Option<u64>,
}

#[derive(Default)]
pub(super) struct Line {
    requests: VecDeque<Request>,
    wake_ups: u64,
    pub hints: Hints,
    /// The queue's count of arrivals when a claim last found nothing.
    pub arrivals: i64,
    /// Whether a task is serving this line, and whether that is reading or deciding.
    pub attended: bool,
    pub dispatching: bool,
}

/// The requests of one dispatch.
pub(super) struct Batch {
    pub requests: Vec<Request>,
    wake_ups: u64,
    began: Instant,
}

impl Batch {
    pub fn claims(&self) -> Vec<Arc<Claim>> {
        self.requests
            .iter()
            .map(|request| request.claim.clone())
            .collect()
    }

    /// Whether all found nothing before, and could take the same tasks.
    pub fn is_idle_and_alike(&self) -> bool {
        let first = &self.requests[0].claim;
        let is_like_first =
            |request: &Request| request.tried_at.is_some() && request.claim.filter == first.filter;
        first.eligibility.is_none() && self.requests.iter().all(is_like_first)
    }

    pub fn fail(mut self, error: Error) {
        let first = self.requests.remove(0);
        for request in self.requests {
            let _heard_or_not = request.reply.send(Err(error.duplicate()));
        }
        let _heard_or_not = first.reply.send(Err(error));
    }
}

impl Request {
    fn answer(self, tasks: Vec<Task>, began: Instant, due_in: Option<Duration>) {
        let _heard_or_not = self.reply.send(Ok(Attempt {
            tasks,
            began,
            due_in,
        }));
    }
}

impl Line {
    pub fn join(
        &mut self,
        claim: Arc<Claim>,
        wishes: Arc<Wishes>,
    ) -> oneshot::Receiver<Result<Attempt>> {
        let (reply, answer) = oneshot::channel();
        self.requests.push_back(Request {
            claim,
            wishes,
            reply,
            arrived: Instant::now(),
            tried_at: None,
        });
        answer
    }

    pub fn wake(&mut self) {
        self.wake_ups += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Lets go of the claims whose callers have gone, or have waited long enough.
    pub fn dismiss(&mut self) {
        let is_done = |request: &Request| {
            let Wishes { impatient, gone } = &*request.wishes;
            gone.load(SeqCst) || impatient.load(SeqCst) && request.tried_at.is_some()
        };
        for request in self.extract(is_done) {
            request.answer(Vec::new(), Instant::now(), None);
        }
    }

    /// The first pending claims, if there are any.
    pub fn next_batch(&mut self) -> Option<Batch> {
        let mut batch = Batch {
            requests: Vec::new(),
            wake_ups: self.wake_ups,
            began: Instant::now(),
        };
        let wake_ups = Some(self.wake_ups);
        self.admit(&mut batch, |request| request.tried_at != wake_ups);
        (!batch.requests.is_empty()).then_some(batch)
    }

    /// Adds to `batch` the new claims that began before the queue was read, and returns them. One
    /// with a request id cannot join, since nobody has looked for its earlier leases.
    pub fn admit_latecomers(&mut self, batch: &mut Batch, read_after: Instant) -> Vec<Arc<Claim>> {
        let known = batch.requests.len();
        self.admit(batch, |request| {
            request.tried_at.is_none()
                && request.arrived <= read_after
                && request.claim.request_id.is_none()
        });
        batch.claims().split_off(known)
    }

    /// Answers those of a batch that got tasks or will not wait, and puts the others back in front.
    pub fn deliver(
        &mut self,
        batch: Batch,
        Dispatched {
            answers,
            due_in,
            arrivals,
            ..
        }: Dispatched,
    ) {
        let (mut answers, mut staying) = (answers.into_iter(), Vec::new());
        let mut ran_dry: Vec<Arc<Claim>> = Vec::new();
        for mut request in batch.requests {
            match answers.next().unwrap_or(Answer::Again) {
                Answer::Tasks(tasks) => request.answer(tasks, batch.began, None),
                Answer::Again => staying.push(request),
                Answer::Nothing => {
                    self.arrivals = arrivals;
                    if !ran_dry
                        .iter()
                        .any(|dry| dry.sees_the_same_as(&request.claim))
                    {
                        ran_dry.push(request.claim.clone());
                    }
                    request.tried_at = Some(batch.wake_ups);
                    match request.wishes.impatient.load(SeqCst) {
                        true => request.answer(Vec::new(), batch.began, due_in),
                        false => staying.push(request),
                    }
                }
            }
        }
        // Waiting claims for which the batch had no room would have found nothing either.
        for request in self
            .requests
            .iter_mut()
            .filter(|request| request.tried_at.is_some())
        {
            if ran_dry
                .iter()
                .any(|dry| dry.sees_the_same_as(&request.claim))
            {
                request.tried_at = Some(batch.wake_ups);
            }
        }
        staying
            .into_iter()
            .rev()
            .for_each(|request| self.requests.push_front(request));
    }

    fn admit(&mut self, batch: &mut Batch, wanted: impl Fn(&Request) -> bool) {
        let mut claims = batch.requests.len();
        let mut slots: usize = batch
            .requests
            .iter()
            .map(|request| request.claim.max as usize)
            .sum();
        let fits = |request: &Request| {
            if !wanted(request) {
                return false;
            }
            claims += 1;
            slots += request.claim.max as usize;
            claims == 1 || claims <= MOST_CLAIMS && slots <= MOST_SLOTS
        };
        batch.requests.extend(self.extract(fits));
    }

    fn extract(&mut self, mut test: impl FnMut(&Request) -> bool) -> Vec<Request> {
        let mut requests = Vec::from(std::mem::take(&mut self.requests));
        let extracted = requests.extract_if(.., |request| test(request)).collect();
        self.requests = requests.into();
        extracted
    }
}
