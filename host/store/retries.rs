//! Waiting retries, and the rotation in which the scan visits them.

use sqlx::Row;

use super::rows::{column, count};
use super::{Result, Tx, sql};
use crate::model::Timestamp;

/// A failure, and the verdict on it.
#[derive(Debug, Clone)]
pub(crate) struct Retry {
    pub task_id: i64,
    pub queue: String,
    pub failed_at: Timestamp,
    pub cause: String,
    pub error_kind: String,
    pub retry_after_ms: Option<i64>,
    pub retry_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub policy_digest: String,
    /// The binding that the verdict was given under; none when it must be decided again.
    pub revision: Option<i64>,
}

impl Tx<'_> {
    /// Stamps up to `limit` due or expired retries. Also tells whether more unvisited ones may wait.
    pub async fn select_and_stamp(&mut self, limit: u32) -> Result<(Vec<i64>, bool)> {
        let row = self
            .one(sql!("retries/select_and_stamp").bind("limit", i64::from(limit)))
            .await?;
        Ok((
            row.try_get("ids")?,
            count(&row, "unvisited")? > u64::from(limit - limit / 4),
        ))
    }

    /// The next time at which one of the queue's retries becomes due or expires.
    pub async fn next_retry(&mut self, queue: &str) -> Result<Option<Timestamp>> {
        let query = sql!("retries/next").bind("queue", queue);
        self.one(query).await?.try_get("at")
    }

    /// The retries of tasks that this transaction holds locked.
    pub async fn retries(&mut self, ids: &[i64]) -> Result<Vec<Retry>> {
        self.all(sql!("retries/find").bind("ids", ids), |row| {
            Ok(Retry {
                task_id: row.try_get("task_id")?,
                queue: row.try_get("queue")?,
                failed_at: row.try_get("failed_at")?,
                cause: row.try_get("cause")?,
                error_kind: row.try_get("error_kind")?,
                retry_after_ms: row.try_get("retry_after_ms")?,
                retry_at: row.try_get("retry_at")?,
                expires_at: row.try_get("expires_at")?,
                policy_digest: row.try_get("policy_digest")?,
                revision: row.try_get("revision")?,
            })
        })
        .await
    }

    pub(super) async fn save_retries(&mut self, retries: &[Retry]) -> Result<()> {
        let query = sql!("retries/save")
            .bind("task_ids", column(retries, |retry| retry.task_id))
            .bind("queues", column(retries, |retry| retry.queue.as_str()))
            .bind("failed_ats", column(retries, |retry| retry.failed_at))
            .bind("causes", column(retries, |retry| retry.cause.as_str()))
            .bind(
                "error_kinds",
                column(retries, |retry| retry.error_kind.as_str()),
            )
            .bind(
                "retry_afters",
                column(retries, |retry| retry.retry_after_ms),
            )
            .bind("retry_ats", column(retries, |retry| retry.retry_at))
            .bind("expires_ats", column(retries, |retry| retry.expires_at))
            .bind(
                "policy_digests",
                column(retries, |retry| retry.policy_digest.as_str()),
            )
            .bind("revisions", column(retries, |retry| retry.revision));
        self.run(query).await.map(drop)
    }

    /// For each queue with waiting retries, the oldest binding that one of them was decided under.
    pub async fn oldest_verdicts(&mut self) -> Result<Vec<(String, i64)>> {
        self.all(sql!("retries/oldest_verdicts"), |row| {
            Ok((row.try_get("queue")?, row.try_get("revision")?))
        })
        .await
    }

    /// Brings up to `limit` retries that were decided before `revision` to the scan's attention.
    pub async fn reopen_verdicts(&mut self, queue: &str, revision: i64, limit: u32) -> Result<u64> {
        let query = sql!("retries/reopen_verdicts")
            .bind("queue", queue)
            .bind("revision", revision)
            .bind("limit", i64::from(limit));
        self.run(query).await
    }
}
