//! Records outcomes for all of a host's callers, with as few transactions as it can.
//!
//! A merged transaction waits for no task. An outcome whose task is locked, or whose lease is not
//! live, goes apart: its caller records it alone, and so waits or is refused alone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Lifecycle;
use super::merger::Merger;
use super::waiters::Waiters;
use crate::Result;
use crate::deploy::Deployment;
use crate::model::{Completion, Lease, Outcome, Settings, Task};
use crate::store::Store;

/// A batch of completions that is larger than this is worth a transaction of its own.
const LARGEST_MERGED: usize = 200;

/// So are completions with more bytes of results than this, for which others should not wait.
const LARGEST_MERGED_RESULTS: usize = 16 << 10;

/// A lease, and what its worker says of the work.
type Completed = (Lease, Completion);

pub(crate) struct Recorder {
    host: Arc<Host>,
    /// Each says whether its task is wanted back. They have a merger of their own, since they take
    /// one round trip and ask no policy.
    completions: Merger<(Completed, bool), Option<Task>>,
    others: Merger<(Lease, Outcome), Task>,
    waiters: Waiters,
}

struct Host {
    store: Store,
    deployment: Arc<Deployment>,
    settings: Settings,
}

impl Recorder {
    pub fn new(store: Store, deployment: Arc<Deployment>, settings: Settings) -> Self {
        Self {
            waiters: Waiters::new(store.clone(), settings.deadline()),
            host: Arc::new(Host {
                store,
                deployment,
                settings,
            }),
            completions: Merger::default(),
            others: Merger::default(),
        }
    }

    /// Those who wait for outcomes, whichever host records them.
    pub fn waiters(&self) -> &Waiters {
        &self.waiters
    }

    /// Records a batch in one transaction, with a result for each.
    pub async fn record(&self, outcomes: &[(Lease, Outcome)]) -> Result<Vec<Result<Task>>> {
        let merged = match outcomes {
            [(lease, outcome)] if let Some(completion) = outcome.completion() => self
                .complete(vec![((*lease, completion), true)])
                .await?
                .remove(0)
                .flatten(),
            [outcome] => {
                let host = self.host.clone();
                let write = move |outcomes| host.clone().record_unlocked(outcomes);
                self.others
                    .write(vec![outcome.clone()], write)
                    .await?
                    .remove(0)
            }
            _ => None,
        };
        match merged {
            Some(task) => Ok(vec![Ok(task)]),
            None => self.host.lifecycle().record(outcomes).await,
        }
    }

    /// Completes a batch without reading the tasks back.
    pub async fn complete_all(&self, completions: &[Completed]) -> Result<Vec<Result<()>>> {
        if completions.len() > LARGEST_MERGED {
            return self.host.lifecycle().complete_all(completions).await;
        }
        let merged = self
            .complete(
                completions
                    .iter()
                    .map(|completed| (completed.clone(), false))
                    .collect(),
            )
            .await?;
        let apart = completions
            .iter()
            .zip(&merged)
            .filter(|(_, merged)| merged.is_none());
        let apart: Vec<_> = apart.map(|(completed, _)| completed.clone()).collect();
        let mut results = self
            .host
            .lifecycle()
            .complete_all(&apart)
            .await?
            .into_iter();
        let result = |merged: &Option<_>| {
            merged
                .is_none()
                .then(|| results.next())
                .flatten()
                .unwrap_or(Ok(()))
        };
        Ok(merged.iter().map(result).collect())
    }

    async fn complete(
        &self,
        completions: Vec<(Completed, bool)>,
    ) -> Result<Vec<Option<Option<Task>>>> {
        let results = completions.iter().map(|((_, said), _)| said.result_bytes());
        if results.sum::<usize>() > LARGEST_MERGED_RESULTS {
            return Ok(vec![None; completions.len()]);
        }
        let host = self.host.clone();
        let write = move |completions| host.clone().complete_unlocked(completions);
        self.completions.write(completions, write).await
    }
}

impl Host {
    fn lifecycle(&self) -> Lifecycle<'_> {
        Lifecycle {
            store: &self.store,
            deployment: &self.deployment,
            settings: &self.settings,
        }
    }

    async fn complete_unlocked(
        self: Arc<Self>,
        completions: Vec<(Completed, bool)>,
    ) -> Result<Vec<Option<Option<Task>>>> {
        let wanted = completions
            .iter()
            .filter(|(_, wanted)| *wanted)
            .map(|((lease, _), _)| lease.id)
            .collect();
        let completions: Vec<_> = completions
            .into_iter()
            .map(|(completed, _)| completed)
            .collect();
        let completing =
            self.store
                .complete(&completions, wanted, self.deployment.keeps_finished(), true);
        let (missed, tasks) = self
            .store
            .within(self.settings.deadline(), "an outcome", completing)
            .await?;

        let missed: HashSet<usize> = missed.into_iter().collect();
        let mut tasks: HashMap<Lease, Task> =
            tasks.into_iter().map(|task| (task.lease(), task)).collect();
        let result = |(place, (lease, completion)): (_, &Completed)| {
            (!missed.contains(&place)).then(|| Some(tasks.remove(lease)?.completed(completion)))
        };
        Ok(completions.iter().enumerate().map(result).collect())
    }

    async fn record_unlocked(
        self: Arc<Self>,
        outcomes: Vec<(Lease, Outcome)>,
    ) -> Result<Vec<Option<Task>>> {
        // A policy may have to be compiled first, which no deadline should cut short.
        self.deployment.load_policies().await?;
        let recording = self.lifecycle().record_unlocked(&outcomes);
        self.store
            .within(self.settings.deadline(), "an outcome", recording)
            .await
    }
}
