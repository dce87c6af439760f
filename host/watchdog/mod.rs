//! The watchdog: finds what has had work but no start for too long, and says why.
//!
//! Where a policy or a governor is the cause, it names one task, which the next claim starts whatever
//! they say. This file is the judgement, which the simulator shares; [`round`] applies it on Postgres.

pub(crate) mod round;

use std::time::Duration;

use crate::claim::Allowance;
use crate::model::backlog::Position;
use crate::model::duration::interval;
use crate::model::rulings::{Kind, Ruling, Subject, holding};
use crate::model::{Patience, Stall, StallCause, Timestamp};
use crate::policy::Fairness;

/// How often to look, given the shortest `max_stall`.
pub(crate) fn pause(least_patience: Duration) -> Duration {
    (least_patience / 2).min(Duration::from_secs(30))
}

/// One look at one queue.
pub(crate) struct Watch<'a> {
    pub allowance: &'a Allowance<'a>,
    pub patience: &'a Patience,
    pub fairness: Fairness,
    /// Waiting counts only up to the last claim: with no worker asking, nothing is passed over.
    pub claimed_at: Timestamp,
    /// By priority, when the oldest task of a key that is not held became ready.
    pub fronts: [Option<Timestamp>; 10],
}

/// A key with ready work, and its most urgent task.
pub(crate) struct Waiting<'a> {
    pub key: &'a str,
    pub started_at: Option<Timestamp>,
    pub task: Position,
    pub task_type: &'a str,
    pub flow: &'a str,
}

impl Watch<'_> {
    pub fn judge_key(&self, waiting: &Waiting) -> Option<Stall> {
        let Self {
            allowance,
            patience,
            ..
        } = self;
        let &Waiting { key, task, .. } = waiting;
        let running = allowance.usage.running(key);
        let holders = holding(allowance.rulings.on_key(key, running, allowance.now));
        let (urgent, own) = self.fronts.split_at(task.priority.into());

        let (cause, limit) = if !allowance.operators_admit(key, waiting.task_type, waiting.flow) {
            (StallCause::Limit, patience.policy)
        } else if allowance.queue_room() == 0 || allowance.is_closed(waiting.task_type) {
            // One start for all its keys together is enough.
            return None;
        } else if let Some(limit) = self.patience_with(holders) {
            (StallCause::Governor, limit)
        } else if urgent.iter().any(Option::is_some) {
            (StallCause::Tier, patience.policy)
        } else {
            let is_behind = own[0].is_some_and(|front| front < task.available_at);
            let cause = match self.fairness {
                Fairness::Ordering if is_behind => StallCause::Backlog,
                Fairness::Sharing if running > 0 => StallCause::Running,
                Fairness::Ordering | Fairness::Sharing => StallCause::Policy,
            };
            (cause, patience.policy)
        };
        let since = waiting
            .started_at
            .map_or(task.available_at, |at| at.max(task.available_at));
        let rescue = matches!(cause, StallCause::Policy | StallCause::Governor).then_some(task.id);
        self.has_waited(since, limit).then(|| Stall {
            subject: Kind::Key.named(key),
            since,
            cause,
            rescue,
        })
    }

    /// The queue and the types that governors have kept closed for too long, each with how long they may.
    pub fn long_closed(&self) -> Vec<Closure> {
        let (rulings, now) = (&self.allowance.rulings, self.allowance.now);
        let closure = |subject, holders: Vec<&Ruling>| {
            if holders.iter().any(|ruling| ruling.is_operators()) {
                return None;
            }
            let since = holders.iter().map(|ruling| ruling.idle_since).max()?;
            let limit = self.patience_with(holders.into_iter())?;
            Some(Closure {
                subject,
                since,
                limit,
            })
        };
        let of_type = |name| {
            closure(
                Kind::Type.named(name),
                holding(rulings.on_type(name, now)).collect(),
            )
        };
        let mut closures = match closure(
            Kind::Queue.named(""),
            holding(rulings.on_queue(now)).collect(),
        ) {
            Some(queue) => vec![queue],
            None => rulings.types().filter_map(of_type).collect(),
        };
        closures.retain(|closure| self.has_waited(closure.since, closure.limit));
        closures
    }

    /// Judges a closure by the oldest task that it holds, and when that became ready.
    pub fn judge_closure(
        &self,
        closure: Closure,
        (task, ready_at): (i64, Timestamp),
    ) -> Option<Stall> {
        let Closure {
            subject,
            since,
            limit,
        } = closure;
        let since = since.max(ready_at);
        self.has_waited(since, limit).then_some(Stall {
            subject,
            since,
            cause: StallCause::Governor,
            rescue: Some(task),
        })
    }

    /// A task is started against several governors only when all have had their time.
    fn patience_with<'r>(&self, holders: impl Iterator<Item = &'r Ruling>) -> Option<Duration> {
        holders
            .map(|ruling| self.patience.of_governor(ruling.governor))
            .max()
    }

    fn has_waited(&self, since: Timestamp, limit: Duration) -> bool {
        self.claimed_at - since >= interval(limit)
    }
}

/// A type or the queue, of which governors let nothing start.
pub(crate) struct Closure {
    subject: Subject,
    since: Timestamp,
    limit: Duration,
}

impl Closure {
    /// `None` if it is the whole queue.
    pub fn task_type(&self) -> Option<&str> {
        (self.subject.kind == Kind::Type).then_some(&self.subject.name)
    }
}
