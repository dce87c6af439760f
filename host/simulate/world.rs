//! The event loop: time jumps from one moment at which something happens to the next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;
use std::{mem, slice};

use chrono::Datelike;

use super::backlog::{Memory, count_down};
use super::supervised::Supervised;
use super::{Arrival, Execution, Replay, Simulation};
use crate::Result;
use crate::claim::backlog::Allowance;
use crate::claim::review::passes_are_high;
use crate::claim::{ordering, sharing};
use crate::model::backlog::{ClassId, Position, Ready, Tiers};
use crate::model::duration::{interval, unix_millis};
use crate::model::{Controls, Invalid, Limits, Timestamp, seed};
use crate::policy::{Failure, Fairness};
use crate::retry::DEADLINE_PASSED;
use crate::retry::ruling::{Ruling, rule};

/// A policy may want to be asked again every second for a century. Past this, the retry just waits.
const MAX_DECISIONS: u32 = 100;

/// What happens to a task. Those of one moment happen in this order, and before its claim.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Finish,
    Scan,
    Arrive,
    Deadline,
}

struct Task<'a> {
    arrival: &'a Arrival,
    /// Its place in the workload.
    index: usize,
    attempts: u32,
    ready_at: Timestamp,
    first_failed_at: Option<Timestamp>,
    failed_at: Timestamp,
    /// The time that the retry policy set for the latest failure, and how often it was asked.
    retry_at: Option<Timestamp>,
    decisions: u32,
}

pub(super) struct World<'a> {
    /// In order of arrival. As in a new database, their ids count from 1.
    tasks: Vec<Task<'a>>,
    events: BinaryHeap<Reverse<(Timestamp, Event, i64)>>,
    backlog: Memory,
    /// Also holds the time.
    allowance: Allowance<'a>,
    tiers: Tiers,
    idle_workers: u32,
    kind: Fairness,
    fairness: Supervised,
    retry: Supervised,
    limits: Limits,
    replay: Replay,
}

fn moment(offset: Duration) -> Timestamp {
    Timestamp::UNIX_EPOCH + interval(offset)
}

fn offset(moment: Timestamp) -> Duration {
    Duration::from_micros(moment.timestamp_micros().unsigned_abs())
}

impl<'a> World<'a> {
    pub fn new(
        simulation: &'a Simulation,
        controls: Controls,
        workload: &'a [Arrival],
        kind: Fairness,
        fairness: Supervised,
        retry: Supervised,
    ) -> Self {
        let start = Timestamp::UNIX_EPOCH;
        let task = |(index, arrival)| Task {
            arrival,
            index,
            attempts: 0,
            ready_at: start,
            first_failed_at: None,
            failed_at: start,
            retry_at: None,
            decisions: 0,
        };
        let mut tasks: Vec<Task> = workload.iter().enumerate().map(task).collect();
        tasks.sort_by_key(|task| task.arrival.at);
        let arrivals = (1..)
            .zip(&tasks)
            .map(|(id, task)| Reverse((moment(task.arrival.at), Event::Arrive, id)));
        Self {
            events: arrivals.collect(),
            tasks,
            backlog: Memory::default(),
            allowance: Allowance {
                queue: &simulation.queue,
                now: start,
                controls,
                usage: Default::default(),
            },
            tiers: Tiers::default(),
            idle_workers: simulation.workers,
            kind,
            fairness,
            retry,
            limits: Limits::default(),
            replay: Replay::default(),
        }
    }

    pub async fn run(mut self) -> Result<Replay> {
        while let Some(now) = self.next_moment() {
            if now.year() > 9999 {
                return Err(Invalid::new("workload", "must end within 8,000 years").into());
            }
            self.allowance.now = now;
            while let Some(&Reverse((time, event, id))) = self.events.peek()
                && time <= now
            {
                self.events.pop();
                match event {
                    Event::Finish => self.finish(id).await?,
                    Event::Scan => self.decide_retry(id).await?,
                    Event::Arrive => self.make_ready(id),
                    Event::Deadline => self.park_if_ready(id),
                }
            }
            while self.idle_workers > 0 && self.claim().await? {}
        }
        self.replay.fairness_faults = self.fairness.faults;
        self.replay.retry_faults = self.retry.faults;
        Ok(self.replay)
    }

    fn next_moment(&mut self) -> Option<Timestamp> {
        let Allowance {
            ref controls,
            ref mut usage,
            now,
            ..
        } = self.allowance;
        let mut next_token = None;
        if self.idle_workers > 0 && !self.backlog.ready.is_empty() {
            usage.buckets.retain(|key, bucket| {
                let rate = controls.of(key).rate;
                rate.is_some_and(|rate| bucket.full_at(rate) > now)
            });
            // The token's time is rounded down, so it may not have come yet.
            let soonest = now + interval(Duration::from_micros(1));
            next_token = controls.next_token_at(usage, now).map(|at| at.max(soonest));
        }
        let next_event = self.events.peek().map(|Reverse((time, ..))| *time);
        next_event.into_iter().chain(next_token).min()
    }

    /// Returns whether anything started.
    async fn claim(&mut self) -> Result<bool> {
        let slots = self.idle_workers.min(self.limits.claim_tasks);
        let (backlog, allowance) = (&mut self.backlog, &mut self.allowance);
        let policy = self.fairness.guard();
        let ids = match self.kind {
            Fairness::Ordering => ordering::claim(backlog, &policy, allowance, slots).await?,
            Fairness::Sharing => {
                let tiers = &mut self.tiers;
                if passes_are_high(tiers) {
                    backlog.lower_passes(mem::take(&mut tiers.virtual_times));
                }
                backlog.fold(allowance.now, tiers);
                sharing::claim(backlog, &policy, allowance, tiers, slots).await?
            }
        };
        self.fairness.note_faults(&policy);
        ids.iter().for_each(|id| self.start(*id));
        Ok(!ids.is_empty())
    }

    fn start(&mut self, id: i64) {
        let task = &mut self.tasks[id as usize - 1];
        let (now, end) = (
            self.allowance.now,
            self.allowance.now + interval(task.arrival.run),
        );
        task.attempts += 1;
        self.idle_workers -= 1;
        self.events.push(Reverse((end, Event::Finish, id)));
        self.replay.executions.push(Execution {
            task: task.index,
            attempt: task.attempts,
            ready_at: offset(task.ready_at),
            started_at: offset(now),
            finished_at: offset(end),
            failed: task.attempts <= task.arrival.failures,
        });
    }

    async fn finish(&mut self, id: i64) -> Result<()> {
        let task = &mut self.tasks[id as usize - 1];
        let failed = task.attempts <= task.arrival.failures;
        let class = ClassId {
            priority: task.arrival.priority,
            key: task.arrival.class().into(),
        };
        self.idle_workers += 1;
        count_down(&mut self.allowance.usage.running, &class.key);
        self.backlog.report(class, task.arrival.run, failed);
        if !failed {
            return Ok(());
        }
        task.failed_at = self.allowance.now;
        task.first_failed_at.get_or_insert(task.failed_at);
        (task.retry_at, task.decisions) = (None, 0);
        self.decide_retry(id).await
    }

    /// Asks the retry policy: at a failure, and again when its retry is due or expires.
    async fn decide_retry(&mut self, id: i64) -> Result<()> {
        let (now, failure) = (self.allowance.now, self.failure(id));
        let policy = self.retry.guard();
        let verdicts = policy.decide(unix_millis(now), slice::from_ref(&failure));
        let (verdict, _) = verdicts.await?.remove(0);
        self.retry.note_faults(&policy);

        let task = &mut self.tasks[id as usize - 1];
        task.decisions += 1;
        let reason_bytes = self.limits.error_bytes;
        match rule(verdict, &failure, task.retry_at, now, reason_bytes) {
            Ruling::Offer { .. } => self.make_ready(id),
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

    fn make_ready(&mut self, id: i64) {
        let task = &mut self.tasks[id as usize - 1];
        task.ready_at = self.allowance.now;
        let deadline = task.arrival.deadline.map(moment);
        self.events
            .extend(deadline.map(|deadline| Reverse((deadline, Event::Deadline, id))));
        self.backlog.add(Ready {
            position: Position {
                priority: task.arrival.priority,
                available_at: task.ready_at,
                id,
            },
            key: task.arrival.class().into(),
            task_type: task.arrival.task_type.clone(),
            weight: task.arrival.weight,
            attempts: task.attempts,
            deadline,
            capable: true,
        });
    }

    fn park_if_ready(&mut self, id: i64) {
        if self.backlog.ready.remove(id).is_some() {
            let index = self.tasks[id as usize - 1].index;
            self.replay.parked.insert(index, DEADLINE_PASSED.into());
        }
    }
}
