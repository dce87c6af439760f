//! The watchdog's look at a queue in memory.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::backlog::Memory;
use super::ready::ReadyTasks;
use crate::claim::Allowance;
use crate::model::duration::interval;
use crate::model::rulings::Subject;
use crate::model::{Patience, Stall, Timestamp};
use crate::policy::Fairness;
use crate::watchdog::{Waiting, Watch, pause};

pub(super) struct Watchdog {
    patience: Patience,
    fairness: Fairness,
    /// Each key's last start.
    pub started_at: HashMap<String, Timestamp>,
    pub next_look: Timestamp,
    /// What the last look would have started a task for.
    sighted: HashSet<Subject>,
}

impl Watchdog {
    pub fn new(max_stall: Duration, fairness: Fairness) -> Self {
        Self {
            patience: Patience {
                policy: max_stall,
                governors: Vec::new(),
            },
            fairness,
            started_at: HashMap::new(),
            next_look: Timestamp::UNIX_EPOCH,
            sighted: HashSet::new(),
        }
    }

    /// Names the overdue tasks in `backlog`, and returns their stalls.
    pub fn look(
        &mut self,
        backlog: &mut Memory,
        allowance: &Allowance,
        claimed_at: Timestamp,
    ) -> Vec<Stall> {
        self.next_look = allowance.now + interval(pause(self.patience.policy));
        let mut stalls = self.find(&backlog.ready, allowance, claimed_at);
        stalls.retain(|stall| stall.rescue.is_some());
        stalls.sort_by(|a, b| (a.since, &a.subject).cmp(&(b.since, &b.subject)));

        let sighted = stalls.iter().map(|stall| stall.subject.clone()).collect();
        let earlier = std::mem::replace(&mut self.sighted, sighted);
        // As in the engine, an ordering policy gets until the next look.
        stalls
            .retain(|stall| self.fairness == Fairness::Sharing || earlier.contains(&stall.subject));
        backlog.overdue = stalls.iter().filter_map(|stall| stall.rescue).collect();
        stalls
    }

    fn find(&self, ready: &ReadyTasks, allowance: &Allowance, claimed_at: Timestamp) -> Vec<Stall> {
        let fronts = ready.heads(|key| allowance.room(key) > 0);
        let watch = Watch {
            allowance,
            patience: &self.patience,
            fairness: self.fairness,
            claimed_at,
            fronts,
        };
        let cutoff = claimed_at - interval(self.patience.policy);
        let (mut stalls, mut judged) = (Vec::new(), HashSet::new());
        for (_, class) in ready
            .fronts()
            .filter(|(front, _)| front.available_at <= cutoff)
        {
            let open = ready.of_types(class, |task_type| !allowance.is_closed(task_type), None, 1);
            if let Some(task) = open.first().filter(|_| judged.insert(&class.key)) {
                let started_at = self.started_at.get(&class.key).copied();
                let waiting = Waiting {
                    key: &class.key,
                    started_at,
                    task: task.position,
                    task_type: &task.task_type,
                    flow: &task.flow,
                };
                stalls.extend(watch.judge_key(&waiting));
            }
        }
        for closure in watch.long_closed() {
            let is_closed =
                |task_type: &str| closure.task_type().is_none_or(|closed| closed == task_type);
            let open = ready
                .fronts()
                .filter(|(_, class)| allowance.room(&class.key) > 0);
            let firsts = open.flat_map(|(_, class)| ready.of_types(class, is_closed, None, 1));
            let oldest = firsts
                .map(|task| (task.position.available_at, task.position.id))
                .min();
            stalls.extend(
                oldest.and_then(|(ready_at, id)| watch.judge_closure(closure, (id, ready_at))),
            );
        }
        stalls
    }
}
