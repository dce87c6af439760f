//! One call of a governor: what it is shown, and what becomes of its answer.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::Book;
use crate::model::accounts::{Account, KeyFacts};
use crate::model::duration::unix_millis;
use crate::model::rulings::{Kind, Ruling, Rulings, Subject};
use crate::model::{Controls, Timestamp, seed};
use crate::policy::governing::{self, Decision, Limits, Tick};
use crate::policy::{Fault, Policy};

const SOONEST_REVIEW: TimeDelta = TimeDelta::seconds(1);
const LATEST_REVIEW: TimeDelta = TimeDelta::hours(1);

/// How long a ruling outlives a review that does not come.
const GRACE: TimeDelta = TimeDelta::seconds(10);

/// How a queue stands at a tick.
pub(crate) struct Scene<'a> {
    pub queue: &'a str,
    pub now: Timestamp,
    /// Of the keys that are due.
    pub controls: &'a Controls,
    /// Of those among them that have had a task within the hour.
    pub keys: &'a HashMap<String, KeyFacts>,
    /// For what is running.
    pub rulings: &'a Rulings,
    /// By priority, when its oldest task became ready.
    pub heads: [Option<Timestamp>; 10],
}

/// What one tick changes in the rulings.
#[derive(Default)]
pub(crate) struct Verdict {
    pub ruled: Vec<Ruling>,
    pub lifted: Vec<Subject>,
    /// Keys without a ruling have become limited, so every key with work must get its own.
    pub must_show_all: bool,
}

impl Book {
    /// Shows the governor what is due. After a fault, the book is as it was.
    pub async fn tick(&mut self, governor: &Policy, scene: &Scene<'_>) -> Result<Verdict, Fault> {
        let now = scene.now;
        let is_active = |key: &String| {
            scene.keys.contains_key(key)
                || !self.account(&Kind::Key.named(key), now).tally.is_empty()
        };
        let (active, dormant): (Vec<_>, Vec<_>) =
            self.due(Kind::Key, now).into_iter().partition(is_active);
        let tick = self.describe(active, scene);
        let decision = governor.govern(&tick).await?;

        let mut verdict = self.enter(tick, decision, now);
        for key in dormant.iter().map(|key| Kind::Key.named(key)) {
            self.shelve(key.clone(), now);
            verdict.lifted.push(key);
        }
        Ok(verdict)
    }

    fn describe(&self, keys: Vec<String>, scene: &Scene) -> Tick {
        let now = scene.now;
        let key = |name: String| {
            let account = self.account(&Kind::Key.named(&name), now);
            let facts = scene.keys.get(&name).cloned().unwrap_or_default();
            governing::Key {
                attributes: scene.controls.attributes(&name),
                usage: usage(&account, facts.running),
                oldest_ready_at: facts.oldest_ready_at.map(unix_millis),
                memo: account.memo,
                name,
            }
        };
        let task_type = |name: String| {
            let account = self.account(&Kind::Type.named(&name), now);
            let usage = usage(&account, scene.rulings.running_of_type(&name));
            governing::TaskType {
                name,
                usage,
                memo: account.memo,
            }
        };
        let tier = |(priority, head): (u8, Option<Timestamp>)| {
            Some(governing::Tier {
                priority,
                oldest_ready_at: unix_millis(head?),
            })
        };
        let queue = self.account(&Kind::Queue.named(""), now);
        Tick {
            now: unix_millis(now),
            seed: seed(now.timestamp_millis(), 0),
            queue: scene.queue.into(),
            usage: usage(&queue, scene.rulings.running()),
            tiers: (0..).zip(scene.heads).filter_map(tier).collect(),
            keys: keys.into_iter().map(key).collect(),
            task_types: self
                .due(Kind::Type, now)
                .into_iter()
                .map(task_type)
                .collect(),
            memo: queue.memo,
        }
    }

    /// Keeps the memos, and gives the rulings. One that says nothing needs no row, and costs claims nothing.
    fn enter(&mut self, tick: Tick, decision: Decision, now: Timestamp) -> Verdict {
        let limits_unruled = decision.unruled.are_set();
        let mut verdict = Verdict {
            must_show_all: self.omits_rulings && limits_unruled,
            ..Verdict::default()
        };
        self.omits_rulings = !limits_unruled;
        let governor = self.governor;
        let ruling = |subject: &Subject, limits: Limits, review_at: Timestamp| Ruling {
            kind: subject.kind,
            name: subject.name.clone(),
            governor,
            price: 1.0,
            max_running: limits.max_running,
            starts_left: limits.max_starts,
            reserves: None,
            reason: limits.reason,
            lapses_at: review_at + GRACE,
            idle_since: now,
            meter: None,
            spent: false,
        };

        for (key, answer) in tick.keys.iter().zip(decision.keys) {
            let (key, review_at) = (
                Kind::Key.named(&key.name),
                review_time(answer.review_at, now),
            );
            verdict.add(
                Ruling {
                    price: answer.price,
                    ..ruling(&key, answer.limits, review_at)
                },
                limits_unruled,
            );
            self.shown(key, answer.memo, Some(review_at), now);
        }
        for (task_type, answer) in tick.task_types.iter().zip(decision.task_types) {
            let (task_type, review_at) = (
                Kind::Type.named(&task_type.name),
                review_time(answer.review_at, now),
            );
            let is_reviewed = answer.limits.are_set()
                || now - self.account(&task_type, now).active_at < LATEST_REVIEW;
            verdict.add(ruling(&task_type, answer.limits, review_at), false);
            self.shown(
                task_type,
                answer.memo,
                is_reviewed.then_some(review_at),
                now,
            );
        }

        let (queue, review_at) = (Kind::Queue.named(""), review_time(decision.review_at, now));
        let mut reserves = [0; 10];
        for reserve in decision.reserves {
            reserves[usize::from(reserve.priority)] = reserve.per_thousand;
        }
        let reserves = (reserves != [0; 10]).then_some(reserves);
        verdict.add(
            Ruling {
                reserves,
                ..ruling(&queue, decision.queue, review_at)
            },
            false,
        );
        verdict.add(
            ruling(&Kind::Unruled.named(""), decision.unruled, review_at),
            false,
        );
        self.shown(queue, decision.memo, Some(review_at), now);
        verdict
    }
}

impl Verdict {
    fn add(&mut self, ruling: Ruling, even_if_silent: bool) {
        if even_if_silent || ruling.has_limits() || ruling.price != 1.0 || ruling.reserves.is_some()
        {
            self.ruled.push(ruling);
        } else {
            self.lifted.push(ruling.kind.named(&ruling.name));
        }
    }
}

fn usage(account: &Account, running: u32) -> governing::Usage {
    let tally = &account.tally;
    let failures = |(kind, count): (&String, &u32)| governing::Failures {
        kind: kind.clone(),
        count: *count,
    };
    governing::Usage {
        since: unix_millis(account.since),
        started: tally.started,
        done: tally.done,
        failed: tally.failed.iter().map(failures).collect(),
        run_us: tally.run_us,
        cost: tally.cost,
        running,
    }
}

fn review_time(asked: u64, now: Timestamp) -> Timestamp {
    let asked = i64::try_from(asked)
        .ok()
        .and_then(Timestamp::from_timestamp_millis);
    asked
        .unwrap_or(Timestamp::MAX_UTC)
        .clamp(now + SOONEST_REVIEW, now + LATEST_REVIEW)
}
