//! Complete, fail, release and snooze. An outcome that does not present the task's live lease is refused.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::Lifecycle;
use super::refusals::Refusals;
use crate::Result;
use crate::model::duration::interval;
use crate::model::{Completion, Failure, Lease, Outcome, Task, TaskState};
use crate::retry::Decider;
use crate::store::{Changes, Ending, TaskRow, Tx};

/// One statement's share of the results in a batch, which bounds the memory that Postgres needs for it.
const STATEMENT_BYTES: usize = 16 << 20;

/// The outcomes whose leases are live, by kind.
#[derive(Default)]
struct Accepted<'a> {
    completed: Vec<(Task, Completion)>,
    released: Vec<TaskRow>,
    snoozed: Vec<(TaskRow, Duration)>,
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
        let rows = decider.tx.lock(&ids_of(outcomes)).await?;
        let (places, tasks) = self.decide(&mut decider, accept(rows, outcomes)).await?;
        let results = results_of(&mut decider.tx, outcomes, &places, tasks).await?;
        decider.commit().await?;
        Ok(results)
    }

    /// Records those of a batch whose leases are live and whose tasks nobody holds locked.
    pub async fn record_unlocked(self, outcomes: &[(Lease, Outcome)]) -> Result<Vec<Option<Task>>> {
        let mut decider = Decider::begin(self.deployment, &self.settings.limits).await?;
        let rows = decider.tx.try_lock(&ids_of(outcomes)).await?;
        let (places, tasks) = self.decide(&mut decider, accept(rows, outcomes)).await?;
        decider.commit().await?;
        Ok(in_places(outcomes, &places, tasks))
    }

    /// Writes the accepted outcomes. Returns their places, and their tasks as they now stand.
    async fn decide(
        self,
        decider: &mut Decider<'_>,
        mut accepted: Accepted<'_>,
    ) -> Result<(HashSet<usize>, Vec<Task>)> {
        let mut tasks = self
            .complete_and_release(&mut decider.tx, &mut accepted)
            .await?;
        tasks.extend(decider.fail(accepted.failed, Ending::Failed).await?);
        decider
            .tx
            .write(std::mem::take(&mut decider.changes))
            .await?;
        Ok((accepted.places, tasks))
    }

    /// Records completions and releases in `tx`, which may be the application's.
    pub async fn record_without_failures(
        self,
        tx: &mut Tx<'_>,
        outcomes: &[(Lease, Outcome)],
    ) -> Result<Vec<Result<Task>>> {
        let mut accepted = accept(tx.lock(&ids_of(outcomes)).await?, outcomes);
        let tasks = self.complete_and_release(tx, &mut accepted).await?;
        results_of(tx, outcomes, &accepted.places, tasks).await
    }

    /// Completes a batch without reading the tasks back: one round trip when every lease is live.
    pub async fn complete_all(
        self,
        completions: &[(Lease, Completion)],
    ) -> Result<Vec<Result<()>>> {
        if completions.is_empty() {
            return Ok(Vec::new());
        }
        let keep = self.deployment.keeps_finished();
        let mut missed = Vec::new();
        for part in by_statement(completions) {
            let (places, _) = self.store.complete(part, Vec::new(), keep, false).await?;
            missed.extend(places.into_iter().map(|place| part[place].0));
        }
        let mut refusals = Refusals::default();
        if !missed.is_empty() {
            let mut tx = self.store.begin().await?;
            refusals = Refusals::read(&mut tx, &missed).await?;
            tx.commit().await?;
        }
        let missed: HashSet<Lease> = missed.into_iter().collect();
        let result = |(lease, _): &(Lease, _)| match missed.contains(lease) {
            true => refusals.answer(*lease, Some(Ending::Completed)).map(drop),
            false => Ok(()),
        };
        Ok(completions.iter().map(result).collect())
    }

    /// Returns those tasks as they now stand.
    async fn complete_and_release(
        self,
        tx: &mut Tx<'_>,
        accepted: &mut Accepted<'_>,
    ) -> Result<Vec<Task>> {
        let (mut tasks, completions): (Vec<_>, Vec<_>) = accepted.completed.drain(..).unzip();
        let completions: Vec<_> = tasks.iter().map(Task::lease).zip(completions).collect();
        for part in by_statement(&completions) {
            tx.complete(part, self.deployment.keeps_finished()).await?;
        }
        let mut changes = Changes::default();
        let mut give_back = |mut row: TaskRow, ending: Ending, at| {
            row.task.attempts = row.task.attempts.saturating_sub(1);
            row.outcome = Some(ending.as_str().into());
            tasks.push(changes.make_ready(row, at).clone());
        };
        for row in accepted.released.drain(..) {
            let place = row.task.available_at;
            give_back(row, Ending::Released, place);
        }
        if !accepted.snoozed.is_empty() {
            let (now, _) = tx.now_and_revision().await?;
            for (row, delay) in accepted.snoozed.drain(..) {
                give_back(row, Ending::Snoozed, now + interval(delay));
            }
        }
        tx.write(changes).await?;
        Ok(tasks)
    }
}

/// Splits a batch where its results grow too large for one statement.
fn by_statement(mut rest: &[(Lease, Completion)]) -> impl Iterator<Item = &[(Lease, Completion)]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |(_, completion): &&(Lease, Completion)| {
            let has_room = bytes < STATEMENT_BYTES;
            bytes += completion.result_bytes();
            has_room
        };
        let length = rest.iter().take_while(fits).count();
        rest.split_off(..length).filter(|part| !part.is_empty())
    })
}

fn ids_of(outcomes: &[(Lease, Outcome)]) -> Vec<i64> {
    outcomes.iter().map(|(lease, _)| lease.id).collect()
}

/// Takes the first outcome for each live lease among the locked `rows`.
fn accept(rows: Vec<TaskRow>, outcomes: &[(Lease, Outcome)]) -> Accepted<'_> {
    let leased = rows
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
            Outcome::Complete | Outcome::CompleteWith(_) => {
                let completion = outcome.completion().unwrap_or_default();
                let done = row.task.completed(&completion);
                accepted.completed.push((done, completion));
            }
            Outcome::Release => accepted.released.push(row),
            Outcome::Snooze(delay) => accepted.snoozed.push((row, *delay)),
            Outcome::Fail(failure) => accepted.failed.push((row, failure)),
        }
    }
    accepted
}

/// For each outcome, the one of `tasks` that it left, if its place is among those `accepted`.
fn in_places(
    outcomes: &[(Lease, Outcome)],
    accepted: &HashSet<usize>,
    tasks: Vec<Task>,
) -> Vec<Option<Task>> {
    let mut tasks: HashMap<i64, Task> = tasks.into_iter().map(|task| (task.id, task)).collect();
    let task = |(place, (lease, _)): (_, &(Lease, _))| {
        accepted
            .contains(&place)
            .then(|| tasks.remove(&lease.id))
            .flatten()
    };
    outcomes.iter().enumerate().map(task).collect()
}

/// A result for each outcome, given the places of those `accepted` and the `tasks` that they left.
async fn results_of(
    tx: &mut Tx<'_>,
    outcomes: &[(Lease, Outcome)],
    accepted: &HashSet<usize>,
    tasks: Vec<Task>,
) -> Result<Vec<Result<Task>>> {
    let recorded: Vec<_> = outcomes
        .iter()
        .zip(in_places(outcomes, accepted, tasks))
        .collect();
    let others = recorded.iter().filter(|(_, task)| task.is_none());
    let refusals =
        Refusals::read(tx, &Vec::from_iter(others.map(|((lease, _), _)| *lease))).await?;
    let results = recorded.into_iter().map(|((lease, outcome), task)| {
        let ending = match outcome {
            Outcome::Complete | Outcome::CompleteWith(_) => Ending::Completed,
            Outcome::Fail(_) => Ending::Failed,
            Outcome::Release => Ending::Released,
            Outcome::Snooze(_) => Ending::Snoozed,
        };
        task.map_or_else(|| refusals.answer(*lease, Some(ending)), Ok)
    });
    Ok(results.collect())
}
