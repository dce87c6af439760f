//! Adds tasks, through the stored functions that SQL's own `enqueue` and `enqueue_all` end in too.

use sqlx::{PgConnection, Postgres, Row, Transaction};

use super::rows::{column, or_default};
use super::{Query, Statement, Store, Tx, repeat_after_deadlock, sql};
use crate::model::duration::interval;
use crate::model::{Enqueued, GivenKey, Invalid, NewTask, OnDuplicate, Payload};
use crate::{Error, Result};

/// One statement's share of a batch, which bounds the memory that Postgres needs for it.
const CHUNK_TASKS: usize = 5000;
const CHUNK_BYTES: usize = 16 << 20;

const SERIALIZATION_FAILURE: &str = "40001";

impl Store {
    /// Enqueues `tasks`, all or none, in the application's transaction or in one of its own.
    pub async fn enqueue(
        &self,
        tasks: &[NewTask],
        outer: Option<&mut Transaction<'_, Postgres>>,
    ) -> Result<Vec<Enqueued>> {
        match outer {
            Some(_) => self.try_enqueue(tasks, outer).await,
            None => repeat_after_deadlock(|| self.try_enqueue(tasks, None)).await,
        }
    }

    async fn try_enqueue(
        &self,
        tasks: &[NewTask],
        outer: Option<&mut Transaction<'_, Postgres>>,
    ) -> Result<Vec<Enqueued>> {
        // A single statement is atomic by itself, which saves two round trips.
        let single = chunk_length(tasks) == tasks.len();
        let mut tx: Tx<'_> = match outer {
            Some(outer) if single => return self.add(outer, tasks, 0).await,
            Some(outer) => self.savepoint(outer).await?,
            None if single && !self.is_pooled() => {
                let mut connection = self.acquire().await?;
                let added = self.add(&mut connection, tasks, 0).await;
                match connection.after(added) {
                    // The database's default isolation is stricter than ours, and failed a race.
                    Err(error) if error.has_sqlstate(&[SERIALIZATION_FAILURE]) => {}
                    added => return added,
                }
                self.begin_unpinned().await?
            }
            None => self.begin_unpinned().await?,
        };
        let mut enqueued = Vec::with_capacity(tasks.len());
        while enqueued.len() < tasks.len() {
            let rest = &tasks[enqueued.len()..];
            let chunk = &rest[..chunk_length(rest)];
            enqueued.extend(self.add(&mut tx.inner, chunk, enqueued.len()).await?);
        }
        tx.commit().await?;
        Ok(enqueued)
    }

    /// Adds one chunk, whose first task is at `offset` in its batch.
    async fn add(
        &self,
        connection: &mut PgConnection,
        tasks: &[NewTask],
        offset: usize,
    ) -> Result<Vec<Enqueued>> {
        let query = match tasks {
            [_] => sql!("enqueue/one"),
            _ => sql!("enqueue/many"),
        };
        let query = bind_fields(query, tasks).build(self)?;
        let row = query.fetch_one(connection).await?;

        // Postgres counts places from 1.
        if let Some(place) = row.try_get::<Option<i32>, _>("refused")? {
            let index = place as usize - 1;
            return Err(Error::InvalidTask {
                index: offset + index,
                invalid: refusal(&tasks[index], row.try_get("refused_field")?),
            });
        }
        let ids: Vec<i64> = row.try_get("ids")?;
        let duplicates: Vec<i32> = or_default(&row, "duplicates")?;
        let replaced: Vec<i64> = or_default(&row, "replaced")?;
        let enqueued = (1..).zip(ids).zip(tasks).map(|((place, id), task)| {
            let duplicate = duplicates.binary_search(&place).is_ok();
            let may_replace = duplicate && task.on_duplicate == OnDuplicate::Replace;
            Enqueued {
                id,
                duplicate,
                replaced: may_replace && replaced.binary_search(&id).is_ok(),
            }
        });
        Ok(enqueued.collect())
    }
}

fn bind_fields(query: Query, tasks: &[NewTask]) -> Query {
    let keys = sparse(tasks, |task| {
        task.fairness_key.as_ref().map(GivenKey::as_str)
    });
    let weights = sparse(tasks, |task| {
        task.fairness_weight.map(|weight| weight as i16)
    });
    let requirements = sparse(tasks, |task| {
        (!task.requires.is_empty()).then(|| task.requires.join(","))
    });
    let priorities = sparse(tasks, |task| task.priority.map(i16::from));
    let expiries = sparse(tasks, |task| task.expires_in.map(interval));
    let unique_keys = sparse(tasks, |task| task.unique_key.as_deref());
    let unique_fors = sparse(tasks, |task| task.unique_for.map(interval));
    let ordereds = sparse(tasks, |task| task.ordered.then_some(true));
    let metadatas = sparse(tasks, |task| task.metadata.as_ref().map(Payload::as_json));
    let attempt_limits = sparse(tasks, |task| task.max_attempts.map(|most| most as i32));
    let replaces = sparse(tasks, |task| {
        (task.on_duplicate == OnDuplicate::Replace).then_some(true)
    });
    query
        .bind("queues", column(tasks, |task| task.queue.as_str()))
        .bind("types", column(tasks, |task| task.task_type.as_str()))
        .bind("payloads", column(tasks, |task| task.payload.as_json()))
        .bind("priorities", priorities)
        .bind("keys", keys)
        .bind("weights", weights)
        .bind("requirements", requirements)
        .bind("available_ats", sparse(tasks, |task| task.available_at))
        .bind("delays", sparse(tasks, |task| task.delay.map(interval)))
        .bind("deadlines", sparse(tasks, |task| task.deadline))
        .bind("expiries", expiries)
        .bind("unique_keys", unique_keys)
        .bind("parents", sparse(tasks, |task| task.parent))
        .bind("flows", sparse(tasks, |task| task.flow.as_deref()))
        .bind("ordereds", ordereds)
        .bind("batches", sparse(tasks, |task| task.batch))
        .bind("metadatas", metadatas)
        .bind("attempt_limits", attempt_limits)
        .bind("timeouts", sparse(tasks, |task| task.timeout.map(interval)))
        .bind("replaces", replaces)
        .bind("unique_fors", unique_fors)
}

/// What is wrong with the `field` of `task` that only the database could check.
fn refusal(task: &NewTask, field: &str) -> Invalid {
    let (allowed, id) = match field {
        "parent" => ("the id of a task that is still stored", task.parent),
        "batch" => ("the id of an open batch", task.batch),
        _ => return Invalid::new(field, "was refused by the database"),
    };
    Invalid::expected(field, allowed, id.unwrap_or_default())
}

/// A column, or null in its place if no task sets the field.
fn sparse<'a, T>(
    tasks: &'a [NewTask],
    field: impl Fn(&'a NewTask) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    tasks
        .iter()
        .any(|task| field(task).is_some())
        .then(|| column(tasks, field))
}

fn chunk_length(tasks: &[NewTask]) -> usize {
    let mut bytes = 0;
    let fits = |task: &&NewTask| {
        let room = bytes < CHUNK_BYTES;
        bytes += task.json_bytes();
        room
    };
    tasks.iter().take(CHUNK_TASKS).take_while(fits).count()
}
