//! Asks retry policies about failed tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::ruling::{Ruling, rule};
use crate::Result;
use crate::deploy::{Active, Deployment, RetryPlan};
use crate::model::duration::unix_millis;
use crate::model::{Controls, Failure, Limits, Task, Timestamp, seed, text};
use crate::policy::{self, Cause, Guarded, MAX_ITEMS};
use crate::store::{Changes, Ending, Retry, TaskRow, Tx};

/// Stored in place of a digest for a verdict that the stand-in gave.
const STAND_IN: &str = "stand-in";

const PERMANENT: &str = "parked: permanent failure";

const NO_ATTEMPTS_LEFT: &str = "parked: max_attempts reached";

const LEASE_EXPIRED: &str = "lease-expired";

const TIMED_OUT: &str = "timed-out";

/// The cause of a failure that was the worker's own doing. It spends no attempt and opens no retry
/// window, and no policy hears of it, so none can park the task for it.
const INTERRUPTED: &str = "interrupted";

/// One transaction, in which policies decide on locked tasks and the changes are written at commit.
pub(crate) struct Decider<'a> {
    pub tx: Tx<'static>,
    pub changes: Changes,
    plan: RetryPlan,
    deployment: &'a Deployment,
    limits: &'a Limits,
    /// The policies that were asked, whose faults are counted after the commit.
    asked: Vec<(Arc<Active>, Guarded)>,
}

/// A locked task with its latest failure.
pub(super) struct FailedTask {
    pub row: TaskRow,
    pub retry: Retry,
}

impl<'a> Decider<'a> {
    pub async fn begin(deployment: &'a Deployment, limits: &'a Limits) -> Result<Self> {
        let (tx, plan) = deployment.begin_deciding().await?;
        Ok(Self {
            tx,
            changes: Changes::default(),
            plan,
            deployment,
            limits,
            asked: Vec::new(),
        })
    }

    pub fn now(&self) -> Timestamp {
        self.plan.now
    }

    /// The revision of the retry policy that this host runs for `queue`.
    pub fn revision(&self, queue: &str) -> i64 {
        self.plan.policy(queue).revision
    }

    /// Ends leased executions in failure, and returns the tasks as they will stand.
    pub async fn fail(
        &mut self,
        failures: Vec<(TaskRow, &Failure)>,
        ending: Ending,
    ) -> Result<Vec<Task>> {
        let now = self.now();
        let (mut tasks, mut failed_tasks) = (Vec::new(), Vec::new());
        for (mut row, failure) in failures {
            row.outcome = Some(ending.as_str().into());
            if failure.interrupted {
                row.task.attempts = row.task.attempts.saturating_sub(1);
            } else {
                row.first_failed_at.get_or_insert(now);
            }
            row.task.last_error = Some(text::storable(&failure.error, self.limits.error_bytes));
            let error_kind = text::storable(&failure.kind, 128);
            let cause = match ending {
                _ if failure.interrupted => INTERRUPTED,
                _ if failure.timed_out => TIMED_OUT,
                Ending::Expired => LEASE_EXPIRED,
                _ => "failed",
            };
            row.task.error_kind = match (error_kind.as_str(), cause) {
                ("", TIMED_OUT | LEASE_EXPIRED) => Some(cause.into()),
                ("", _) => None,
                (kind, _) => Some(kind.into()),
            };
            if !failure.interrupted {
                let kind = match ending {
                    Ending::Expired => cause.into(),
                    _ => error_kind.clone(),
                };
                self.changes
                    .count_failure(row.task.id, kind, failure.cost.unwrap_or(1));
            }
            if let Some(reason) = reason_to_park(&row.task, failure) {
                tasks.push(self.changes.park(row, reason.into()).clone());
                continue;
            }
            let retry = Retry {
                task_id: row.task.id,
                queue: row.task.queue.clone(),
                failed_at: now,
                cause: cause.into(),
                error_kind,
                retry_after_ms: failure
                    .retry_after
                    .map(|delay| delay.as_millis().min(i64::MAX as u128) as i64),
                retry_at: now,
                expires_at: None,
                policy_digest: String::new(),
                revision: None,
            };
            failed_tasks.push(FailedTask { row, retry });
        }
        for (FailedTask { row, retry }, ruling) in self.decide(failed_tasks).await? {
            let task = match ruling {
                Ruling::Park(reason) => self.changes.park(row, reason),
                Ruling::Wait { .. } | Ruling::Offer { .. } => self.changes.wait(row, retry),
            };
            tasks.push(task.clone());
        }
        Ok(tasks)
    }

    /// Asks each queue's policy. A task comes back with its `retry` as the ruling leaves it.
    pub(super) async fn decide(
        &mut self,
        failed_tasks: Vec<FailedTask>,
    ) -> Result<Vec<(FailedTask, Ruling)>> {
        let now = self.now();
        let mut by_queue: BTreeMap<String, Vec<FailedTask>> = BTreeMap::new();
        let mut rulings = Vec::new();
        for mut failed in failed_tasks {
            if failed.retry.cause == INTERRUPTED {
                failed.retry.revision = Some(self.revision(&failed.retry.queue));
                rulings.push((failed, Ruling::Offer { expires_at: None }));
                continue;
            }
            by_queue
                .entry(failed.retry.queue.clone())
                .or_default()
                .push(failed);
        }
        for (queue, failed_tasks) in by_queue {
            let active = self.plan.policy(&queue).clone();
            let policy = self.guard(&active);
            let keys: BTreeSet<_> = failed_tasks
                .iter()
                .map(|failed| failed.row.task.class().to_owned())
                .collect();
            let controls =
                Controls::resolve(self.tx.layers_of(&queue, &Vec::from_iter(keys)).await?);
            let failures: Vec<_> = failed_tasks
                .iter()
                .map(|failed| failed.describe(controls.attributes(failed.row.task.class())))
                .collect();
            let mut verdicts = Vec::new();
            for failures in failures.chunks(MAX_ITEMS as usize) {
                verdicts.extend(policy.decide(unix_millis(now), failures).await?);
            }
            for ((mut failed, failure), (verdict, stood_in)) in
                failed_tasks.into_iter().zip(&failures).zip(verdicts)
            {
                let retry = &mut failed.retry;
                let scheduled = (retry.revision >= Some(active.revision)).then_some(retry.retry_at);
                let ruling = rule(verdict, failure, scheduled, now, self.limits.error_bytes);
                match ruling {
                    Ruling::Wait {
                        retry_at,
                        expires_at,
                    } => (retry.retry_at, retry.expires_at) = (retry_at, expires_at),
                    Ruling::Offer { expires_at } => retry.expires_at = expires_at,
                    Ruling::Park(_) => {}
                }
                retry.revision = Some(active.revision);
                retry.policy_digest = active
                    .digest()
                    .filter(|_| !stood_in)
                    .unwrap_or(STAND_IN)
                    .into();
                rulings.push((failed, ruling));
            }
        }
        Ok(rulings)
    }

    /// Queues that have the same policy share its guard, and so its budget of time.
    fn guard(&mut self, active: &Arc<Active>) -> Guarded {
        let mut asked = self.asked.iter();
        if let Some((_, policy)) = asked.find(|(known, _)| Arc::ptr_eq(known, active)) {
            return policy.clone();
        }
        let policy = self.deployment.guard(active);
        self.asked.push((active.clone(), policy.clone()));
        policy
    }

    pub async fn commit(mut self) -> Result<()> {
        self.tx.write(self.changes).await?;
        self.tx.commit().await?;
        for (active, policy) in &self.asked {
            self.deployment.note_faults(active, policy).await;
        }
        Ok(())
    }
}

/// Why no policy is asked about this failure, if none is.
fn reason_to_park(task: &Task, failure: &Failure) -> Option<&'static str> {
    let is_last =
        !failure.interrupted && task.max_attempts.is_some_and(|most| task.attempts >= most);
    match (failure.permanent, is_last) {
        (true, _) => Some(PERMANENT),
        (false, true) => Some(NO_ATTEMPTS_LEFT),
        (false, false) => None,
    }
}

impl FailedTask {
    fn describe(&self, attributes: String) -> policy::Failure {
        let Self {
            row:
                TaskRow {
                    task,
                    first_failed_at,
                    ..
                },
            retry,
        } = self;
        policy::Failure {
            queue: task.queue.clone(),
            task_type: task.task_type.clone(),
            key: task.class().into(),
            attributes,
            priority: task.priority,
            attempts: task.attempts,
            cause: match retry.cause.as_str() {
                LEASE_EXPIRED => Cause::LeaseExpired,
                TIMED_OUT => Cause::TimedOut,
                _ => Cause::Failed,
            },
            error_kind: retry.error_kind.clone(),
            retry_after_ms: retry.retry_after_ms.map(|delay| delay as u64),
            enqueued_at: unix_millis(task.enqueued_at),
            first_failed_at: unix_millis(first_failed_at.unwrap_or(retry.failed_at)),
            last_failed_at: unix_millis(retry.failed_at),
            deadline: task.deadline.map(unix_millis),
            seed: seed(task.id, task.attempts.into()),
        }
    }
}
