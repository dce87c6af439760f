//! Replays the history, and holds it against the guarantees and against what clients were told.

use std::collections::{HashMap, HashSet};

use turnwise::Timestamp;

use super::history::{Change, Counts, Execution, History, Journal, count};
use super::run::{CAP, CAPPED, FLOW_CAP, LIMITED_TYPE, TYPE_CAP};
use super::sequences;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    EveryTaskEnds,
    LeasesNeverOverlap,
    NoLeaseIsForgotten,
    StaleOutcomesAreRefused,
    CapsHold,
    EachParkHasOneEvent,
    EveryQueueGoesOn,
    OrderHolds,
    EachBatchHasOneThen,
    EachTickComesOnce,
    NothingElseBreaks,
}

#[derive(Default)]
pub struct Verdict {
    pub violations: Vec<(Rule, String)>,
    pub counts: Counts,
}

pub fn check(history: &History, journal: &Journal) -> Verdict {
    let mut replay = Replay::default();
    replay.verdict.counts = journal.counts.clone();
    for change in &history.changes {
        replay.apply(change);
    }
    replay.check_tasks(history, journal);
    replay.check_replies(journal);
    sequences::check(history, journal, &mut replay.verdict);
    replay.verdict
}

/// The caps that a task counts against, each by a name.
fn caps_on(task: &Change) -> impl Iterator<Item = (String, u32)> + use<> {
    let Change {
        queue, key, flow, ..
    } = task;
    let caps = [
        (key == CAPPED).then(|| (format!("key {key}"), CAP)),
        (!flow.is_empty()).then(|| (format!("flow {queue} {key} {flow}"), FLOW_CAP)),
        (task.task_type == LIMITED_TYPE).then(|| (format!("type {queue}"), TYPE_CAP)),
    ];
    caps.into_iter().flatten()
}

#[derive(Default)]
struct Replay<'a> {
    latest: HashMap<i64, &'a Change>,
    /// Every end that a lease was ever given.
    promises: HashSet<(Execution, Timestamp)>,
    endings: HashMap<Execution, &'a str>,
    parks: HashMap<i64, usize>,
    running_under_cap: HashMap<String, u32>,
    verdict: Verdict,
}

impl Verdict {
    pub fn require(&mut self, holds: bool, rule: Rule, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.violations.push((rule, otherwise()));
        }
    }
}

impl<'a> Replay<'a> {
    fn apply(&mut self, change: &'a Change) {
        let task = change.execution.task;
        let before = self.latest.insert(task, change);
        let held = before.filter(|before| before.state == "leased");
        let is_leased = change.state == "leased";
        let is_heartbeat = is_leased && held.is_some_and(|held| held.execution == change.execution);
        self.promises
            .extend(change.leased_until.map(|until| (change.execution, until)));
        if is_heartbeat {
            return;
        }
        if let Some(held) = held {
            self.end_lease(held, change);
        }
        if is_leased {
            self.start_lease(change);
        }
        if change.state == "parked" {
            *self.parks.entry(task).or_default() += 1;
            count(&mut self.verdict.counts, "parks");
        }
    }

    fn start_lease(&mut self, change: &Change) {
        count(&mut self.verdict.counts, "leases");
        for (name, cap) in caps_on(change) {
            let running = self.running_under_cap.entry(name.clone()).or_default();
            *running += 1;
            if *running == cap {
                count(&mut self.verdict.counts, "starts that filled a cap");
            }
            self.verdict.require(*running <= cap, Rule::CapsHold, || {
                format!("{running} of {name} ran at once after {change:?}")
            });
        }
    }

    fn end_lease(&mut self, held: &Change, change: &'a Change) {
        for (name, _) in caps_on(held) {
            *self.running_under_cap.entry(name).or_insert(1) -= 1;
        }
        let ending = match (change.state.as_str(), change.outcome.as_deref()) {
            ("done", _) => "completed",
            ("cancelled", _) => "cancelled",
            (_, Some(reported @ ("failed" | "released"))) => reported,
            _ => "taken back",
        };
        self.endings.insert(held.execution, ending);
        if ending == "taken back" {
            count(&mut self.verdict.counts, "leases expired");
            let ran_out = held.leased_until <= Some(change.at);
            self.verdict.require(ran_out, Rule::LeasesNeverOverlap, || {
                format!("{held:?} was cut short by {change:?}")
            });
        }
    }

    /// Also covers tasks that were committed but whose acknowledgement was lost.
    fn check_tasks(&mut self, history: &History, journal: &Journal) {
        let verdict = &mut self.verdict;
        let known = journal.acknowledged.iter().chain(self.latest.keys());
        for task in known
            .chain(history.park_events.keys())
            .collect::<HashSet<_>>()
        {
            let last = self.latest.get(task);
            match last.map(|last| last.state.as_str()) {
                Some("done") => count(&mut verdict.counts, "tasks done"),
                Some("parked") => count(&mut verdict.counts, "tasks parked"),
                Some("cancelled") => count(&mut verdict.counts, "tasks cancelled"),
                _ => {
                    let problem = format!("task {task} was last seen as {last:?}");
                    verdict.violations.push((Rule::EveryTaskEnds, problem));
                }
            }
            let (parks, events) = (self.parks.get(task), history.park_events.get(task));
            verdict.require(parks == events, Rule::EachParkHasOneEvent, || {
                format!("task {task} has {parks:?} parks and {events:?} events")
            });
        }
    }

    fn check_replies(&mut self, journal: &Journal) {
        let verdict = &mut self.verdict;
        let mut holders = HashSet::new();
        for lease in &journal.granted {
            verdict.require(holders.insert(lease.0), Rule::LeasesNeverOverlap, || {
                format!("{lease:?} was handed out twice")
            });
            verdict.require(
                self.promises.contains(lease),
                Rule::NoLeaseIsForgotten,
                || format!("{lease:?} was handed out, but the database does not know it"),
            );
        }
        let known: HashSet<_> = self
            .promises
            .iter()
            .map(|(execution, _)| execution)
            .collect();
        for execution in &journal.worked {
            verdict.require(known.contains(execution), Rule::NoLeaseIsForgotten, || {
                format!("{execution:?} was run, but the database does not know it")
            });
        }
        let stale = Rule::StaleOutcomesAreRefused;
        for lease in &journal.extended {
            verdict.require(self.promises.contains(lease), stale, || {
                format!("a heartbeat was accepted for {lease:?}, which did not hold its task")
            });
        }
        for (execution, outcome) in &journal.accepted {
            let ending = self.endings.get(execution);
            verdict.require(ending == Some(outcome), stale, || {
                format!("{execution:?} was accepted as {outcome}, but ended as {ending:?}")
            });
        }
        for (execution, _) in self.endings.iter().filter(|(_, end)| **end == "completed") {
            verdict.require(journal.worked.contains(execution), stale, || {
                format!("{execution:?} was completed, but not by its holder")
            });
        }
        let stalls = journal.stalls.iter().cloned();
        verdict
            .violations
            .extend(stalls.map(|stall| (Rule::EveryQueueGoesOn, stall)));
        let surprises = journal.surprises.iter().cloned();
        let surprises = surprises.map(|surprise| (Rule::NothingElseBreaks, surprise));
        verdict.violations.extend(surprises);
    }
}
