//! Grants, extends and remembers leases.

use std::io;
use std::time::Duration;

use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use super::rows::{self, column};
use super::{Address, Query, Result, TaskRow, Tx, sql};
use crate::model::duration::interval;
use crate::model::{Claim, Lease, Task, TaskState};

// The conditions are checked again under the lock, and against the time now, not the claim's start.
// So is the id, since after a vacuum another task may have the address. `width_bucket` finds an
// id's place in the sorted list: cheaper than a join. Each column that is sent costs a hundredth of
// a large claim, so those that the host knows are left out.
const LEASE: &str = "
    UPDATE turnwise.tasks
    SET state = 'leased', execution_id = ($3::uuid[])[width_bucket(id, $1::bigint[])],
        attempts = attempts + 1, outcome = NULL,
        started_at = turnwise.now(), lease_expires_at = turnwise.now() + $4, lease_length = $4
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.tasks
        WHERE ctid = ANY ($2::text[]::tid[]) AND id = ($1)[width_bucket(id, $1)]
          AND state::text = 'ready' AND (deadline IS NULL OR deadline > turnwise.now())
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING id, type, payload, priority, fairness_key, fairness_weight, nullif(requires, '{}'), enqueued_at,
              available_at, deadline, unique_key, parent, attempts, last_error, reason, lease_expires_at";

impl Tx<'_> {
    /// Leases those of `tasks` that are still ready at their addresses and that nobody holds
    /// locked, in no particular order.
    pub async fn lease(
        &mut self,
        claim: &Claim,
        mut tasks: Vec<(i64, Address)>,
    ) -> Result<Vec<Task>> {
        tasks.sort_unstable_by_key(|(id, _)| *id);
        let ids = column(&tasks, |(id, _)| *id);
        let executions = execution_ids(ids.len())?;
        let query = self
            .query(LEASE)
            .bind(&ids)
            .bind(column(&tasks, |(_, address)| address.0.as_str()))
            .bind(&executions)
            .bind(interval(claim.lease));
        self.all(query, |row| {
            let id = row.try_get_unchecked(0)?;
            let execution = executions[ids.partition_point(|other| *other < id)];
            leased(row, &claim.queue, Lease::new(id, execution))
        })
        .await
    }

    /// Extends those of `leases` that are still held.
    pub async fn extend(
        &mut self,
        leases: &[Lease],
        length: Option<Duration>,
    ) -> Result<Vec<Task>> {
        let query = bind_leases(sql!("leases/extend"), leases).bind("length", length.map(interval));
        self.all(query, TaskRow::read_task).await
    }

    /// Like [`extend`](Self::extend), but waits for no lock. Returns those tasks' live leases.
    pub async fn renew(&mut self, leases: &[Lease]) -> Result<Vec<Lease>> {
        self.all(bind_leases(sql!("leases/renew"), leases), |row| {
            Ok(Lease::new(row.try_get("id")?, row.try_get("execution_id")?))
        })
        .await
    }

    /// The leases of an earlier claim with this request id that are still held.
    pub async fn recall(&mut self, queue: &str, request_id: &str) -> Result<Vec<Task>> {
        let query = sql!("leases/recall")
            .bind("queue", queue)
            .bind("request_id", request_id);
        self.all(query, TaskRow::read_task).await
    }

    pub async fn remember(&mut self, queue: &str, request_id: &str, tasks: &[Task]) -> Result<()> {
        let query = bind_leases(sql!("leases/remember"), &column(tasks, Task::lease))
            .bind("queue", queue)
            .bind("request_id", request_id);
        self.run(query).await.map(drop)
    }

    /// Every lease that has run out. There are never more than the workers could hold.
    pub async fn expired_leases(&mut self) -> Result<Vec<i64>> {
        self.all(sql!("leases/expired"), |row| row.try_get("id"))
            .await
    }
}

pub(super) fn bind_leases(query: Query, leases: &[Lease]) -> Query {
    query
        .bind("ids", column(leases, |lease| lease.id))
        .bind("execution_ids", column(leases, |lease| lease.execution_id))
}

/// Random UUIDs, with one system call for all of them.
fn execution_ids(count: usize) -> io::Result<Vec<Uuid>> {
    let mut random = vec![[0; 16]; count];
    getrandom::fill(random.as_flattened_mut()).map_err(io::Error::other)?;
    let version_4 = |bytes| uuid::Builder::from_random_bytes(bytes).into_uuid();
    Ok(random.into_iter().map(version_4).collect())
}

/// A row of [`LEASE`]. The types are not checked for each row, since claims read thousands.
fn leased(row: &PgRow, queue: &str, lease: Lease) -> Result<Task> {
    Ok(Task {
        id: lease.id,
        queue: queue.into(),
        task_type: row.try_get_unchecked(1)?,
        payload: rows::json(row, 2)?,
        priority: row.try_get_unchecked::<i16, _>(3)? as u8,
        fairness_key: row.try_get_unchecked(4)?,
        fairness_weight: row.try_get_unchecked::<i16, _>(5)? as u16,
        requires: row
            .try_get_unchecked::<Option<_>, _>(6)?
            .unwrap_or_default(),
        enqueued_at: row.try_get_unchecked(7)?,
        available_at: row.try_get_unchecked(8)?,
        deadline: row.try_get_unchecked(9)?,
        unique_key: row.try_get_unchecked(10)?,
        parent: row.try_get_unchecked(11)?,
        state: TaskState::Leased,
        attempts: row.try_get_unchecked::<i32, _>(12)? as u32,
        execution_id: Some(lease.execution_id),
        last_error: row.try_get_unchecked(13)?,
        reason: row.try_get_unchecked(14)?,
        lease_expires_at: row.try_get_unchecked(15)?,
        retry_at: None,
    })
}
