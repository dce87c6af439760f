//! What becomes of a task that has failed.

use std::cmp::Reverse;
use std::slice;

use super::{Event, World, moment};
use crate::Result;
use crate::model::duration::unix_millis;
use crate::model::seed;
use crate::policy::Failure;
use crate::retry::ruling::{Ruling, rule};

/// A policy may want to be asked again every second for a century. Past this, the retry just waits.
const MAX_DECISIONS: u32 = 100;

impl World<'_> {
    /// Asks the retry policy: at a failure, and again when its retry is due or expires.
    pub(super) async fn decide_retry(&mut self, id: i64) -> Result<()> {
        let (now, failure) = (self.allowance.now, self.failure(id));
        let policy = self.retry.guard();
        let verdicts = policy.decide(unix_millis(now), slice::from_ref(&failure));
        let (verdict, _) = verdicts.await?.remove(0);
        self.retry.note_faults(&policy);

        let task = &mut self.tasks[id as usize - 1];
        task.decisions += 1;
        let reason_bytes = self.limits.error_bytes;
        match rule(verdict, &failure, task.retry_at, now, reason_bytes) {
            Ruling::Offer { .. } => self.make_ready(id, now),
            Ruling::Park(reason) => drop(self.replay.parked.insert(task.index, reason)),
            Ruling::Wait {
                retry_at,
                expires_at,
            } => {
                task.retry_at = Some(retry_at);
                let expires_at = expires_at.filter(|_| task.decisions < MAX_DECISIONS);
                let next = expires_at.map_or(retry_at, |expiry| expiry.min(retry_at));
                self.events.push(Reverse((next, Event::Scan, id)));
            }
        }
        Ok(())
    }

    fn failure(&self, id: i64) -> Failure {
        let task = &self.tasks[id as usize - 1];
        let arrival = task.arrival;
        Failure {
            queue: self.allowance.queue.into(),
            task_type: arrival.task_type.clone(),
            key: arrival.class().into(),
            attributes: self.allowance.controls.attributes(arrival.class()),
            priority: arrival.priority,
            attempts: task.attempts,
            enqueued_at: unix_millis(moment(arrival.at)),
            first_failed_at: unix_millis(task.first_failed_at.unwrap_or(task.failed_at)),
            last_failed_at: unix_millis(task.failed_at),
            deadline: arrival.deadline.map(moment).map(unix_millis),
            seed: seed(id, task.attempts.into()),
            ..Failure::default()
        }
    }
}
