//! For producers: enqueueing.

use std::slice;

use sqlx::{Postgres, Transaction};

use super::Engine;
use crate::model::{Enqueued, NewTask};
use crate::{Error, Result};

impl Engine {
    /// Enqueues one task, and returns its id.
    pub async fn enqueue(&self, task: &NewTask) -> Result<i64> {
        only(self.enqueue_all(slice::from_ref(task)).await)
    }

    /// Enqueues all of `tasks` or none, and returns their ids in order.
    pub async fn enqueue_all(&self, tasks: &[NewTask]) -> Result<Vec<i64>> {
        self.enqueue_all_detailed(tasks).await.map(ids)
    }

    /// Like [`enqueue_all`](Self::enqueue_all), and says which tasks were duplicates.
    pub async fn enqueue_all_detailed(&self, tasks: &[NewTask]) -> Result<Vec<Enqueued>> {
        let enqueued = self.insert(tasks, None).await?;
        self.0.dispatcher.wake_unless_listening(
            tasks
                .chunk_by(|a, b| a.queue == b.queue)
                .map(|run| run[0].queue_name()),
        );
        Ok(enqueued)
    }

    /// Begins a transaction in which to enqueue several batches, all or none. It is READ COMMITTED,
    /// since under a stricter default a race for a unique key would be an error.
    pub async fn begin(&self) -> Result<Transaction<'static, Postgres>> {
        Ok(self.0.store.begin_for_application().await?)
    }

    /// Enqueues one task in the application's transaction: it exists only if that commits.
    pub async fn enqueue_in(
        &self,
        transaction: &mut Transaction<'_, Postgres>,
        task: &NewTask,
    ) -> Result<i64> {
        only(
            self.enqueue_all_in(transaction, slice::from_ref(task))
                .await,
        )
    }

    /// Like [`enqueue_all`](Self::enqueue_all), in the application's transaction. A refused task
    /// leaves the transaction usable.
    pub async fn enqueue_all_in(
        &self,
        transaction: &mut Transaction<'_, Postgres>,
        tasks: &[NewTask],
    ) -> Result<Vec<i64>> {
        self.enqueue_all_detailed_in(transaction, tasks)
            .await
            .map(ids)
    }

    /// Like [`enqueue_all_in`](Self::enqueue_all_in), and says which tasks were duplicates.
    pub async fn enqueue_all_detailed_in(
        &self,
        transaction: &mut Transaction<'_, Postgres>,
        tasks: &[NewTask],
    ) -> Result<Vec<Enqueued>> {
        self.insert(tasks, Some(transaction)).await
    }

    async fn insert(
        &self,
        tasks: &[NewTask],
        transaction: Option<&mut Transaction<'_, Postgres>>,
    ) -> Result<Vec<Enqueued>> {
        for (index, task) in tasks.iter().enumerate() {
            task.validate(self.limits())
                .map_err(|invalid| Error::InvalidTask { index, invalid })?;
        }
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        self.0.store.enqueue(tasks, transaction).await
    }
}

fn ids(enqueued: Vec<Enqueued>) -> Vec<i64> {
    enqueued.into_iter().map(|task| task.id).collect()
}

fn only(ids: Result<Vec<i64>>) -> Result<i64> {
    match ids {
        Ok(ids) => Ok(ids[0]),
        Err(Error::InvalidTask { invalid, .. }) => Err(invalid.into()),
        Err(error) => Err(error),
    }
}
