//! Waiting retries, and the rotation in which the scan visits them.

use sqlx::Row;

use super::rows::{column, count};
use super::{Result, Tx};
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

// `least` ignores a null, so `least(retry_at, expires_at) <= now` means due or expired.
// Visited rows get a quarter of a full pass, or a steady flow of new retries would starve them.
// Each stamp is later than all before it, so the rotation turns even while the clock stands still.
const SELECT_AND_STAMP: &str = "
    WITH unvisited AS (
        SELECT task_id FROM turnwise.retries
        WHERE retry_checked_at IS NULL AND least(retry_at, expires_at) <= turnwise.now()
        ORDER BY least(retry_at, expires_at), task_id LIMIT $1
    ), visited AS (
        SELECT task_id FROM turnwise.retries
        WHERE retry_checked_at IS NOT NULL AND least(retry_at, expires_at) <= turnwise.now()
        ORDER BY retry_checked_at, least(retry_at, expires_at), task_id
        LIMIT greatest($1 / 4, $1 - (SELECT count(*) FROM unvisited))
    ), selected AS (
        SELECT ARRAY((SELECT * FROM unvisited LIMIT $1 - (SELECT count(*) FROM visited)) UNION ALL SELECT * FROM visited) AS ids
    ), stamped AS (
        UPDATE turnwise.retries
        SET retry_checked_at = greatest(
            turnwise.now(),
            (SELECT max(retry_checked_at) FROM turnwise.retries WHERE retry_checked_at IS NOT NULL) + interval '1 microsecond'
        )
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM turnwise.retries WHERE task_id = ANY ((SELECT ids FROM selected)::bigint[]) FOR UPDATE SKIP LOCKED
        ))
    )
    SELECT ids, (SELECT count(*) FROM unvisited) FROM selected";

const READ: &str = "
    SELECT task_id, queue, failed_at, cause, error_kind, retry_after_ms, retry_at, expires_at, policy_digest, revision
    FROM turnwise.retries WHERE task_id = ANY ($1)";

const SAVE: &str = "
    INSERT INTO turnwise.retries
        (task_id, queue, failed_at, cause, error_kind, retry_after_ms, retry_at, expires_at, policy_digest, revision)
    SELECT * FROM unnest($1::bigint[], $2::text[], $3::timestamptz[], $4::text[], $5::text[], $6::bigint[],
                         $7::timestamptz[], $8::timestamptz[], $9::text[], $10::bigint[])
    ON CONFLICT (task_id) DO UPDATE
    SET retry_at = excluded.retry_at, expires_at = excluded.expires_at, retry_checked_at = NULL,
        policy_digest = excluded.policy_digest, revision = excluded.revision";

// Steps from queue to queue in the index, so the cost does not follow the number of retries.
const OLDEST_VERDICTS: &str = "
    WITH RECURSIVE oldest AS (
        (SELECT queue, revision FROM turnwise.retries WHERE revision IS NOT NULL ORDER BY queue, revision LIMIT 1)
        UNION ALL
        SELECT next.* FROM oldest CROSS JOIN LATERAL (
            SELECT queue, revision FROM turnwise.retries
            WHERE revision IS NOT NULL AND queue > oldest.queue ORDER BY queue, revision LIMIT 1
        ) AS next
    )
    SELECT * FROM oldest";

const CALL_BACK: &str = "
    UPDATE turnwise.retries SET revision = NULL, expires_at = least(expires_at, turnwise.now())
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.retries WHERE queue = $1 AND revision < $2 ORDER BY revision LIMIT $3 FOR UPDATE SKIP LOCKED
    ))";

impl Tx<'_> {
    /// Stamps up to `limit` due or expired retries. Also tells whether more unvisited ones may wait.
    pub async fn select_and_stamp(&mut self, limit: u32) -> Result<(Vec<i64>, bool)> {
        let row = self
            .one(self.query(SELECT_AND_STAMP).bind(i64::from(limit)))
            .await?;
        Ok((
            row.try_get(0)?,
            count(&row, 1)? > u64::from(limit - limit / 4),
        ))
    }

    /// The next time at which one of the queue's retries becomes due or expires.
    pub async fn next_retry(&mut self, queue: &str) -> Result<Option<Timestamp>> {
        let query = self.query(
            "SELECT min(least(retry_at, expires_at)) FROM turnwise.retries
             WHERE queue = $1 AND least(retry_at, expires_at) > turnwise.now()",
        );
        self.one(query.bind(queue)).await?.try_get(0)
    }

    /// The retries of tasks that this transaction holds locked.
    pub async fn retries(&mut self, ids: &[i64]) -> Result<Vec<Retry>> {
        self.all(self.query(READ).bind(ids), |row| {
            Ok(Retry {
                task_id: row.try_get(0)?,
                queue: row.try_get(1)?,
                failed_at: row.try_get(2)?,
                cause: row.try_get(3)?,
                error_kind: row.try_get(4)?,
                retry_after_ms: row.try_get(5)?,
                retry_at: row.try_get(6)?,
                expires_at: row.try_get(7)?,
                policy_digest: row.try_get(8)?,
                revision: row.try_get(9)?,
            })
        })
        .await
    }

    pub(super) async fn save_retries(&mut self, retries: &[Retry]) -> Result<()> {
        let query = self
            .query(SAVE)
            .bind(column(retries, |retry| retry.task_id))
            .bind(column(retries, |retry| retry.queue.as_str()))
            .bind(column(retries, |retry| retry.failed_at))
            .bind(column(retries, |retry| retry.cause.as_str()))
            .bind(column(retries, |retry| retry.error_kind.as_str()))
            .bind(column(retries, |retry| retry.retry_after_ms))
            .bind(column(retries, |retry| retry.retry_at))
            .bind(column(retries, |retry| retry.expires_at))
            .bind(column(retries, |retry| retry.policy_digest.as_str()))
            .bind(column(retries, |retry| retry.revision));
        self.run(query).await.map(drop)
    }

    /// For each queue with waiting retries, the oldest binding that one of them was decided under.
    pub async fn oldest_verdicts(&mut self) -> Result<Vec<(String, i64)>> {
        self.all(self.query(OLDEST_VERDICTS), |row| {
            Ok((row.try_get(0)?, row.try_get(1)?))
        })
        .await
    }

    /// Brings up to `limit` retries that were decided before `revision` to the scan's attention.
    pub async fn call_back(&mut self, queue: &str, revision: i64, limit: u32) -> Result<u64> {
        self.run(
            self.query(CALL_BACK)
                .bind(queue)
                .bind(revision)
                .bind(i64::from(limit)),
        )
        .await
    }
}
