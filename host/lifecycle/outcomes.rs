//! Complete, fail and release. An outcome that does not present the task's live lease is refused.

use std::collections::{HashMap, HashSet};

use super::Lifecycle;
use super::refusals::Refusals;
use crate::Result;
use crate::model::{Failure, Lease, Outcome, Task, TaskState};
use crate::retry::Decider;
use crate::store::{Changes, Ending, TaskRow, Tx};

/// The outcomes whose leases are live, by kind.
#[derive(Default)]
struct Accepted<'a> {
    completed: Vec<Task>,
    released: Vec<TaskRow>,
    failed: Vec<(TaskRow, &'a Failure)>,
    /// Their places in the batch.
    places: HashSet<usize>,
}

impl Lifecycle<'_> {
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
        let mut decider = Decider::begin(self.deployment, &self.settings.limits).await?;
        let mut accepted = accept(&mut decider.tx, outcomes).await?;
        let mut tasks = self
            .complete_and_release(&mut decider.tx, &mut accepted)
            .await?;
        tasks.extend(decider.fail(accepted.failed, Ending::Failed).await?);
        decider
            .tx
            .write(std::mem::take(&mut decider.changes))
            .await?;
        let results = results_of(&mut decider.tx, outcomes, &accepted.places, tasks).await?;
        decider.commit().await?;
        Ok(results)
    }

    /// Records completions and releases in `tx`, which may be the application's.
    pub async fn record_without_failures(
        self,
        tx: &mut Tx<'_>,
        outcomes: &[(Lease, Outcome)],
    ) -> Result<Vec<Result<Task>>> {
        let mut accepted = accept(tx, outcomes).await?;
        let tasks = self.complete_and_release(tx, &mut accepted).await?;
        results_of(tx, outcomes, &accepted.places, tasks).await
    }

    /// Completes a batch without reading the tasks back: one statement when every lease is live.
    pub async fn complete_all(self, leases: &[Lease]) -> Result<Vec<Result<()>>> {
        let mut tx = self.store.begin().await?;
        let missed = tx
            .complete(leases, self.deployment.keeps_finished())
            .await?;
        let refusals =
            Refusals::read(&mut tx, missed.iter().map(|lease| lease.id).collect()).await?;
        tx.commit().await?;
        let missed: HashSet<Lease> = missed.into_iter().collect();
        let result = |lease: &Lease| match missed.contains(lease) {
            true => refusals.answer(*lease, Some(Ending::Completed)).map(drop),
            false => Ok(()),
        };
        Ok(leases.iter().map(result).collect())
    }

    /// Returns those tasks as they now stand.
    async fn complete_and_release(
        self,
        tx: &mut Tx<'_>,
        accepted: &mut Accepted<'_>,
    ) -> Result<Vec<Task>> {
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
            tasks.push(changes.make_ready(row, place).clone());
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

/// A result for each outcome, given the places of those `accepted` and the `tasks` that they left.
async fn results_of(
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
            recorded.map_or_else(|| refusals.answer(*lease, Some(ending)), Ok)
        });
    Ok(results.collect())
}
