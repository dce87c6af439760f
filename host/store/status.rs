//! Counts for operators. They are exact, so their cost follows the number of live tasks.

use sqlx::Row;

use super::rows::count;
use super::{Result, Tx};
use crate::model::{ClassStatus, QueueStatus, TaskRecord};

const QUEUES: &str = "
    SELECT queue, paused.queue IS NOT NULL, coalesce(ready, 0), coalesce(delayed, 0), coalesce(running, 0),
           coalesce(retry_wait, 0), coalesce(parked, 0), date_part('epoch', turnwise.now() - oldest)
    FROM (
        SELECT queue,
               count(*) FILTER (WHERE state = 'ready' AND available_at <= turnwise.now()) AS ready,
               count(*) FILTER (WHERE state = 'ready' AND available_at > turnwise.now()) AS delayed,
               count(*) FILTER (WHERE state = 'leased') AS running,
               count(*) FILTER (WHERE state = 'retry_wait') AS retry_wait,
               count(*) FILTER (WHERE state = 'parked') AS parked,
               min(available_at) FILTER (WHERE state = 'ready' AND available_at <= turnwise.now()) AS oldest
        FROM turnwise.tasks GROUP BY queue
    ) AS live
    FULL JOIN turnwise.paused_queues AS paused USING (queue)
    ORDER BY queue";

const CLASSES: &str = "
    SELECT queue, priority, class_key, sum(ready)::bigint AS ready, sum(running)::bigint AS running,
           sum(running + ended)::bigint AS dispatched, date_part('epoch', turnwise.now() - min(oldest))
    FROM (
        SELECT queue, priority, class_key, count(*) AS ready, 0 AS running, 0 AS ended, min(available_at) AS oldest
        FROM turnwise.tasks WHERE state = 'ready' AND available_at <= turnwise.now() GROUP BY 1, 2, 3
        UNION ALL
        SELECT queue, priority, class_key, 0, 1, 0, NULL FROM turnwise.tasks WHERE state = 'leased'
        UNION ALL
        SELECT queue, priority, class_key, 0, 0, executions, NULL FROM turnwise.reports
        WHERE at > turnwise.now() - interval '5 minutes'
        UNION ALL
        SELECT queue, priority, class_key, 0, 0, executions, NULL FROM turnwise.activity
        WHERE minute > turnwise.now() - interval '5 minutes'
    ) AS counted
    WHERE $1::text IS NULL OR queue = $1
    GROUP BY queue, priority, class_key
    ORDER BY sum(ready + running) DESC, dispatched DESC, queue, priority, class_key
    LIMIT $2";

const RECORDS: &str = "
    SELECT id, type, priority, fairness_key, fairness_weight,
           CASE WHEN attempts > 1 THEN enqueued_at ELSE greatest(available_at, enqueued_at) END,
           deadline, started_at, finished_at, attempts - 1
    FROM turnwise.finished WHERE state = 'done' AND queue = $1 AND id > $2 ORDER BY id LIMIT $3";

impl Tx<'_> {
    pub async fn queue_statuses(&mut self) -> Result<Vec<QueueStatus>> {
        self.all(self.query(QUEUES), |row| {
            Ok(QueueStatus {
                queue: row.try_get(0)?,
                paused: row.try_get(1)?,
                ready: count(row, 2)?,
                delayed: count(row, 3)?,
                running: count(row, 4)?,
                retry_wait: count(row, 5)?,
                parked: count(row, 6)?,
                oldest_wait_s: row.try_get(7)?,
            })
        })
        .await
    }

    pub async fn class_statuses(
        &mut self,
        queue: Option<&str>,
        limit: u32,
    ) -> Result<Vec<ClassStatus>> {
        self.all(
            self.query(CLASSES).bind(queue).bind(i64::from(limit)),
            |row| {
                Ok(ClassStatus {
                    queue: row.try_get(0)?,
                    priority: row.try_get::<i16, _>(1)? as u8,
                    fairness_key: row.try_get(2)?,
                    ready: count(row, 3)?,
                    running: count(row, 4)?,
                    dispatched: count(row, 5)?,
                    oldest_wait_s: row.try_get(6)?,
                })
            },
        )
        .await
    }

    pub async fn task_records(
        &mut self,
        queue: &str,
        after: i64,
        limit: u32,
    ) -> Result<Vec<TaskRecord>> {
        self.all(
            self.query(RECORDS)
                .bind(queue)
                .bind(after)
                .bind(i64::from(limit)),
            |row| {
                Ok(TaskRecord {
                    id: row.try_get(0)?,
                    task_type: row.try_get(1)?,
                    priority: row.try_get::<i16, _>(2)? as u8,
                    fairness_key: row.try_get(3)?,
                    fairness_weight: row.try_get::<i16, _>(4)? as u16,
                    arrived_at: row.try_get(5)?,
                    deadline: row.try_get(6)?,
                    started_at: row.try_get(7)?,
                    finished_at: row.try_get(8)?,
                    failures: row.try_get::<i32, _>(9)? as u32,
                })
            },
        )
        .await
    }
}
