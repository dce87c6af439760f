//! The event log.

use sqlx::Row;

use super::rows::variant;
use super::{Lock, Result, Store, Tx, sql};
use crate::model::{Event, EventKind};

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
    pub async fn events(&mut self, after: i64, limit: u32) -> Result<Vec<Event>> {
        let query = sql!("events/list")
            .bind("after", after)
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

    /// The highest cursor that was ever given; 0 before the first.
    pub async fn last_cursor(&mut self) -> Result<i64> {
        let row = self.one(sql!("events/last_cursor")).await?;
        row.try_get("cursor")
    }

    pub async fn log_policy_event(
        &mut self,
        kind: EventKind,
        queue: Option<&str>,
        reason: &str,
    ) -> Result<()> {
        let query = sql!("events/insert")
            .bind("kind", kind.as_str())
            .bind("queue", queue)
            .bind("reason", reason);
        self.run(query).await.map(drop)
    }
}
