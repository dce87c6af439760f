//! The event log.

use sqlx::Row;

use super::rows::named;
use super::{Lock, Result, Store, Tx};
use crate::model::{Event, EventKind};

const PUBLISH: &str = "
    WITH committed AS (
        DELETE FROM turnwise.unpublished_events
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM turnwise.unpublished_events ORDER BY id LIMIT $1))
        RETURNING *
    )
    INSERT INTO turnwise.events (at, task_id, execution_id, kind, queue, reason)
    SELECT at, task_id, execution_id, kind, queue, reason FROM committed ORDER BY id";

const READ: &str = "
    SELECT cursor, kind, task_id, execution_id, queue, reason, at FROM turnwise.events
    WHERE cursor > $1 ORDER BY cursor LIMIT $2";

impl Store {
    /// Gives cursors to up to `limit` committed events, and says to how many. The lock is held
    /// until the commit, so a lower cursor never becomes visible after a higher one.
    pub async fn publish_events(&self, limit: u32) -> Result<u64> {
        let mut tx = self.begin_holding(&[Lock::Publishing]).await?;
        let published = tx.run(tx.query(PUBLISH).bind(i64::from(limit))).await?;
        tx.commit().await?;
        Ok(published)
    }
}

impl Tx<'_> {
    pub async fn events(&mut self, after: i64, limit: u32) -> Result<Vec<Event>> {
        self.all(self.query(READ).bind(after).bind(i64::from(limit)), |row| {
            Ok(Event {
                cursor: row.try_get(0)?,
                kind: named(row, 1)?,
                task_id: row.try_get(2)?,
                execution_id: row.try_get(3)?,
                queue: row.try_get(4)?,
                reason: row.try_get(5)?,
                at: row.try_get(6)?,
            })
        })
        .await
    }

    pub async fn log_policy_event(
        &mut self,
        kind: EventKind,
        queue: Option<&str>,
        reason: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO turnwise.unpublished_events (at, kind, queue, reason) VALUES (turnwise.now(), $1, $2, $3)";
        self.run(self.query(sql).bind(kind.as_str()).bind(queue).bind(reason))
            .await
            .map(drop)
    }
}
