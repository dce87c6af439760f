//! The event log.

use sqlx::Row;

use super::rows::{column, variant};
use super::{Lock, Result, Store, Tx, sql};
use crate::model::text::shorten;
use crate::model::{Event, EventFilter, EventKind, Role};

/// A change may quote a schedule's whole task.
const LONGEST_REASON: usize = 1000;

/// Where the log ends. Both are 0 before the first event.
pub(crate) struct LogEnd {
    /// The highest cursor that was ever given.
    pub given: i64,
    /// No event will appear at or below this cursor.
    pub visible: i64,
}

impl Store {
    /// Gives cursors to up to `limit` committed events, and says to how many. The lock is held
    /// until the commit, so a lower cursor never becomes visible after a higher one.
    pub async fn publish_events(&self, limit: u32) -> Result<u64> {
        let mut tx = self.begin_holding(&[Lock::Publishing]).await?;
        let query = sql!("events/publish").bind("limit", i64::from(limit));
        let published = tx.run(query).await?;
        tx.commit().await?;
        Ok(published)
    }
}

impl Tx<'_> {
    /// The first `limit` matches whose cursors are strictly between `above` and `below`.
    pub async fn events(
        &mut self,
        filter: &EventFilter,
        (above, below): (i64, i64),
        limit: u32,
    ) -> Result<Vec<Event>> {
        let query = sql!("events/list")
            .bind("above", above)
            .bind("below", below)
            .bind("kind", filter.kind.map(EventKind::as_str))
            .bind("queue", &filter.queue)
            .bind("task_id", filter.task_id)
            .bind("role", filter.role.map(Role::as_str))
            .bind("newest_first", filter.newest_first)
            .bind("limit", i64::from(limit));
        self.all(query, |row| {
            Ok(Event {
                cursor: row.try_get("cursor")?,
                kind: variant(row, "kind")?.unwrap_or(EventKind::Unknown),
                task_id: row.try_get("task_id")?,
                execution_id: row.try_get("execution_id")?,
                queue: row.try_get("queue")?,
                reason: row.try_get("reason")?,
                role: variant(row, "role")?,
                at: row.try_get("at")?,
            })
        })
        .await
    }

    pub async fn log_end(&mut self) -> Result<LogEnd> {
        let row = self.one(sql!("events/last_cursor")).await?;
        Ok(LogEnd {
            given: row.try_get("given")?,
            visible: row.try_get("visible")?,
        })
    }

    /// Writes an event that is about no task.
    pub async fn log_event(
        &mut self,
        kind: EventKind,
        queue: Option<&str>,
        reason: &str,
    ) -> Result<()> {
        self.log_events(kind, &[(queue, reason.into())]).await
    }

    /// Writes an event for each pair of a queue and a reason.
    pub async fn log_events(
        &mut self,
        kind: EventKind,
        events: &[(Option<&str>, String)],
    ) -> Result<()> {
        let reasons = column(events, |(_, reason)| shorten(reason, LONGEST_REASON));
        let query = sql!("events/insert")
            .bind("kind", kind.as_str())
            .bind("queues", column(events, |(queue, _)| *queue))
            .bind("reasons", reasons);
        self.run(query).await.map(drop)
    }
}
