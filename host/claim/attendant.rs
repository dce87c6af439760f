//! Serves one line with one dispatch after another, for as long as a claim stands in it.
//!
//! There is no timer: the claims that arrive during one dispatch are the next, so a lone claim does
//! not wait. The next begins as soon as the last has decided. It waits for the queue's lock in
//! Postgres, and then reads while the last one is flushed and its tasks are sent.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{Instant, timeout_at};

use super::close::Answer;
use super::dispatch::{Dispatch, Hints, Rest};
use super::line::{Batch, Line, LineId, Shared};
use crate::Result;
use crate::deploy::Deployment;
use crate::error::lost_task;
use crate::locking::lock;
use crate::model::duration::LONGEST;
use crate::store::Store;

/// What all of a host's attendants work with.
pub(super) struct Post {
    pub store: Store,
    pub deployment: Arc<Deployment>,
    pub poll_interval: Duration,
    /// As in [`Dispatch::limit`].
    pub limit: Duration,
    pub lines: Mutex<BTreeMap<LineId, Arc<Shared>>>,
}

pub(super) struct Attendant {
    post: Arc<Post>,
    shared: Arc<Shared>,
    id: LineId,
    next_poll: Instant,
    /// The last dispatch, until its claims have their answers.
    closing: Option<JoinHandle<Lessons>>,
    has_left: bool,
}

/// What a dispatch finds out only when it closes.
#[derive(Default)]
struct Lessons {
    collided: bool,
    /// When a claim that got nothing may get something.
    due_at: Option<Instant>,
}

impl Attendant {
    pub fn new(post: Arc<Post>, shared: Arc<Shared>, id: LineId) -> Self {
        Self {
            next_poll: Instant::now() + post.poll_interval,
            post,
            shared,
            id,
            closing: None,
            has_left: false,
        }
    }

    pub async fn serve(mut self) {
        loop {
            let (batch, mut hints) = {
                let mut line = lock(&self.shared.line);
                line.dismiss();
                if line.is_empty() && self.closing.is_none() {
                    line.attended = false;
                    self.has_left = true;
                    return;
                }
                if self.next_poll <= Instant::now() {
                    line.wake();
                    self.next_poll = Instant::now() + self.post.poll_interval;
                }
                let batch = line.next_batch();
                line.dispatching = batch.is_some();
                (batch, line.hints)
            };
            let Some(mut batch) = batch else {
                self.wait().await;
                continue;
            };
            let rest = self.dispatch(&mut batch, &mut hints).await;
            {
                let mut line = lock(&self.shared.line);
                (line.hints, line.dispatching) = (hints, false);
            }
            let closing = tokio::spawn(close(rest, batch, self.shared.clone()));
            // So a line takes two connections at most.
            if let Some(earlier) = self.closing.replace(closing) {
                self.learn(earlier.await);
            }
        }
    }

    /// Until the line changes, a poll is due, or the last dispatch has closed.
    async fn wait(&mut self) {
        let closed = tokio::select! {
            biased;
            Some(closed) = OptionFuture::from(self.closing.as_mut()) => closed,
            _ = timeout_at(self.next_poll, self.shared.changed.notified()) => return,
        };
        self.closing = None;
        self.learn(closed);
    }

    fn learn(&mut self, closed: Result<Lessons, JoinError>) {
        let Lessons { collided, due_at } = closed.map_err(lost_task).unwrap_or_default();
        lock(&self.shared.line).hints.careful |= collided;
        self.next_poll = due_at.map_or(self.next_poll, |due_at| due_at.min(self.next_poll));
    }

    async fn dispatch(&self, batch: &mut Batch, hints: &mut Hints) -> Result<Rest> {
        let Post {
            store,
            deployment,
            limit,
            ..
        } = &*self.post;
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
            return Ok(ready(Ok(dispatched)).boxed());
        }
        let latecomers = |read_after| lock(&self.shared.line).admit_latecomers(batch, read_after);
        let rest = dispatch.run(&claims, latecomers).await;
        // The short cut was a wasted round trip, and probably would be again.
        hints.quiet &= !may_have_no_choice;
        rest
    }
}

impl Drop for Attendant {
    fn drop(&mut self) {
        if self.id.1 != 0 {
            lock(&self.post.lines).remove(&self.id);
        }
        if !self.has_left {
            // It panicked, or the runtime is stopping. This drops each caller's channel.
            *lock(&self.shared.line) = Line::default();
        }
    }
}

/// Ends a dispatch, and answers its claims or puts them back in line.
async fn close(rest: Result<Rest>, batch: Batch, shared: Arc<Shared>) -> Lessons {
    let dispatched = match async { rest?.await }.await {
        Ok(dispatched) => dispatched,
        Err(error) => {
            batch.fail(error);
            return Lessons::default();
        }
    };
    let ran_dry = (dispatched.answers.iter()).any(|answer| matches!(answer, Answer::Nothing));
    let due_in = dispatched.due_in.filter(|_| ran_dry);
    let lessons = Lessons {
        collided: dispatched.collided,
        due_at: due_in.map(|due_in| Instant::now() + due_in),
    };
    lock(&shared.line).deliver(batch, dispatched);
    lessons
}
