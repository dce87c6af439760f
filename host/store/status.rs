//! Counts for operators. They are exact, so their cost follows the number of live tasks.

use sqlx::Row;

use super::rows::count;
use super::{Result, Tx, sql};
use crate::model::{ClassStatus, QueueStatus, TaskRecord};

impl Tx<'_> {
    pub async fn queue_statuses(&mut self) -> Result<Vec<QueueStatus>> {
        self.all(sql!("status/queues"), |row| {
            Ok(QueueStatus {
                queue: row.try_get("queue")?,
                paused: row.try_get("paused")?,
                ready: count(row, "ready")?,
                delayed: count(row, "delayed")?,
                running: count(row, "running")?,
                retry_wait: count(row, "retry_wait")?,
                parked: count(row, "parked")?,
                oldest_wait_s: row.try_get("oldest_wait_s")?,
            })
        })
        .await
    }

    pub async fn class_statuses(
        &mut self,
        queue: Option<&str>,
        limit: u32,
    ) -> Result<Vec<ClassStatus>> {
        let query = sql!("status/classes")
            .bind("queue", queue)
            .bind("limit", i64::from(limit));
        self.all(query, |row| {
            Ok(ClassStatus {
                queue: row.try_get("queue")?,
                priority: row.try_get::<i16, _>("priority")? as u8,
                fairness_key: row.try_get("class_key")?,
                ready: count(row, "ready")?,
                running: count(row, "running")?,
                dispatched: count(row, "dispatched")?,
                governed: row.try_get("governed")?,
                oldest_wait_s: row.try_get("oldest_wait_s")?,
            })
        })
        .await
    }

    pub async fn task_records(
        &mut self,
        queue: &str,
        after: i64,
        limit: u32,
    ) -> Result<Vec<TaskRecord>> {
        let query = sql!("status/task_records")
            .bind("queue", queue)
            .bind("after", after)
            .bind("limit", i64::from(limit));
        self.all(query, |row| {
            Ok(TaskRecord {
                id: row.try_get("id")?,
                task_type: row.try_get("type")?,
                priority: row.try_get::<i16, _>("priority")? as u8,
                fairness_key: row.try_get("fairness_key")?,
                fairness_weight: row.try_get::<i16, _>("fairness_weight")? as u16,
                arrived_at: row.try_get("arrived_at")?,
                deadline: row.try_get("deadline")?,
                started_at: row.try_get("started_at")?,
                finished_at: row.try_get("finished_at")?,
                failures: row.try_get::<i32, _>("failures")? as u32,
                flow: row.try_get("flow")?,
                ordered: row.try_get("ordered")?,
                cost: row
                    .try_get::<Option<i64>, _>("cost")?
                    .map(i64::unsigned_abs),
            })
        })
        .await
    }
}
