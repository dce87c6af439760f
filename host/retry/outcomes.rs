//! Records what workers report. Whatever does not present the task's live lease is refused.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::Retries;
use super::hearing::Hearing;
use crate::model::{Failure, Lease, Outcome, Task, TaskState};
use crate::store::{Changes, Ending, TaskRow, Tx};
use crate::{Error, Result};

/// The outcomes whose leases are live, by kind.
#[derive(Default)]
struct Accepted<'a> {
    completed: Vec<Task>,
    released: Vec<TaskRow>,
    failed: Vec<(TaskRow, &'a Failure)>,
    /// Their places in the batch.
    places: HashSet<usize>,
}

impl Retries<'_> {
    /// Records a batch in one transaction, with a result for each.
    pub async fn record(self, outcomes: &[(Lease, Outcome)]) -> Result<Vec<Result<Task>>> {
        // Only a failure needs a policy, and so a current view of the deployment.
        if !outcomes
            .iter()
            .any(|(_, outcome)| matches!(outcome, Outcome::Fail(_)))
        {
            let mut tx = self.store.begin().await?;
            let results = self.record_without_failures(&mut tx, outcomes).await?;
            tx.commit().await?;
            return Ok(results);
        }
        let mut hearing = Hearing::begin(self.deployment, &self.settings.limits).await?;
        let mut accepted = accept(&mut hearing.tx, outcomes).await?;
        let mut tasks = self.write(&mut hearing.tx, &mut accepted).await?;
        tasks.extend(hearing.fail(accepted.failed, Ending::Failed).await?);
        hearing
            .tx
            .write(std::mem::take(&mut hearing.changes))
            .await?;
        let results = answer(&mut hearing.tx, outcomes, &accepted.places, tasks).await?;
        hearing.commit().await?;
        Ok(results)
    }

    pub async fn record_without_failures(
        self,
        tx: &mut Tx<'_>,
        outcomes: &[(Lease, Outcome)],
    ) -> Result<Vec<Result<Task>>> {
        let mut accepted = accept(tx, outcomes).await?;
        let tasks = self.write(tx, &mut accepted).await?;
        answer(tx, outcomes, &accepted.places, tasks).await
    }

    /// Completes a batch without reading the tasks back: one statement when every lease is live.
    pub async fn complete_all(self, leases: &[Lease]) -> Result<Vec<Result<()>>> {
        let mut tx = self.store.begin().await?;
        let completed = tx
            .complete(leases, self.deployment.keeps_finished())
            .await?;
        let results = if completed.len() == leases.len() {
            leases.iter().map(|_| Ok(())).collect()
        } else {
            let completed: HashSet<Lease> = completed.into_iter().collect();
            let refusals = Refusals::read(
                &mut tx,
                leases
                    .iter()
                    .filter(|lease| !completed.contains(lease))
                    .map(|lease| lease.id)
                    .collect(),
            )
            .await?;
            let result = |lease: &Lease| match completed.contains(lease) {
                true => Ok(()),
                false => refusals.judge(*lease, Some(Ending::Completed)).map(drop),
            };
            leases.iter().map(result).collect()
        };
        tx.commit().await?;
        Ok(results)
    }

    pub async fn heartbeat(
        self,
        leases: &[Lease],
        length: Option<Duration>,
    ) -> Result<Vec<Result<Task>>> {
        let mut tx = self.store.begin().await?;
        let extended: HashMap<Lease, Task> = tx
            .extend(leases, length)
            .await?
            .into_iter()
            .map(|task| (task.lease(), task))
            .collect();
        let refusals = Refusals::read(
            &mut tx,
            leases
                .iter()
                .filter(|lease| !extended.contains_key(lease))
                .map(|lease| lease.id)
                .collect(),
        )
        .await?;
        tx.commit().await?;
        Ok(leases
            .iter()
            .map(|lease| {
                extended
                    .get(lease)
                    .cloned()
                    .map_or_else(|| refusals.judge(*lease, None), Ok)
            })
            .collect())
    }

    /// Writes the completions and releases, and returns those tasks as they now stand.
    async fn write(self, tx: &mut Tx<'_>, accepted: &mut Accepted<'_>) -> Result<Vec<Task>> {
        let mut tasks = std::mem::take(&mut accepted.completed);
        if !tasks.is_empty() {
            tx.complete(
                &tasks.iter().map(Task::lease).collect::<Vec<_>>(),
                self.deployment.keeps_finished(),
            )
            .await?;
        }
        let mut changes = Changes::default();
        for mut row in accepted.released.drain(..) {
            row.task.attempts = row.task.attempts.saturating_sub(1);
            row.outcome = Some(Ending::Released.as_str().into());
            let place = row.task.available_at;
            tasks.push(changes.make_ready(row, place, None).clone());
        }
        tx.write(changes).await?;
        Ok(tasks)
    }
}

/// Locks the tasks, and takes the first outcome for each live lease.
async fn accept<'a>(tx: &mut Tx<'_>, outcomes: &'a [(Lease, Outcome)]) -> Result<Accepted<'a>> {
    let ids: Vec<i64> = outcomes.iter().map(|(lease, _)| lease.id).collect();
    let leased = tx
        .lock(&ids)
        .await?
        .into_iter()
        .filter(|row| row.task.state == TaskState::Leased);
    let mut live: HashMap<Lease, TaskRow> = leased.map(|row| (row.task.lease(), row)).collect();
    let mut accepted = Accepted::default();
    for (place, (lease, outcome)) in outcomes.iter().enumerate() {
        let Some(row) = live.remove(lease) else {
            continue;
        };
        accepted.places.insert(place);
        match outcome {
            Outcome::Complete => accepted.completed.push(Task {
                state: TaskState::Done,
                lease_expires_at: None,
                ..row.task
            }),
            Outcome::Release => accepted.released.push(row),
            Outcome::Fail(failure) => accepted.failed.push((row, failure)),
        }
    }
    Ok(accepted)
}

async fn answer(
    tx: &mut Tx<'_>,
    outcomes: &[(Lease, Outcome)],
    accepted: &HashSet<usize>,
    tasks: Vec<Task>,
) -> Result<Vec<Result<Task>>> {
    let others = outcomes
        .iter()
        .enumerate()
        .filter(|(place, _)| !accepted.contains(place));
    let refusals = Refusals::read(tx, others.map(|(_, (lease, _))| lease.id).collect()).await?;
    let mut tasks: HashMap<i64, Task> = tasks.into_iter().map(|task| (task.id, task)).collect();
    let results = outcomes
        .iter()
        .enumerate()
        .map(|(place, (lease, outcome))| {
            let ending = match outcome {
                Outcome::Complete => Ending::Completed,
                Outcome::Fail(_) => Ending::Failed,
                Outcome::Release => Ending::Released,
            };
            let recorded = accepted
                .contains(&place)
                .then(|| tasks.remove(&lease.id))
                .flatten();
            recorded.map_or_else(|| refusals.judge(*lease, Some(ending)), Ok)
        });
    Ok(results.collect())
}

/// What is known of tasks whose leases were not live.
#[derive(Default)]
struct Refusals {
    tasks: HashMap<i64, TaskRow>,
    last_id: i64,
}

impl Refusals {
    async fn read(tx: &mut Tx<'_>, ids: Vec<i64>) -> Result<Self> {
        if ids.is_empty() {
            return Ok(Self::default());
        }
        let tasks = tx
            .find(&ids)
            .await?
            .into_iter()
            .map(|row| (row.task.id, row))
            .collect();
        Ok(Self {
            tasks,
            last_id: tx.last_id().await?,
        })
    }

    /// Repeating the `ending` that this very execution already had succeeds.
    fn judge(&self, lease: Lease, ending: Option<Ending>) -> Result<Task> {
        let id = lease.id;
        match self.tasks.get(&id) {
            Some(TaskRow {
                task,
                outcome: Some(had),
                ..
            }) if task.lease() == lease && ending.is_some_and(|ending| ending.as_str() == had) => {
                Ok(task.clone())
            }
            Some(TaskRow { task, .. }) => Err(Error::LeaseLost {
                id,
                state: Some(task.state),
            }),
            None if (1..=self.last_id).contains(&id) => Err(Error::LeaseLost { id, state: None }),
            None => Err(Error::NotFound(id)),
        }
    }
}
