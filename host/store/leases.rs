//! Grants, extends and remembers leases.

use std::time::Duration;

use sqlx::Row;
use uuid::Uuid;

use super::rows::{self, column, live_columns, shared_columns};
use super::{Result, Tx};
use crate::model::duration::interval;
use crate::model::{Lease, Task};

// The conditions are checked again under the lock, and against the time now, not the claim's start.
// `width_bucket` finds an id's place in the sorted list: cheaper than a join or `gen_random_uuid`.
const LEASE: &str = concat!(
    "UPDATE turnwise.tasks
     SET state = 'leased', execution_id = ($3::uuid[])[width_bucket(id, $1::bigint[])],
         attempts = attempts + 1, outcome = NULL,
         started_at = turnwise.now(), lease_expires_at = turnwise.now() + $2, lease_length = $2
     WHERE ctid = ANY (ARRAY(
         SELECT ctid FROM turnwise.tasks
         WHERE id = ANY ($1) AND state::text = 'ready' AND (deadline IS NULL OR deadline > turnwise.now())
         FOR UPDATE SKIP LOCKED
     ))
     RETURNING ", shared_columns!(), ", lease_expires_at, NULL::timestamptz, reason"
);

// Without a length, a heartbeat grants as long as the claim did.
const EXTEND: &str = concat!(
    "UPDATE turnwise.tasks SET lease_expires_at = turnwise.now() + coalesce($3, lease_length)
     WHERE id = ANY ($1) AND state::text = 'leased'
       AND (id, execution_id) IN (SELECT * FROM unnest($1, $2::uuid[])) IS TRUE
     RETURNING ",
    live_columns!()
);

// A task that someone holds locked keeps its lease unextended: the scan cannot take it back either.
const RENEW: &str = "
    WITH renewed AS (
        UPDATE turnwise.tasks SET lease_expires_at = turnwise.now() + lease_length
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM turnwise.tasks
            WHERE id = ANY ($1) AND state::text = 'leased'
              AND (id, execution_id) IN (SELECT * FROM unnest($1, $2::uuid[])) IS TRUE
            FOR UPDATE SKIP LOCKED
        ))
    )
    SELECT id, execution_id FROM turnwise.tasks WHERE id = ANY ($1) AND state::text = 'leased'";

const RECALL: &str = concat!(
    "SELECT ", live_columns!(), "
     FROM (SELECT task_ids, execution_ids FROM turnwise.claim_requests WHERE queue = $1 AND request_id = $2) AS r
     CROSS JOIN unnest(r.task_ids, r.execution_ids) WITH ORDINALITY AS lease (task, execution, place)
     CROSS JOIN LATERAL (
         SELECT * FROM turnwise.tasks WHERE id = task AND execution_id = execution AND state::text = 'leased' OFFSET 0
     ) AS t
     ORDER BY place"
);

const REMEMBER: &str = "
    INSERT INTO turnwise.claim_requests VALUES ($1, $2, turnwise.now(), $3, $4)
    ON CONFLICT (queue, request_id) DO UPDATE SET claimed_at = excluded.claimed_at, task_ids = $3, execution_ids = $4";

const EXPIRED: &str =
    "SELECT id FROM turnwise.tasks WHERE state = 'leased' AND lease_expires_at <= turnwise.now()";

impl Tx<'_> {
    /// Leases those of `ids` that are ready and that nobody holds locked, in no particular order.
    pub async fn lease(&mut self, ids: &[i64], length: Duration) -> Result<Vec<Task>> {
        let mut sorted = ids.to_vec();
        sorted.sort_unstable();
        let executions = column(ids, |_| Uuid::new_v4());
        let query = self.query(LEASE).bind(sorted).bind(interval(length));
        self.all(query.bind(executions), rows::task).await
    }

    /// Extends those of `leases` that are still held.
    pub async fn extend(
        &mut self,
        leases: &[Lease],
        length: Option<Duration>,
    ) -> Result<Vec<Task>> {
        let query = self
            .query(EXTEND)
            .bind(column(leases, |lease| lease.id))
            .bind(column(leases, |lease| lease.execution_id));
        self.all(query.bind(length.map(interval)), rows::task).await
    }

    /// Like [`extend`](Self::extend), but waits for no lock. Returns those tasks' live leases.
    pub async fn renew(&mut self, leases: &[Lease]) -> Result<Vec<Lease>> {
        let query = self
            .query(RENEW)
            .bind(column(leases, |lease| lease.id))
            .bind(column(leases, |lease| lease.execution_id));
        self.all(query, |row| {
            Ok(Lease::new(row.try_get(0)?, row.try_get(1)?))
        })
        .await
    }

    /// The leases of an earlier claim with this request id that are still held.
    pub async fn recall(&mut self, queue: &str, request_id: &str) -> Result<Vec<Task>> {
        self.all(self.query(RECALL).bind(queue).bind(request_id), rows::task)
            .await
    }

    pub async fn remember(&mut self, queue: &str, request_id: &str, tasks: &[Task]) -> Result<()> {
        let query = self.query(REMEMBER).bind(queue).bind(request_id);
        self.run(
            query
                .bind(column(tasks, |task| task.id))
                .bind(column(tasks, |task| task.execution_id)),
        )
        .await
        .map(drop)
    }

    /// Every lease that has run out. There are never more than the workers could hold.
    pub async fn expired_leases(&mut self) -> Result<Vec<i64>> {
        self.all(self.query(EXPIRED), |row| row.try_get(0)).await
    }
}
