//! Extends leases, finds those that have run out, and keeps their counts true.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::Row;

use super::backlog::{KeyRow, key};
use super::rows::{column, count, to_json};
use super::{Lock, Query, Result, Store, TaskRow, Tx, sql};
use crate::model::duration::interval;
use crate::model::{Lease, Payload, Task};

impl Tx<'_> {
    /// Extends those of `leases` that are still held, and stores the `progress` of some.
    pub async fn extend(
        &mut self,
        leases: &[Lease],
        length: Option<Duration>,
        progress: &[(Lease, Payload)],
    ) -> Result<Vec<Task>> {
        let query = bind_leases(sql!("leases/extend"), leases).bind("length", length.map(interval));
        self.all(bind_progress(query, progress)?, TaskRow::read_task)
            .await
    }

    /// Like [`extend`](Self::extend), but waits for no lock. Returns those tasks' live leases.
    pub async fn renew(
        &mut self,
        leases: &[Lease],
        progress: &[(Lease, Payload)],
    ) -> Result<Vec<Lease>> {
        let query = bind_progress(bind_leases(sql!("leases/renew"), leases), progress)?;
        self.all(query, |row| {
            Ok(Lease::new(row.try_get("id")?, row.try_get("execution_id")?))
        })
        .await
    }

    /// Looks at `limit` due checks, and returns the tasks whose leases have run out. While more checks
    /// may be due, it also returns the `through` with which to go on.
    pub async fn check_leases(
        &mut self,
        through: Option<i64>,
        limit: u32,
    ) -> Result<(Vec<i64>, Option<i64>)> {
        let query = sql!("leases/check")
            .bind("through", through)
            .bind("limit", i64::from(limit));
        let row = self.one(query).await?;
        Ok((row.try_get("expired")?, row.try_get("through")?))
    }

    /// Frees the slots of cancelled tasks: those of `heard`, whose workers now know, and of up to
    /// `expired` whose leases have run out. Returns how many.
    pub async fn free_cancelled(&mut self, heard: &[Lease], expired: u32) -> Result<u64> {
        let query =
            bind_leases(sql!("leases/free_cancelled"), heard).bind("expired", i64::from(expired));
        count(&self.one(query).await?, "freed")
    }

    /// Every key that has used something of a cap or a rate, as of the last fold.
    pub async fn usage(&mut self, queue: &str) -> Result<Vec<KeyRow>> {
        self.all(sql!("leases/usage").bind("queue", queue), key)
            .await
    }
}

impl Store {
    /// Mends the queue's counts of running tasks, and returns how many were wrong.
    pub async fn recount_running(&self, queue: &str) -> Result<u64> {
        // Two hosts at once would both report the same difference.
        let mut tx = self.begin_holding(&[Lock::Counting(queue)]).await?;
        let wrong = tx.run(sql!("leases/recount").bind("queue", queue)).await?;
        tx.commit().await?;
        Ok(wrong)
    }
}

fn bind_progress(query: Query, progress: &[(Lease, Payload)]) -> Result<Query> {
    let progress = progress.iter().map(|(lease, json)| (*lease, json));
    Ok(query.bind("progress", by_execution(progress)?))
}

/// A JSON object with the text of each execution's first value under its id; none if there are no
/// values. They go as strings, since jsonb would rewrite their numbers and escapes.
pub(super) fn by_execution<'a>(
    values: impl Iterator<Item = (Lease, &'a Payload)>,
) -> Result<Option<String>> {
    let mut texts = HashMap::new();
    for (lease, value) in values {
        texts.entry(lease.execution_id).or_insert(value.as_json());
    }
    (!texts.is_empty()).then(|| to_json(&texts)).transpose()
}

pub(super) fn bind_leases(query: Query, leases: &[Lease]) -> Query {
    query
        .bind("ids", column(leases, |lease| lease.id))
        .bind("execution_ids", column(leases, |lease| lease.execution_id))
}
