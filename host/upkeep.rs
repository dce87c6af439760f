//! Keeps the bookkeeping bounded under every policy, whether or not anyone claims.

use std::time::Duration;

use crate::Result;
use crate::claim::review::review_settings;
use crate::deploy::Deployment;
use crate::store::{Store, Tx};

/// Rows per statement, so that no transaction runs long.
const BATCH: u32 = 10_000;

/// Classes per hold of a queue's lock, which claims may be waiting for.
const CLASSES: u32 = 500;

/// Queues tidied in one step.
const QUEUES: usize = 20;

/// How often each queue's classes are walked.
const WALK_EVERY: Duration = Duration::from_secs(60);

/// A class without tasks keeps its debt and its run time for this long.
pub(crate) const IDLE_CLASS: Duration = Duration::from_hours(1);

/// How far one round has come. It purges once, and then tidies each queue that needs it.
#[derive(Default)]
pub(crate) struct Round {
    untidy: Vec<String>,
    /// Whether another round at once would find more to remove.
    behind: bool,
}

/// Does a bounded part of `round`, or begins the next. Returns whether to call again at once.
pub(crate) async fn step(
    store: &Store,
    deployment: &Deployment,
    round: &mut Round,
) -> Result<bool> {
    if round.untidy.is_empty() {
        let mut tx = store.begin().await?;
        let settings = deployment.current_settings(&mut tx).await?;
        round.untidy = tx.untidy_queues(WALK_EVERY).await?;
        let finished = tx.purge_finished(settings.retention, BATCH).await?;
        let unique_keys = tx.purge_unique_keys(BATCH).await?;
        tx.commit().await?;

        let published = store.publish_events(BATCH).await?;
        let shared = store.purge_shared(settings.event_retention, BATCH).await?;
        round.behind = finished.max(unique_keys).max(published).max(shared) >= BATCH.into();
    }
    for _ in 0..QUEUES {
        // Taken off first, so that a queue whose lock is stuck holds up no other.
        let Some(queue) = round.untidy.pop() else {
            break;
        };
        round.behind |= tidy(store, &queue).await?;
    }
    Ok(round.behind || !round.untidy.is_empty())
}

pub(crate) async fn has_untidy_queues(tx: &mut Tx<'_>) -> Result<bool> {
    Ok(!tx.untidy_queues(WALK_EVERY).await?.is_empty())
}

/// Folds a page of what is pending on one queue, and walks a page of its classes if that is due.
/// Returns whether the next page should not wait.
pub(crate) async fn tidy(store: &Store, queue: &str) -> Result<bool> {
    let mut tx = store.begin_tidying(queue).await?;
    let tidied = tx
        .tidy_queue(queue, WALK_EVERY, IDLE_CLASS, CLASSES)
        .await?;
    if tidied.walked {
        // Otherwise the log of key changes could never be purged past a queue that nobody claims from.
        review_settings(&mut tx, queue).await?;
    }
    tx.commit().await?;
    if tidied.walked && store.recount_running(queue).await? > 0 {
        tracing::warn!(
            queue,
            "mended the count of running tasks; were leased tasks changed by hand?"
        );
        let mut tx = store.begin_tidying(queue).await?;
        tx.recount_types(queue).await?;
        tx.commit().await?;
    }
    Ok(tidied.more)
}
