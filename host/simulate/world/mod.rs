//! The event loop: time jumps from one moment at which something happens to the next.

mod order;
mod retries;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::mem;
use std::time::Duration;

use chrono::{Datelike, TimeDelta};

use self::order::OrderedFlows;
use super::backlog::{Memory, count_down};
use super::governors::Governors;
use super::supervised::Supervised;
use super::watchdog::Watchdog;
use super::{Arrival, Execution, Outage, Replay, Simulation};
use crate::Result;
use crate::claim::review::passes_are_high;
use crate::claim::{Allowance, decide};
use crate::model::accounts::UsageEntry;
use crate::model::backlog::{ClassId, Position, Ready, Tiers};
use crate::model::duration::interval;
use crate::model::rulings::Rulings;
use crate::model::{Controls, Invalid, Limits, Timestamp};
use crate::policy::Fairness;
use crate::retry::DEADLINE_PASSED;

/// A run ends once governors have let nothing start for this long, and nothing else is to come.
const LONGEST_HOLD: TimeDelta = TimeDelta::days(400);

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
    /// How many of its own failures are still to come, and whether its latest execution fails.
    failures_left: u32,
    fails: bool,
    ready_at: Timestamp,
    first_failed_at: Option<Timestamp>,
    failed_at: Timestamp,
    /// The time that the retry policy set for the latest failure, and how often it was asked.
    retry_at: Option<Timestamp>,
    decisions: u32,
}

pub(super) struct World<'a> {
    simulation: &'a Simulation,
    /// In order of arrival. As in a new database, their ids count from 1.
    tasks: Vec<Task<'a>>,
    events: BinaryHeap<Reverse<(Timestamp, Event, i64)>>,
    backlog: Memory,
    ordered: OrderedFlows<'a>,
    /// It is kept only if something may limit a type or the queue.
    running_by_type: Option<HashMap<String, u32>>,
    /// Also holds the time.
    allowance: Allowance<'a>,
    tiers: Tiers,
    idle_workers: u32,
    kind: Fairness,
    fairness: Supervised,
    retry: Supervised,
    governors: Governors,
    watchdog: Watchdog,
    /// When a worker last asked for a task.
    claimed_at: Timestamp,
    /// When a task last started or became ready.
    changed_at: Timestamp,
    limits: Limits,
    replay: Replay,
}

fn moment(offset: Duration) -> Timestamp {
    Timestamp::UNIX_EPOCH + interval(offset)
}

fn offset(moment: Timestamp) -> Duration {
    Duration::from_micros(moment.timestamp_micros().unsigned_abs())
}

fn usage_of(arrival: &Arrival) -> UsageEntry {
    UsageEntry {
        key: arrival.class().into(),
        task_type: arrival.task_type.clone(),
        ..UsageEntry::default()
    }
}

impl<'a> World<'a> {
    pub fn new(
        simulation: &'a Simulation,
        (controls, limits): (Controls, Rulings),
        workload: &'a [Arrival],
        kind: Fairness,
        fairness: Supervised,
        retry: Supervised,
    ) -> Self {
        let start = Timestamp::UNIX_EPOCH;
        let task = |(index, arrival): (usize, &'a Arrival)| Task {
            arrival,
            index,
            attempts: 0,
            failures_left: arrival.failures,
            fails: false,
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
        let is_limited = !(simulation.governors.is_empty() && simulation.limits.is_empty());
        let has_flows = workload.iter().any(|task| !task.flow.is_empty());
        Self {
            events: arrivals.collect(),
            tasks,
            simulation,
            backlog: Memory::new(is_limited, has_flows, kind == Fairness::Sharing),
            ordered: OrderedFlows::default(),
            running_by_type: is_limited.then(HashMap::new),
            allowance: Allowance::new(&simulation.queue, start, controls, limits),
            tiers: Tiers::default(),
            idle_workers: simulation.workers,
            kind,
            fairness,
            retry,
            governors: Governors::new(&simulation.governors),
            watchdog: Watchdog::new(simulation.max_stall, kind),
            claimed_at: start,
            changed_at: start,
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
            if self.idle_workers > 0 {
                self.claimed_at = now;
            }
            while let Some(&Reverse((time, event, id))) = self.events.peek()
                && time <= now
            {
                self.events.pop();
                match event {
                    Event::Finish => self.finish(id).await?,
                    Event::Scan => self.decide_retry(id).await?,
                    Event::Arrive => self.arrive(id),
                    Event::Deadline => self.park_if_ready(id),
                }
            }
            if self
                .governors
                .next_tick(&self.backlog, now)
                .is_some_and(|due| due <= now)
            {
                self.fold();
                self.tell_running();
                self.governors
                    .tick(&self.backlog, &mut self.allowance)
                    .await;
            }
            if self.idle_workers > 0 && self.watchdog.next_look <= now {
                self.look_for_stalls();
            }
            while self.idle_workers > 0 && self.claim().await? {}
        }
        self.replay.fairness_faults = self.fairness.faults;
        self.replay.retry_faults = self.retry.faults;
        self.replay.governor_faults = self.governors.into_faults();
        Ok(self.replay)
    }

    fn next_moment(&mut self) -> Option<Timestamp> {
        let Allowance {
            ref controls,
            ref mut usage,
            ref rulings,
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
            let of_keys = controls.next_token_at(usage, now).map(|at| at.max(soonest));
            next_token = of_keys.into_iter().chain(rulings.next_token_at(now)).min();
        }
        let next_event = self.events.peek().map(|Reverse((time, ..))| *time);
        let next = next_event.into_iter().chain(next_token).min();
        next.into_iter()
            .chain(self.next_oversight(next.is_some()))
            .min()
    }

    /// The next tick of the governors, or look of the watchdog at what they hold.
    fn next_oversight(&self, more_will_happen: bool) -> Option<Timestamp> {
        if self.governors.is_empty() {
            return None;
        }
        let (allowance, now) = (&self.allowance, self.allowance.now);
        let is_held = self.idle_workers > 0
            && now - self.changed_at < LONGEST_HOLD
            && self
                .backlog
                .ready
                .fronts()
                .any(|(_, class)| allowance.operators_room(&class.key) > 0);
        let tick = self
            .governors
            .next_tick(&self.backlog, now)
            .filter(|_| more_will_happen || is_held);
        tick.into_iter()
            .chain(is_held.then_some(self.watchdog.next_look))
            .min()
    }

    fn tell_running(&mut self) {
        if let Some(running) = &self.running_by_type {
            self.allowance.rulings.set_running(running.clone());
        }
    }

    fn look_for_stalls(&mut self) {
        self.tell_running();
        for stall in self
            .watchdog
            .look(&mut self.backlog, &self.allowance, self.claimed_at)
        {
            let task = stall.rescue.map(|id| &self.tasks[id as usize - 1]);
            self.replay
                .starved
                .extend(task.map(|task| (task.arrival.class().into(), stall.cause)));
        }
    }

    fn fold(&mut self) {
        for ClassId { key, .. } in self.backlog.fold(self.allowance.now, &mut self.tiers) {
            self.governors.note(|| UsageEntry {
                key,
                ..UsageEntry::default()
            });
        }
    }

    /// Returns whether anything started.
    async fn claim(&mut self) -> Result<bool> {
        self.claimed_at = self.allowance.now;
        if self.kind == Fairness::Sharing {
            if passes_are_high(&self.tiers) {
                self.backlog
                    .lower_passes(mem::take(&mut self.tiers.virtual_times));
            }
            self.fold();
        }
        self.tell_running();
        self.backlog.begin_claim(&self.allowance);
        let (policy, slots) = (
            self.fairness.guard(),
            self.idle_workers.min(self.limits.claim_tasks),
        );
        let ids = decide(
            &mut self.backlog,
            &policy,
            self.kind,
            &mut self.allowance,
            &mut self.tiers,
            slots,
        )
        .await?;
        self.fairness.note_faults(&policy);
        ids.iter().for_each(|id| self.start(*id));
        Ok(!ids.is_empty())
    }

    fn start(&mut self, id: i64) {
        let (now, first_arrival) = (self.allowance.now, self.tasks[0].arrival.at);
        let task = &mut self.tasks[id as usize - 1];
        let (arrival, end) = (task.arrival, now + interval(task.arrival.run));
        let hits = |outage: &Outage| {
            outage.is_on(offset(now).saturating_sub(first_arrival))
                && outage.concerns(arrival, self.simulation.key_case)
        };
        // Tasks of no length that are retried at once would never get past an outage.
        let is_down =
            task.attempts < Arrival::MAX_FAILURES && self.simulation.outages.iter().any(hits);
        task.attempts += 1;
        task.fails = is_down || task.failures_left > 0;
        task.failures_left = task.failures_left.saturating_sub((!is_down).into());

        self.idle_workers -= 1;
        if let Some(running) = &mut self.running_by_type {
            *running.entry(arrival.task_type.clone()).or_default() += 1;
        }
        self.changed_at = now;
        self.events.push(Reverse((end, Event::Finish, id)));
        self.watchdog.started_at.insert(arrival.class().into(), now);
        self.governors.note(|| UsageEntry {
            started: 1,
            ..usage_of(arrival)
        });
        self.replay.executions.push(Execution {
            task: task.index,
            attempt: task.attempts,
            ready_at: offset(task.ready_at),
            started_at: offset(now),
            finished_at: offset(end),
            failed: task.fails,
            cost: arrival.cost,
        });
    }

    async fn finish(&mut self, id: i64) -> Result<()> {
        let task = &mut self.tasks[id as usize - 1];
        let (arrival, failed) = (task.arrival, task.fails);
        let class = ClassId {
            priority: arrival.priority,
            key: arrival.class().into(),
        };
        self.idle_workers += 1;
        count_down(&mut self.allowance.usage.running, &class.key);
        self.allowance.flows.count_down(&class.key, &arrival.flow);
        if let Some(running) = &mut self.running_by_type {
            count_down(running, &arrival.task_type);
        }
        self.backlog.report(class, arrival.run, failed);
        self.governors.note(|| UsageEntry {
            done: (!failed).into(),
            failed: failed.into(),
            run_us: arrival.run.as_micros() as u64,
            cost: arrival.cost,
            ..usage_of(arrival)
        });
        if !failed {
            if let Some(next) = self.ordered.finish(arrival) {
                self.make_ready(next, moment(self.tasks[next as usize - 1].arrival.at));
            }
            return Ok(());
        }
        task.failed_at = self.allowance.now;
        task.first_failed_at.get_or_insert(task.failed_at);
        (task.retry_at, task.decisions) = (None, 0);
        self.decide_retry(id).await
    }

    fn arrive(&mut self, id: i64) {
        if self.ordered.arrive(id, self.tasks[id as usize - 1].arrival) {
            self.make_ready(id, self.allowance.now);
        }
    }

    fn make_ready(&mut self, id: i64, ready_at: Timestamp) {
        let (task, now) = (&mut self.tasks[id as usize - 1], self.allowance.now);
        task.ready_at = ready_at;
        self.changed_at = now;
        let deadline = task.arrival.deadline.map(moment);
        self.events
            .extend(deadline.map(|deadline| Reverse((deadline.max(now), Event::Deadline, id))));
        self.backlog.add(Ready {
            position: Position {
                priority: task.arrival.priority,
                available_at: task.ready_at,
                id,
            },
            key: task.arrival.class().into(),
            task_type: task.arrival.task_type.clone(),
            flow: task.arrival.flow.clone(),
            weight: task.arrival.weight,
            attempts: task.attempts,
            deadline,
            capable: true,
        });
    }

    fn park_if_ready(&mut self, id: i64) {
        if self.backlog.remove(id, false).is_some() {
            let index = self.tasks[id as usize - 1].index;
            self.replay.parked.insert(index, DEADLINE_PASSED.into());
        }
    }
}
