//! Explains why a task has not started.

use super::Engine;
use crate::Result;
use crate::claim::review::review_settings;
use crate::model::rulings::{Kind, Ruling, Rulings, holding};
use crate::model::{Controls, Hold, Task, TaskState, Timestamp, Usage};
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
        self.bring_up_to_date(queue).await?;
        let mut tx = self.0.store.begin_unpinned().await?;
        let (now, _) = tx.now_and_revision().await?;
        let controls = Controls::resolve(tx.layers(Some(queue), None).await?);
        let mut usage = Usage::default();
        for used in tx.usage(queue).await? {
            usage.add(&used.key, used.running, used.bucket);
        }
        let gates = tx.gates(task.id).await?;
        let held = controls.held(&usage, now);
        let ahead = tx.ahead_of(task, &gates.flow.name, &held).await?;
        let ruled = self
            .rulings_holds(&mut tx, task, usage.running(key))
            .await?;
        let stalled = tx.stalls(Some((queue, key)), 1).await?.0.pop();
        tx.commit().await?;

        let (settings, running) = (controls.of(key), usage.running(key));
        let spent = controls
            .bucket(key, &usage, now)
            .filter(|(bucket, rate)| bucket.tokens(*rate) == 0);
        let older = if sharing {
            ahead.in_flow
        } else {
            ahead.in_tier
        };
        let due = task.available_at <= now;
        let in_line = due && gates.earlier.or(gates.twin).is_none();
        let holds = [
            task.deadline
                .filter(|deadline| *deadline <= now)
                .map(|deadline| Hold::Deadline { deadline }),
            (!due).then_some(Hold::Delay {
                until: task.available_at,
            }),
            gates.earlier.map(|task| Hold::Order { task }),
            gates.twin.map(|task| Hold::Twin { task }),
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
            settings
                .flow_max_running
                .filter(|cap| !gates.flow.name.is_empty() && gates.flow.running >= *cap)
                .map(|max_running| Hold::FlowCap {
                    running: gates.flow.running,
                    max_running,
                }),
            (!task.requires.is_empty()).then(|| Hold::Capability {
                requires: task.requires.clone(),
            }),
            (in_line && ahead.in_urgent_tiers > 0).then_some(Hold::Tier {
                tasks: ahead.in_urgent_tiers,
            }),
            (in_line && sharing && ahead.classes > 0).then_some(Hold::Turn {
                keys: ahead.classes,
            }),
            (in_line && sharing && ahead.flows > 0)
                .then_some(Hold::FlowTurn { flows: ahead.flows }),
            (in_line && older > 0).then_some(Hold::Backlog { tasks: older }),
        ];
        let stalled = stalled.map(|(_, stall)| Hold::Stalled {
            since: stall.since,
            cause: stall.cause,
        });
        Ok(ruled
            .into_iter()
            .chain(holds.into_iter().flatten())
            .chain(stalled)
            .collect())
    }

    /// A key has no turn until its markers are folded, its count is behind until its reports are, and a
    /// new limit has no ruling until a review.
    async fn bring_up_to_date(&self, queue: &str) -> Result<()> {
        while crate::upkeep::tidy(&self.0.store, queue).await? {}
        let mut tx = self.0.store.begin_tidying(queue).await?;
        review_settings(&mut tx, queue).await?;
        Ok(tx.commit().await?)
    }

    async fn rulings_holds(&self, tx: &mut Tx<'_>, task: &Task, running: u32) -> Result<Vec<Hold>> {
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
        let shared = holding(rulings.shared_limits(&task.task_type, now))
            .flat_map(|ruling| limit_holds(ruling, &rulings, now));
        Ok(holding(all).filter_map(hold).chain(shared).collect())
    }
}

/// Which parts of an operator's limit on a type or the queue leave no room.
fn limit_holds(
    ruling: &Ruling,
    rulings: &Rulings,
    now: Timestamp,
) -> impl Iterator<Item = Hold> + use<> {
    let subject = || ruling.kind.as_str().to_owned();
    let running = match ruling.kind {
        Kind::Type => rulings.running_of_type(&ruling.name),
        _ => rulings.running(),
    };
    let paused = (ruling.starts_left == Some(0)).then_some(Hold::TypePaused);
    let cap = ruling.max_running.filter(|cap| running >= *cap);
    let cap = cap.map(|max_running| Hold::SharedCap {
        subject: subject(),
        running,
        max_running,
    });
    let rate = ruling.meter.and_then(|meter| {
        Some(Hold::SharedRate {
            subject: subject(),
            rate: meter.rate,
            until: meter.opens_at.filter(|at| *at > now)?,
        })
    });
    [paused, cap, rate].into_iter().flatten()
}
