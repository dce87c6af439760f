//! Merges the small writes of many callers into one transaction at a time.
//!
//! As with claims, there is no timer: whatever arrives during one flight is the next.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::locking::lock;
use crate::{Error, Result};

/// Bounds how long one transaction holds its tasks locked.
const MOST_ITEMS: usize = 2000;

pub(super) struct Merger<I, O>(Arc<Mutex<Queue<I, O>>>);

struct Queue<I, O> {
    calls: VecDeque<Call<I, O>>,
    in_flight: bool,
}

struct Call<I, O> {
    items: Vec<I>,
    reply: oneshot::Sender<Result<Vec<Option<O>>>>,
}

impl<I: Send + 'static, O: Send + 'static> Merger<I, O> {
    /// Has `items` written with those of other callers, and returns a result for each: `None` for one
    /// that the caller must write by itself. Every call must pass the same `write`.
    pub async fn write<F: Future<Output = Result<Vec<Option<O>>>> + Send + 'static>(
        &self,
        items: Vec<I>,
        write: impl Fn(Vec<I>) -> F + Send + 'static,
    ) -> Result<Vec<Option<O>>> {
        let (reply, results) = oneshot::channel();
        let is_first = {
            let mut queue = lock(&self.0);
            queue.calls.push_back(Call { items, reply });
            !std::mem::replace(&mut queue.in_flight, true)
        };
        if is_first {
            let pilot = Pilot {
                queue: self.0.clone(),
                has_left: false,
            };
            tokio::spawn(pilot.fly(write));
        }
        results.await.unwrap_or(Err(Error::RuntimeStopped))
    }
}

/// The task that writes until no call is left.
struct Pilot<I, O> {
    queue: Arc<Mutex<Queue<I, O>>>,
    has_left: bool,
}

impl<I, O> Pilot<I, O> {
    async fn fly<F: Future<Output = Result<Vec<Option<O>>>>>(
        mut self,
        write: impl Fn(Vec<I>) -> F,
    ) {
        loop {
            let (mut items, mut replies) = (Vec::new(), Vec::new());
            {
                let mut queue = lock(&self.queue);
                while items.len() < MOST_ITEMS
                    && let Some(call) = queue.calls.pop_front()
                {
                    replies.push((call.items.len(), call.reply));
                    items.extend(call.items);
                }
                if replies.is_empty() {
                    (queue.in_flight, self.has_left) = (false, true);
                    return;
                }
            }
            let mut written = write(items).await.map(Vec::into_iter);
            for (count, reply) in replies {
                let _heard_or_not = reply.send(match &mut written {
                    Ok(results) => Ok(results.take(count).collect()),
                    Err(error) if error.is_transient() => Err(error.duplicate()),
                    // One caller's item may be the cause, and must not fail the others.
                    Err(_) => Ok((0..count).map(|_| None).collect()),
                });
            }
        }
    }
}

impl<I, O> Drop for Pilot<I, O> {
    fn drop(&mut self) {
        if !self.has_left {
            // It panicked, or the runtime is stopping. This drops each caller's channel.
            *lock(&self.queue) = Queue::default();
        }
    }
}

impl<I, O> Default for Queue<I, O> {
    fn default() -> Self {
        Self {
            calls: VecDeque::new(),
            in_flight: false,
        }
    }
}

impl<I, O> Default for Merger<I, O> {
    fn default() -> Self {
        Self(Arc::default())
    }
}
