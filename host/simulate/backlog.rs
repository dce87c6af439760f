//! A queue in memory. It keeps the stride state exactly as the stored functions do, and a test
//! holds the two together.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::ready::{ReadyTasks, class_of};
use crate::Result;
use crate::claim::backlog::{Allowance, Backlog};
use crate::model::Timestamp;
use crate::model::backlog::{Charge, Class, ClassId, Position, Ready, SMOOTHING, Tiers, Want};
use crate::model::duration::interval;
use crate::upkeep::IDLE_CLASS;

#[derive(Default)]
pub(super) struct Memory {
    pub ready: ReadyTasks,
    now: Timestamp,
    classes: HashMap<ClassId, Service>,
    /// By tier, pass and turn.
    awake: BTreeSet<Rank>,
    /// Sleeping classes that have gained tasks: the earliest time, and the lowest id.
    due: HashMap<ClassId, (Timestamp, i64)>,
    reports: HashMap<ClassId, Report>,
    running: HashMap<String, u32>,
}

type Rank = (u8, i64, i64, String);

/// What a class has been given so far.
#[derive(Default)]
struct Service {
    pass: i64,
    turn: i64,
    stride: Option<u64>,
    mean_run_us: Option<f64>,
    failure_rate: f64,
    idle_since: Option<Timestamp>,
}

impl Service {
    fn rank(&self, class: &ClassId) -> Rank {
        (class.priority, self.pass, self.turn, class.key.clone())
    }
}

/// A class's outcomes since the last claim.
#[derive(Default)]
struct Report {
    executions: u32,
    failures: u32,
    run_us: f64,
}

impl Memory {
    pub fn add(&mut self, task: Ready) {
        let class = class_of(&task);
        let (now, id) = (task.position.available_at, task.position.id);
        let service = self.classes.entry(class.clone()).or_default();
        let idle_since = service.idle_since.take();
        // Upkeep would have removed the class by now.
        if idle_since.is_some_and(|since| now - since >= interval(IDLE_CLASS))
            && !self.running.contains_key(&class.key)
        {
            *service = Service::default();
        }
        if !self.awake.contains(&service.rank(&class)) {
            let due = self.due.entry(class).or_insert((now, id));
            due.1 = due.1.min(id);
        }
        self.ready.insert(task);
    }

    /// Notes that a leased task has stopped running.
    pub fn report(&mut self, class: ClassId, run: Duration, failed: bool) {
        count_down(&mut self.running, &class.key);
        let report = self.reports.entry(class).or_default();
        report.executions += 1;
        report.failures += u32::from(failed);
        report.run_us += run.as_micros() as f64;
    }

    /// Prepares a claim at `now`: wakes the classes that have gained tasks, and folds in outcomes.
    pub fn fold(&mut self, now: Timestamp, tiers: &mut Tiers) {
        self.now = now;
        // Taken, not drained: a drain costs as much as the most that the map ever held.
        let mut due: Vec<_> = std::mem::take(&mut self.due).into_iter().collect();
        due.sort_unstable_by_key(|(_, since)| *since);
        tiers.turns += due.len() as i64;
        // Those woken together go oldest first, and ahead of all that were woken or served before.
        for (turn, (class, _)) in (-tiers.turns..).zip(due) {
            let service = self.classes.entry(class.clone()).or_default();
            service.pass = tiers.virtual_times[class.priority as usize].max(service.pass);
            service.turn = turn;
            self.awake.insert(service.rank(&class));
        }
        for (class, report) in std::mem::take(&mut self.reports) {
            let service = self.classes.entry(class).or_default();
            let executions = f64::from(report.executions);
            let kept = SMOOTHING.powf(executions.min(100.0));
            let blend = |old: f64, new: f64| old * kept + new * (1.0 - kept);
            let run_us = report.run_us / executions;
            let mean = service.mean_run_us.map(|mean| blend(mean, run_us.max(1.0)));
            service.mean_run_us = mean.or(Some(run_us));
            let failure_rate = f64::from(report.failures) / executions;
            service.failure_rate = (blend(service.failure_rate, failure_rate) * 1e9).round() / 1e9;
        }
    }

    /// Moves every pass down by its tier's entry in `amounts`, stopping at zero.
    pub fn lower_passes(&mut self, amounts: [i64; 10]) {
        let mut awake = BTreeSet::new();
        for (class, service) in &mut self.classes {
            let was_awake = self.awake.contains(&service.rank(class));
            service.pass = (service.pass - amounts[class.priority as usize]).max(0);
            awake.extend(was_awake.then(|| service.rank(class)));
        }
        self.awake = awake;
    }

    fn describe(&self, id: ClassId) -> Class {
        let service = &self.classes[&id];
        let head = self.ready.of(&id, None).next();
        let head = head.map(|task| (task.position.available_at, task.weight));
        Class {
            pass: service.pass,
            last_stride: service.stride,
            mean_run_us: service.mean_run_us,
            failure_rate: service.failure_rate,
            running: self.running.get(&id.key).copied().unwrap_or(0),
            head,
            id,
        }
    }
}

/// Takes one from the key's count, and drops a count of zero.
pub(super) fn count_down(counts: &mut HashMap<String, u32>, key: &str) {
    match counts.get_mut(key) {
        Some(count @ 2..) => *count -= 1,
        _ => drop(counts.remove(key)),
    }
}

impl Backlog for Memory {
    async fn oldest(
        &mut self,
        allowance: &mut Allowance<'_>,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Ready>> {
        let open = |key: &str| allowance.room(key) > 0;
        Ok(self.ready.oldest(open, after, limit))
    }

    async fn least_served(
        &mut self,
        allowance: &mut Allowance<'_>,
        left: &HashSet<ClassId>,
        limit: usize,
    ) -> Result<Vec<Class>> {
        let open = self.awake.iter().filter(|rank| allowance.room(&rank.3) > 0);
        Ok(open
            .map(|(priority, _, _, key)| ClassId {
                priority: *priority,
                key: key.clone(),
            })
            .filter(|class| !left.contains(class))
            .take(limit)
            .map(|class| self.describe(class))
            .collect())
    }

    async fn heads(&mut self, wants: &[Want<'_>]) -> Result<Vec<Vec<Position>>> {
        let heads = wants.iter().map(|want| {
            let tasks = self.ready.of(want.class, want.after);
            tasks
                .take(want.limit as usize)
                .map(|task| task.position)
                .collect()
        });
        Ok(heads.collect())
    }

    async fn lease(&mut self, ids: &[i64]) -> Result<HashSet<i64>> {
        let mut leased = HashSet::new();
        for task in ids.iter().filter_map(|id| self.ready.remove(*id)) {
            leased.insert(task.position.id);
            *self.running.entry(task.key).or_default() += 1;
        }
        Ok(leased)
    }

    async fn settle(&mut self, classes: &[(ClassId, Option<Charge>)]) -> Result<()> {
        for (class, charge) in classes {
            let service = self.classes.entry(class.clone()).or_default();
            self.awake.remove(&service.rank(class));
            if let Some(charge) = charge {
                (service.pass, service.turn) = (charge.pass, charge.turn);
                service.stride = Some(charge.stride);
            }
            if self.ready.of(class, None).next().is_some() {
                self.awake.insert(service.rank(class));
            } else {
                service.idle_since = Some(self.now);
            }
        }
        Ok(())
    }
}
