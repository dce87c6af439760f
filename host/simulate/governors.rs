//! A run's governors, with their whole books in memory.

use std::mem;

use super::Replay;
use super::backlog::Memory;
use crate::claim::Allowance;
use crate::govern::{Book, SPACING, Scene};
use crate::model::Timestamp;
use crate::model::accounts::UsageEntry;
use crate::model::duration::interval;
use crate::model::rulings::Kind;
use crate::policy::{Fault, Policy};

pub(super) struct Governors {
    all: Vec<Governor>,
    usage: Vec<UsageEntry>,
    ticked_at: Option<Timestamp>,
}

struct Governor {
    policy: Policy,
    book: Book,
    faults: Vec<Fault>,
}

impl Governors {
    pub fn new(policies: &[Policy]) -> Self {
        let governor = |(number, policy): (i64, &Policy)| {
            let mut book = Book::new(number, false, Vec::new());
            book.show_all([].into_iter(), Timestamp::UNIX_EPOCH);
            Governor {
                policy: policy.clone(),
                book,
                faults: Vec::new(),
            }
        };
        Self {
            all: (0..).zip(policies).map(governor).collect(),
            usage: Vec::new(),
            ticked_at: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Notes a start, an outcome, or a key that has become ready.
    pub fn note(&mut self, entry: impl FnOnce() -> UsageEntry) {
        if !self.is_empty() {
            self.usage.push(entry());
        }
    }

    /// When the next tick is due. A review alone makes none while no task waits for it.
    pub fn next_tick(&self, backlog: &Memory, now: Timestamp) -> Option<Timestamp> {
        let review = self
            .trusted()
            .filter_map(|governor| governor.book.next_due())
            .min()?;
        let due = match !self.usage.is_empty() || backlog.has_arrivals() {
            true => now,
            false if backlog.ready.is_empty() => return None,
            false => review,
        };
        Some(
            self.ticked_at
                .map_or(due, |last| due.max(last + interval(SPACING))),
        )
    }

    /// Shows each governor all that is due, and applies its rulings.
    pub async fn tick(&mut self, backlog: &Memory, allowance: &mut Allowance<'_>) {
        let (usage, now) = (mem::take(&mut self.usage), allowance.now);
        self.ticked_at = Some(now);
        for governor in self.all.iter_mut().filter(|governor| governor.is_trusted()) {
            governor.book.record(&usage, now);
            while governor.book.next_due().is_some_and(|due| due <= now) {
                if let Err(fault) = governor.tick(backlog, allowance).await {
                    governor.faults.push(fault);
                    break;
                }
            }
            if !governor.is_trusted() {
                allowance.rulings.dismiss(governor.book.governor);
            }
        }
    }

    pub fn into_faults(self) -> Vec<Fault> {
        self.all
            .into_iter()
            .flat_map(|governor| governor.faults)
            .collect()
    }

    fn trusted(&self) -> impl Iterator<Item = &Governor> {
        self.all.iter().filter(|governor| governor.is_trusted())
    }
}

impl Governor {
    fn is_trusted(&self) -> bool {
        self.faults.len() < Replay::MAX_FAULTS
    }

    async fn tick(&mut self, backlog: &Memory, allowance: &mut Allowance<'_>) -> Result<(), Fault> {
        let now = allowance.now;
        let facts = |key: String| backlog.facts(&key, now).map(|facts| (key, facts));
        let scene = Scene {
            queue: allowance.queue,
            now,
            controls: &allowance.controls,
            keys: &self
                .book
                .due(Kind::Key, now)
                .into_iter()
                .filter_map(facts)
                .collect(),
            rulings: &allowance.rulings,
            heads: backlog.ready.heads(|_| true),
        };
        let verdict = self.book.tick(&self.policy, &scene).await?;
        allowance.rulings.add(verdict.ruled);
        for subject in &verdict.lifted {
            allowance.rulings.lift(self.book.governor, subject);
        }
        if verdict.must_show_all {
            self.book.show_all(backlog.busy_keys(), now);
        }
        Ok(())
    }
}
