//! A queue in memory. It keeps the stride state exactly as the stored functions do, and a test
//! holds the two together.

use std::collections::{BTreeSet, HashMap, HashSet, btree_set};
use std::time::Duration;

use super::flows::Flows;
use super::ready::{ReadyTasks, class_of};
use crate::Result;
use crate::claim::Allowance;
use crate::claim::backlog::Backlog;
use crate::model::Timestamp;
use crate::model::accounts::KeyFacts;
use crate::model::backlog::{
    Among, Charge, Class, ClassId, Head, Position, Ready, SMOOTHING, Tiers, Want, faded,
};
use crate::model::duration::interval;
use crate::upkeep::IDLE_CLASS;

#[derive(Default)]
pub(super) struct Memory {
    pub ready: ReadyTasks,
    /// It is kept only for a workload that has flows.
    flows: Option<Flows>,
    /// Whether the claim is one in which flows take turns.
    takes_turns: bool,
    /// The tasks that the watchdog wants started, in order.
    pub overdue: Vec<i64>,
    now: Timestamp,
    /// The types of which no task could start when the claim began.
    closed: HashSet<String>,
    classes: HashMap<ClassId, Service>,
    /// By tier, pass and turn.
    awake: BTreeSet<Rank>,
    /// Those of them that had been served since they woke, as of the last fold.
    established: BTreeSet<Rank>,
    served_since_fold: Vec<ClassId>,
    /// Sleeping classes that have gained tasks: the earliest time, and the lowest id.
    due: HashMap<ClassId, (Timestamp, i64)>,
    reports: HashMap<ClassId, Report>,
    running: HashMap<String, u32>,
}

/// As in `backlog/overdue.sql`.
const MOST_OVERDUE: usize = 128;

type Rank = (u8, i64, i64, String);

/// What a class has been given so far.
#[derive(Default)]
struct Service {
    pass: i64,
    turn: i64,
    stride: Option<u64>,
    mean_run_us: Option<f64>,
    failure_rate: f64,
    rated_at: Timestamp,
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
    pub fn new(may_close_types: bool, has_flows: bool, takes_turns: bool) -> Self {
        Self {
            ready: ReadyTasks::new(may_close_types),
            flows: has_flows.then(Flows::default),
            takes_turns,
            ..Self::default()
        }
    }

    pub fn begin_claim(&mut self, allowance: &Allowance) {
        self.closed = allowance.closed_types().map(String::from).collect();
        self.flows.iter_mut().for_each(Flows::begin_claim);
    }

    /// Takes a task out of line, to start it or not.
    pub fn remove(&mut self, id: i64, starts: bool) -> Option<Ready> {
        let task = self.ready.remove(id)?;
        if let Some(flows) = &mut self.flows {
            flows.remove(
                &class_of(&task),
                &task.flow,
                task.position,
                starts && self.takes_turns,
            );
        }
        Some(task)
    }

    /// As [`Backlog::heads`] gives them.
    fn next_tasks(&self, want: &Want, allowance: &Allowance) -> Vec<&Ready> {
        let (class, limit) = (want.class, want.limit as usize);
        let is_open = |task_type: &str| !allowance.is_closed(task_type);
        let Some(flows) = &self.flows else {
            return self.ready.of_types(class, is_open, want.after, limit);
        };
        if self.ready.of_types(class, is_open, None, 1).is_empty() {
            return Vec::new();
        }
        let task = |position: &Position| self.ready.get(position.id);
        let room = |flow: &str| allowance.flow_room(&class.key, flow);
        let wanted =
            |position: &Position| task(position).is_some_and(|task| is_open(&task.task_type));
        flows
            .in_turn(class, room, wanted, limit)
            .iter()
            .filter_map(task)
            .collect()
    }

    /// A class's oldest task after `after` whose type and flow have room.
    fn next_by_age(
        &self,
        class: &ClassId,
        after: Option<Position>,
        allowance: &Allowance,
    ) -> Option<Position> {
        let is_open = |task_type: &str| !allowance.is_closed(task_type);
        let has_room = |flow: &str| allowance.flow_room(&class.key, flow) > 0;
        let first = self.ready.of_types(class, is_open, after, 1).pop()?;
        if has_room(&first.flow) {
            return Some(first.position);
        }
        let wanted = |position: &Position| {
            self.ready
                .get(position.id)
                .is_some_and(|task| is_open(&task.task_type))
        };
        self.flows.as_ref()?.oldest(class, has_room, wanted, after)
    }

    /// How a key stands, unless upkeep would have removed its classes.
    pub fn facts(&self, key: &str, now: Timestamp) -> Option<KeyFacts> {
        let classes: Vec<_> = (0..10)
            .map(|priority| ClassId {
                priority,
                key: key.into(),
            })
            .collect();
        let oldest = classes
            .iter()
            .filter_map(|class| self.ready.of(class, None).next());
        let facts = KeyFacts {
            running: self.running.get(key).copied().unwrap_or(0),
            oldest_ready_at: oldest.map(|task| task.position.available_at).min(),
        };
        let mut idle_times = classes
            .iter()
            .filter_map(|class| self.classes.get(class)?.idle_since);
        let is_recent = idle_times.any(|since| now - since < interval(IDLE_CLASS));
        (facts.running > 0 || facts.oldest_ready_at.is_some() || is_recent).then_some(facts)
    }

    /// The keys that have a ready or a running task; some more than once.
    pub fn busy_keys(&self) -> impl Iterator<Item = &str> {
        let ready = self.ready.fronts().map(|(_, class)| &class.key);
        ready.chain(self.running.keys()).map(String::as_str)
    }

    /// Whether the next fold will wake a class.
    pub fn has_arrivals(&self) -> bool {
        !self.due.is_empty()
    }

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
            let due = self.due.entry(class.clone()).or_insert((now, id));
            *due = (due.0.min(now), due.1.min(id));
        }
        if let Some(flows) = &mut self.flows {
            flows.insert(class, &task.flow, task.position);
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
    /// Returns the classes that it woke.
    pub fn fold(&mut self, now: Timestamp, tiers: &mut Tiers) -> Vec<ClassId> {
        self.now = now;
        for class in std::mem::take(&mut self.served_since_fold) {
            let rank = self.classes[&class].rank(&class);
            self.established
                .extend(self.awake.contains(&rank).then_some(rank));
        }
        // Taken, not drained: a drain costs as much as the most that the map ever held.
        let mut due: Vec<_> = std::mem::take(&mut self.due).into_iter().collect();
        due.sort_unstable_by_key(|(_, since)| *since);
        tiers.turns += due.len() as i64;
        // Those woken together go oldest first, and ahead of all that were woken or served before.
        for (turn, (class, _)) in (-tiers.turns..).zip(&due) {
            let service = self.classes.entry(class.clone()).or_default();
            service.pass = tiers.virtual_times[class.priority as usize].max(service.pass);
            service.turn = turn;
            self.awake.insert(service.rank(class));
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
            let earlier = faded(service.failure_rate, service.rated_at, now);
            service.failure_rate = (blend(earlier, failure_rate) * 1e9).round() / 1e9;
            service.rated_at = now;
        }
        due.into_iter().map(|(class, _)| class).collect()
    }

    /// Moves every pass down by its tier's entry in `amounts`, stopping at zero.
    pub fn lower_passes(&mut self, amounts: [i64; 10]) {
        let mut awake = BTreeSet::new();
        for (class, service) in &mut self.classes {
            let was_awake = self.awake.contains(&service.rank(class));
            service.pass = (service.pass - amounts[class.priority as usize]).max(0);
            awake.extend(was_awake.then(|| service.rank(class)));
        }
        self.established = awake.iter().filter(|rank| rank.2 > 0).cloned().collect();
        self.awake = awake;
    }

    /// `None` if it can start nothing for now: its key has no room, or all its types are closed.
    fn describe(&self, (priority, _, _, key): &Rank, allowance: &Allowance) -> Option<Class> {
        if allowance.room(key) == 0 {
            return None;
        }
        let id = ClassId {
            priority: *priority,
            key: key.clone(),
        };
        if self.ready.is_shut(&id, &self.closed) {
            return None;
        }
        let service = &self.classes[&id];
        let first = Want {
            class: &id,
            after: None,
            limit: 1,
        };
        let next = self.next_tasks(&first, allowance).pop();
        // As on Postgres, a class with flows shows the age of its oldest task of any.
        let oldest = self.flows.as_ref().and(self.ready.of(&id, None).next());
        let head = next.map(|task| (oldest.unwrap_or(task).position.available_at, task.weight));
        Some(Class {
            pass: service.pass,
            is_young: service.turn <= 0,
            last_stride: service.stride,
            mean_run_us: service.mean_run_us,
            failure_rate: faded(service.failure_rate, service.rated_at, self.now),
            running: self.running.get(&id.key).copied().unwrap_or(0),
            head,
            id,
        })
    }

    /// Of the tier's least-served classes, the one that woke earliest and has not been served since.
    fn earliest_woken(&self, priority: u8, allowance: &Allowance) -> Option<Class> {
        let lowest = in_tier(&self.awake, priority)
            .find(|rank| allowance.room(&rank.3) > 0)?
            .1;
        let young = self.awake.range(
            (priority, lowest, i64::MIN, String::new())..(priority, lowest, 1, String::new()),
        );
        young.rev().find_map(|rank| self.describe(rank, allowance))
    }
}

fn in_tier(ranks: &BTreeSet<Rank>, priority: u8) -> btree_set::Range<'_, Rank> {
    let first = |priority| (priority, i64::MIN, i64::MIN, String::new());
    ranks.range(first(priority)..first(priority + 1))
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
        let next = |class: &ClassId, after| self.next_by_age(class, after, allowance);
        Ok(self.ready.oldest(open, next, after, limit))
    }

    async fn least_served(
        &mut self,
        allowance: &mut Allowance<'_>,
        among: Among,
        left: &HashSet<ClassId>,
        limit: usize,
    ) -> Result<Vec<Class>> {
        let ranks = match among {
            Among::All => self.awake.range::<Rank, _>(..),
            Among::Tier(priority) => in_tier(&self.awake, priority),
            Among::Established(priority) => in_tier(&self.established, priority),
        };
        let mut open = ranks
            .filter_map(|rank| self.describe(rank, allowance))
            .peekable();
        let fallback = match among {
            Among::Established(priority) if open.peek().is_none() => {
                self.earliest_woken(priority, allowance)
            }
            _ => None,
        };
        Ok(open
            .chain(fallback)
            .filter(|class| !left.contains(&class.id))
            .take(limit)
            .collect())
    }

    async fn heads(
        &mut self,
        allowance: &mut Allowance<'_>,
        _: Among,
        wants: &[Want<'_>],
    ) -> Result<Vec<Vec<Head>>> {
        let head = |task: &Ready| Head {
            position: task.position,
            limited_type: allowance.rulings.limited(&task.task_type),
            flow: task.flow.clone(),
        };
        let heads = wants.iter().map(|want| {
            let tasks = self.next_tasks(want, allowance);
            tasks.into_iter().map(head).collect()
        });
        Ok(heads.collect())
    }

    async fn overdue(&mut self, _: &mut Allowance<'_>) -> Result<Vec<Ready>> {
        self.overdue.retain(|id| self.ready.get(*id).is_some());
        let tasks = self.overdue.iter().filter_map(|id| self.ready.get(*id));
        Ok(tasks.take(MOST_OVERDUE).cloned().collect())
    }

    async fn lease(&mut self, ids: &[i64]) -> Result<HashSet<i64>> {
        let mut leased = HashSet::new();
        for &id in ids {
            if let Some(task) = self.remove(id, true) {
                leased.insert(id);
                *self.running.entry(task.key).or_default() += 1;
            }
        }
        self.overdue.retain(|id| !leased.contains(id));
        Ok(leased)
    }

    async fn settle(&mut self, classes: &[(ClassId, Option<Charge>)]) -> Result<()> {
        for (class, charge) in classes {
            let service = self.classes.entry(class.clone()).or_default();
            self.awake.remove(&service.rank(class));
            let was_established = self.established.remove(&service.rank(class));
            if let Some(charge) = charge {
                (service.pass, service.turn) = (charge.pass, charge.turn);
                service.stride = Some(charge.stride);
            }
            if self.ready.tidy(class, &self.closed) {
                self.awake.insert(service.rank(class));
                if was_established {
                    self.established.insert(service.rank(class));
                } else if charge.is_some() {
                    self.served_since_fold.push(class.clone());
                }
            } else {
                service.idle_since = Some(self.now);
            }
        }
        Ok(())
    }
}
