//! Explains why a task has not started.

use super::Engine;
use crate::Result;
use crate::model::rulings::{Kind, Ruling, holding};
use crate::model::{Controls, Hold, Task, TaskState, Usage};
use crate::policy::Fairness;
use crate::store::Tx;

impl Engine {
    /// What keeps a task from starting. With nothing listed, it is running, has finished, or is
    /// next for any worker that takes its type.
    pub async fn why(&self, id: i64) -> Result<(Task, Vec<Hold>)> {
        let task = self.task(id).await?;
        let holds = match task.state {
            TaskState::Ready => self.holds_on_ready(&task).await?,
            TaskState::RetryWait => task
                .retry_at
                .map(|until| Hold::Backoff { until })
                .into_iter()
                .collect(),
            TaskState::Parked => vec![Hold::Parked {
                reason: task.reason.clone().unwrap_or_default(),
            }],
            TaskState::Leased | TaskState::Done | TaskState::Cancelled | TaskState::Unknown => {
                Vec::new()
            }
        };
        Ok((task, holds))
    }

    async fn holds_on_ready(&self, task: &Task) -> Result<Vec<Hold>> {
        let (queue, key) = (task.queue.as_str(), task.class());
        let deployment = &self.0.deployment;
        deployment.refresh().await?;
        let plan = deployment.plan(queue).await?;
        let sharing = plan.policy.fairness() == Fairness::Sharing;
        // A key has no turn until its markers are folded, and its count is behind until its reports are.
        while crate::upkeep::tidy(&self.0.store, queue).await? {}
        let mut tx = self.0.store.begin_unpinned().await?;
        let (now, _) = tx.now_and_revision().await?;
        let controls = Controls::resolve(tx.layers(Some(queue), None).await?);
        let mut usage = Usage::default();
        for used in tx.usage(queue).await? {
            usage.add(&used.key, used.running, used.bucket);
        }
        let ahead = tx.ahead_of(task, &controls.held(&usage, now)).await?;
        let governed = self
            .governors_holds(&mut tx, task, usage.running(key))
            .await?;
        let stalled = tx.stalls(Some((queue, key)), 1).await?.0.pop();
        tx.commit().await?;

        let (settings, running) = (controls.of(key), usage.running(key));
        let spent = controls
            .bucket(key, &usage, now)
            .filter(|(bucket, rate)| bucket.tokens(*rate) == 0);
        let older = if sharing {
            ahead.in_class
        } else {
            ahead.in_tier
        };
        let due = task.available_at <= now;
        let holds = [
            task.deadline
                .filter(|deadline| *deadline <= now)
                .map(|deadline| Hold::Deadline { deadline }),
            (!due).then_some(Hold::Delay {
                until: task.available_at,
            }),
            plan.paused.then_some(Hold::QueuePaused),
            (settings.paused == Some(true)).then_some(Hold::KeyPaused),
            settings
                .max_running
                .filter(|cap| running >= *cap)
                .map(|max_running| Hold::Cap {
                    running,
                    max_running,
                }),
            spent.map(|(bucket, rate)| Hold::Rate {
                rate,
                until: bucket.next_token_at(rate),
            }),
            (!task.requires.is_empty()).then(|| Hold::Capability {
                requires: task.requires.clone(),
            }),
            (due && ahead.in_urgent_tiers > 0).then_some(Hold::Tier {
                tasks: ahead.in_urgent_tiers,
            }),
            (due && sharing && ahead.classes > 0).then_some(Hold::Turn {
                keys: ahead.classes,
            }),
            (due && older > 0).then_some(Hold::Backlog { tasks: older }),
        ];
        let stalled = stalled.map(|(_, stall)| Hold::Stalled {
            since: stall.since,
            cause: stall.cause,
        });
        Ok(governed
            .into_iter()
            .chain(holds.into_iter().flatten())
            .chain(stalled)
            .collect())
    }

    async fn governors_holds(
        &self,
        tx: &mut Tx<'_>,
        task: &Task,
        running: u32,
    ) -> Result<Vec<Hold>> {
        let Some(state) = tx.queue_state(&task.queue).await? else {
            return Ok(Vec::new());
        };
        let (mut rulings, now) = (state.rulings, state.now);
        rulings.add(tx.key_rulings(&task.queue, task.class()).await?);
        let (governors, _) = self.0.deployment.governors(&task.queue);
        let hold = |ruling: &Ruling| {
            let governor = governors
                .iter()
                .find(|governor| governor.revision == ruling.governor)?;
            let subject = if ruling.kind == Kind::Unruled {
                Kind::Key
            } else {
                ruling.kind
            };
            Some(Hold::Governor {
                governor: governor.name.clone(),
                subject: subject.as_str().into(),
                reason: ruling.reason.clone(),
            })
        };
        let all = rulings
            .on_key(task.class(), running, now)
            .chain(rulings.on_type(&task.task_type, now))
            .chain(rulings.on_queue(now));
        Ok(holding(all).filter_map(hold).collect())
    }
}
