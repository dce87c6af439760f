//! Adds tasks. The work is done by `insert_tasks`, which SQL's own `enqueue` calls too.

use sqlx::{PgConnection, Postgres, Row, Transaction};

use super::rows::column;
use super::{Store, Tx};
use crate::model::duration::interval;
use crate::model::{Invalid, NewTask};
use crate::{Error, Result};

/// One statement's share of a batch, which bounds the memory that Postgres needs for it.
const CHUNK_TASKS: usize = 5000;
const CHUNK_BYTES: usize = 16 << 20;

impl Store {
    /// Enqueues `tasks`, all or none, in the application's transaction or in one of its own.
    pub async fn enqueue(
        &self,
        tasks: &[NewTask],
        outer: Option<&mut Transaction<'_, Postgres>>,
    ) -> Result<Vec<i64>> {
        // A single statement is atomic by itself, which saves two round trips.
        let single = chunk_length(tasks) == tasks.len();
        let mut tx: Tx<'_> = match outer {
            Some(outer) if single => return self.insert(outer, tasks, 0).await,
            None if single && !self.is_pooled() => {
                return self.insert(&mut *self.acquire().await?, tasks, 0).await;
            }
            Some(outer) => self.savepoint(outer).await?,
            None => self.begin_unpinned().await?,
        };
        let mut ids = Vec::with_capacity(tasks.len());
        while ids.len() < tasks.len() {
            let rest = &tasks[ids.len()..];
            ids.extend(
                self.insert(&mut tx.inner, &rest[..chunk_length(rest)], ids.len())
                    .await?,
            );
        }
        tx.commit().await?;
        Ok(ids)
    }

    async fn insert(
        &self,
        connection: &mut PgConnection,
        tasks: &[NewTask],
        offset: usize,
    ) -> Result<Vec<i64>> {
        let row = self
            .query("SELECT ids, orphan FROM turnwise.insert_tasks($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)")
            .bind(column(tasks, |task| task.queue.as_str()))
            .bind(column(tasks, |task| task.task_type.as_str()))
            .bind(column(tasks, |task| task.payload.as_json()))
            .bind(sparse(tasks, |task| task.priority.map(i16::from)))
            .bind(sparse(tasks, |task| task.fairness_key.as_deref()))
            .bind(sparse(tasks, |task| task.fairness_weight.map(|weight| weight as i16)))
            .bind(sparse(tasks, |task| (!task.requires.is_empty()).then(|| task.requires.join(","))))
            .bind(sparse(tasks, |task| task.available_at))
            .bind(sparse(tasks, |task| task.delay.map(interval)))
            .bind(sparse(tasks, |task| task.deadline))
            .bind(sparse(tasks, |task| task.expires_in.map(interval)))
            .bind(sparse(tasks, |task| task.unique_key.as_deref()))
            .bind(sparse(tasks, |task| task.parent))
            .fetch_one(connection)
            .await?;
        let Some(place) = row.try_get::<Option<i32>, _>(1)? else {
            return Ok(row.try_get(0)?);
        };
        let index = place as usize - 1;
        let invalid = Invalid::expected(
            "parent",
            "the id of a task that is still stored",
            tasks[index].parent.unwrap_or_default(),
        );
        Err(Error::InvalidTask {
            index: offset + index,
            invalid,
        })
    }
}

/// A column that is null where no task sets it: `unnest` pads a short array with nulls.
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
        bytes += task.payload.as_json().len();
        room
    };
    tasks.iter().take(CHUNK_TASKS).take_while(fits).count()
}
