//! Takes tasks out of `tasks` for good.

use sqlx::Row;

use super::rows::{column, count};
use super::{Result, Tx};
use crate::model::Lease;

/// Frees the unique keys of the rows in `freed`.
macro_rules! free_unique_keys {
    () => {
        "DELETE FROM turnwise.unique_keys WHERE ctid = ANY (ARRAY(
             SELECT (SELECT ctid FROM turnwise.unique_keys AS u
                     WHERE u.queue = freed.queue AND u.class_key = freed.class_key
                       AND u.unique_key = freed.unique_key AND u.task_id = freed.id)
             FROM freed WHERE freed.unique_key IS NOT NULL
         ))"
    };
}

/// Whether a cap may hold tasks of `queue` back, so that a freed slot is worth a wake-up.
macro_rules! is_capped {
    () => {
        "EXISTS (SELECT FROM turnwise.key_settings AS s WHERE s.field = 'max_running' AND s.queue IN ('', touched.queue))"
    };
}

/// Keeps the rows in `freed` as finished, with an event each, if `$keep`. It counts them, and
/// lists them only if they are fewer than `$1` named.
macro_rules! archive {
    ($state:literal, $outcome:literal, $keep:literal, $announce:literal) => {
        concat!(
            "unlocked AS (", free_unique_keys!(), "), kept AS (
                 INSERT INTO turnwise.finished
                 SELECT id, turnwise.now(), enqueued_at, available_at, deadline, started_at, parent, execution_id,
                        attempts, priority, fairness_weight, ", $state, ", queue, type, fairness_key, requires,
                        unique_key, ", $outcome, ", last_error, payload
                 FROM freed WHERE ", $keep, "
             ), logged AS (
                 INSERT INTO turnwise.unpublished_events (at, task_id, execution_id, kind, queue)
                 SELECT turnwise.now(), id, execution_id, ", $state, ", queue FROM freed WHERE ", $announce, "
             )
             SELECT array_agg(id), array_agg(execution_id), (SELECT count(*) FROM freed), (
                 SELECT count(turnwise.announce('ready:' || queue))
                 FROM (SELECT DISTINCT queue FROM freed) AS touched WHERE ", is_capped!(), "
             )
             FROM freed WHERE (SELECT count(*) FROM freed) < cardinality($1)"
        )
    };
}

// `IS TRUE` keeps the list of leases a hashed filter; as a join, its plan would rest on statistics.
const COMPLETE: &str = concat!(
    "WITH freed AS (
         DELETE FROM turnwise.tasks
         WHERE id = ANY ($1) AND state::text = 'leased'
           AND (id, execution_id) IN (SELECT * FROM unnest($1, $2::uuid[])) IS TRUE
         RETURNING *
     ), reported AS (
         INSERT INTO turnwise.reports (at, queue, priority, class_key, executions, failures, run_us)
         SELECT turnwise.now(), queue, priority, class_key, count(*), 0,
                greatest(sum(date_part('epoch', turnwise.now() - started_at)), 0) * 1e6
         FROM freed GROUP BY queue, priority, class_key
     ), ",
    archive!("'done'", "'completed'", "$3", "$3")
);

const CANCEL: &str = concat!(
    "WITH freed AS (
         DELETE FROM turnwise.tasks WHERE id = ANY ($1) RETURNING *
     ), dropped AS (
         DELETE FROM turnwise.retries WHERE task_id = ANY ($1)
     ), ",
    archive!("'cancelled'", "outcome", "$2", "true")
);

impl Tx<'_> {
    /// Completes those of `leases` that are still held, and returns those.
    pub async fn complete(&mut self, leases: &[Lease], keep: bool) -> Result<Vec<Lease>> {
        let query = self
            .query(COMPLETE)
            .bind(column(leases, |lease| lease.id))
            .bind(column(leases, |lease| lease.execution_id));
        let row = self.one(query.bind(keep)).await?;
        if count(&row, 2)? == leases.len() as u64 {
            return Ok(leases.to_vec());
        }
        let ids: Option<Vec<i64>> = row.try_get(0)?;
        let executions: Option<Vec<_>> = row.try_get(1)?;
        Ok(ids
            .unwrap_or_default()
            .into_iter()
            .zip(executions.unwrap_or_default())
            .map(|(id, execution)| Lease::new(id, execution))
            .collect())
    }

    /// Cancels tasks that this transaction holds locked.
    pub async fn cancel(&mut self, ids: &[i64], keep: bool) -> Result<()> {
        self.one(self.query(CANCEL).bind(ids).bind(keep))
            .await
            .map(drop)
    }
}
