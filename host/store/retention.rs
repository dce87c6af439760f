//! Removes what is no longer needed.

use std::time::Duration;

use sqlx::Row;

use super::rows::count;
use super::usage::running;
use super::{Result, Tx};
use crate::model::Timestamp;
use crate::model::backlog::ClassId;
use crate::model::duration::interval;

/// The distinct queues of a table, stepping through its index.
macro_rules! queues_in {
    ($table:literal) => {
        concat!(
            "(WITH RECURSIVE step AS (
                  SELECT min(queue) AS queue FROM ",
            $table,
            "
                  UNION ALL
                  SELECT (SELECT min(queue) FROM ",
            $table,
            " WHERE queue > step.queue) FROM step WHERE queue IS NOT NULL
              ) SELECT queue FROM step WHERE queue IS NOT NULL)"
        )
    };
}

const UNTIDY_QUEUES: &str = concat!(
    queues_in!("turnwise.markers"),
    " UNION ",
    queues_in!("turnwise.reports"),
    " UNION SELECT queue FROM turnwise.queues WHERE tidied_at <= turnwise.now() - $1"
);

// A class with running tasks stays, because their reports are still to come.
const TIDY_PAGE: &str = concat!(
    "WITH place AS (
        SELECT tidied_priority, tidied_class_key FROM turnwise.queues WHERE queue = $1 AND tidied_at <= $2 - $3
    ), page AS (
        SELECT c.* FROM place CROSS JOIN LATERAL (
            SELECT ctid AS address, priority, class_key, idle_since FROM turnwise.classes
            WHERE queue = $1 AND (priority, class_key) > (tidied_priority, tidied_class_key)
            ORDER BY priority, class_key LIMIT $5
        ) AS c
    ), forgotten AS (
        DELETE FROM turnwise.classes WHERE ctid = ANY (ARRAY(
            SELECT address FROM page WHERE idle_since <= $2 - $4 AND NOT EXISTS (
                SELECT FROM ", running!("page.class_key"), " OFFSET 0
            )
        ))
        RETURNING 1
    ), last AS (
        SELECT priority, class_key FROM page ORDER BY priority, class_key OFFSET $5 - 1
    ), advanced AS (
        UPDATE turnwise.queues
        SET tidied_priority = coalesce((SELECT priority FROM last), -1),
            tidied_class_key = coalesce((SELECT class_key FROM last), ''),
            tidied_at = CASE WHEN EXISTS (SELECT FROM last) THEN tidied_at ELSE $2 END
        WHERE queue = $1 AND EXISTS (SELECT FROM place)
    )
    SELECT array_agg(priority), array_agg(class_key), (SELECT count(*) FROM forgotten)
    FROM page WHERE idle_since IS NULL"
);

const TRIM_QUEUE: &str = "
    WITH refilled AS (
        DELETE FROM turnwise.rate_buckets WHERE queue = $1 AND full_at <= $2
    ), aged AS (
        DELETE FROM turnwise.activity WHERE queue = $1 AND minute < $2 - interval '1 hour'
    )
    DELETE FROM turnwise.queues WHERE queue = $1
      AND NOT EXISTS (SELECT FROM turnwise.classes WHERE queue = $1)
      AND NOT EXISTS (SELECT FROM turnwise.rate_buckets WHERE queue = $1)
      AND NOT EXISTS (SELECT FROM turnwise.activity WHERE queue = $1)";

impl Tx<'_> {
    /// Queues with something to fold, or whose classes were last walked more than `every` ago.
    pub async fn untidy_queues(&mut self, every: Duration) -> Result<Vec<String>> {
        self.all(self.query(UNTIDY_QUEUES).bind(interval(every)), |row| {
            row.try_get(0)
        })
        .await
    }

    /// Walks the queue's next `limit` classes, if a walk is due. Removes those that were idle for
    /// `idle`. Returns those that have cursors, and how many it removed. Needs the queue's lock.
    pub async fn tidy_page(
        &mut self,
        queue: &str,
        now: Timestamp,
        every: Duration,
        idle: Duration,
        limit: u32,
    ) -> Result<(Vec<ClassId>, u64)> {
        let query = self
            .query(TIDY_PAGE)
            .bind(queue)
            .bind(now)
            .bind(interval(every))
            .bind(interval(idle))
            .bind(i64::from(limit));
        let row = self.one(query).await?;
        let priorities = row.try_get::<Option<Vec<i16>>, _>(0)?.into_iter().flatten();
        let keys = row
            .try_get::<Option<Vec<String>>, _>(1)?
            .into_iter()
            .flatten();
        let class = |(priority, key)| ClassId {
            priority: priority as u8,
            key,
        };
        Ok((priorities.zip(keys).map(class).collect(), count(&row, 2)?))
    }

    /// Removes full buckets and old activity, and the queue's row once nothing else is left. Needs the queue's lock.
    pub async fn trim_queue(&mut self, queue: &str, now: Timestamp) -> Result<()> {
        self.run(self.query(TRIM_QUEUE).bind(queue).bind(now))
            .await
            .map(drop)
    }
}
