//! What the metrics and the dashboard show. Counting reads every live task, so answers are shared.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::store::Share;
use crate::{
    Binding, ClassStatus, Engine, Payload, QueueStatus, Result, Selection, Task, TaskState,
    Timestamp,
};

/// The busiest classes that are shown by name.
pub(super) const CLASSES: u32 = 25;
const PARKED_TASKS: u32 = 25;
const CHARTED_QUEUES: u32 = 4;
/// As many as the style sheet has colours.
const CHARTED_KEYS: u32 = 7;

/// An answer this quick is not kept, so a small deployment's figures are always current.
const CHEAP: Duration = Duration::from_millis(100);

/// A slower one is kept for this many times the excess, so a large deployment spends a small part
/// of one connection on being watched.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_mins(1);

pub(super) struct Counts {
    pub at: Timestamp,
    /// Busiest first.
    pub queues: Vec<QueueStatus>,
    pub classes: Vec<ClassStatus>,
    pub policies: Vec<Binding>,
}

pub(super) struct History {
    pub shares: Vec<Share>,
    /// The oldest, without their payloads.
    pub parked: Vec<Task>,
}

#[derive(Default)]
pub(super) struct Surveys {
    counts: Cached<Counts>,
    history: Cached<History>,
}

impl Surveys {
    pub async fn counts(&self, engine: &Engine) -> Result<Arc<Counts>> {
        let count = async {
            let at = engine.now().await?;
            let mut queues = engine.queues().await?;
            queues.sort_by_key(|q| {
                Reverse(q.ready + q.delayed + q.running + q.retry_wait + q.parked)
            });
            let classes = engine.status(None, CLASSES).await?;
            Ok(Counts {
                at,
                queues,
                classes,
                policies: engine.policies().await?,
            })
        };
        self.counts.get_or(count).await
    }

    pub async fn history(&self, engine: &Engine) -> Result<Arc<History>> {
        let read = async {
            let mut tx = engine.store().begin_unpinned().await?;
            let shares = tx.shares(CHARTED_QUEUES, CHARTED_KEYS).await?;
            tx.commit().await?;
            let oldest = Selection::all()
                .state(TaskState::Parked)
                .limit(PARKED_TASKS);
            let mut parked = engine.tasks(&oldest).await?;
            parked
                .iter_mut()
                .for_each(|task| task.payload = Payload::default());
            Ok(History { shares, parked })
        };
        self.history.get_or(read).await
    }
}

/// A value and when it goes stale. One caller renews it while the others wait.
struct Cached<T>(Mutex<Option<(Arc<T>, Instant)>>);

impl<T> Cached<T> {
    async fn get_or(&self, renew: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let mut kept = self.0.lock().await;
        let started = Instant::now();
        if let Some((value, stale_at)) = &*kept
            && started < *stale_at
        {
            return Ok(value.clone());
        }
        let value = Arc::new(renew.await?);
        let rest = (started.elapsed().saturating_sub(CHEAP) * REST_FACTOR).min(LONGEST_REST);
        *kept = Some((value.clone(), Instant::now() + rest));
        Ok(value)
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_slow_answer_is_shared_and_a_failure_is_not() {
        let cached = Cached::default();
        assert!(
            cached
                .get_or(async { Err(crate::Error::NotFound(1)) })
                .await
                .is_err()
        );
        let slowly = |value| async move {
            tokio::time::sleep(Duration::from_millis(200)).await;
            Ok(value)
        };
        let (first, second) =
            tokio::join!(biased; cached.get_or(slowly(1)), cached.get_or(slowly(2)));
        assert_eq!((*first.unwrap(), *second.unwrap()), (1, 1));
    }
}
