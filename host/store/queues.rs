//! A queue's lock, and the upkeep of its bookkeeping.

use std::time::Duration;

use sqlx::Row;

use super::dispatch::microseconds;
use super::rows::column;
use super::script::{Inline, inline_sql};
use super::transaction::Inner;
use super::{Lock, Result, Store, Tx, sql};
use crate::model::duration::interval;

/// As in `tidy_queue.sql`.
pub(crate) struct Tidied {
    pub more: bool,
    pub walked: bool,
}

impl Store {
    /// Like [`begin`](Self::begin), holding the queue's lock. Its commit does not wait for the disk:
    /// bookkeeping that a crash undoes is simply done again.
    pub async fn begin_tidying(&self, queue: &str) -> Result<Tx<'static>> {
        let mut script = self.script();
        script.begin();
        script.command("SET LOCAL synchronous_commit = off");
        script.push(self.lock_queue(queue))?;
        let (connection, _) = script.start().await?;
        Ok(Tx {
            store: self.clone(),
            inner: Inner::Own(connection),
        })
    }

    pub(super) fn lock_queue(&self, queue: &str) -> Inline {
        inline_sql!("queues/lock")
            .bind("key", Lock::Queue(queue).key(self.schema()))
            .bind("patience_us", microseconds(self.0.stall_timeout))
    }

    /// Those of the queues that have gained tasks since they had these counts of arrivals.
    pub async fn queues_with_arrivals(&self, seen: &[(String, i64)]) -> Result<Vec<String>> {
        let mut script = self.script();
        script.begin();
        let slot = script.push(
            inline_sql!("queues/with_arrivals")
                .bind(
                    "queues",
                    column(seen, |(queue, _)| queue.clone()).as_slice(),
                )
                .bind("arrivals", column(seen, |(_, arrivals)| *arrivals)),
        )?;
        let replies = script.commit_alone().await?;
        replies
            .rows(slot)
            .iter()
            .map(|row| row.try_get("queue"))
            .collect()
    }
}

impl Tx<'_> {
    /// Queues with something to fold, or whose classes were last walked more than `every` ago.
    pub async fn untidy_queues(&mut self, every: Duration) -> Result<Vec<String>> {
        let query = sql!("queues/untidy").bind("every", interval(every));
        self.all(query, |row| row.try_get("queue")).await
    }

    /// Needs the queue's lock.
    pub async fn tidy_queue(
        &mut self,
        queue: &str,
        every: Duration,
        idle: Duration,
        page_size: u32,
    ) -> Result<Tidied> {
        let query = sql!("queues/tidy")
            .bind("queue", queue)
            .bind("every", interval(every))
            .bind("idle", interval(idle))
            .bind("page_size", page_size as i32);
        let row = self.one(query).await?;
        Ok(Tidied {
            more: row.try_get("more")?,
            walked: row.try_get("walked")?,
        })
    }
}
