//! One claim's turn at a view: the [`Backlog`] that the deciding code sees.

mod by_age;
mod by_pass;

use std::collections::{HashMap, HashSet};

use super::classes::{Classes, Merge};
use super::{Reader, View};
use crate::Result;
use crate::claim::Allowance;
use crate::claim::backlog::Backlog;
use crate::claim::decide;
use crate::model::Claim;
use crate::model::backlog::{Among, Charge, Class, ClassId, Head, Position, Ready, Tiers, Want};
use crate::policy::{Fairness, Guarded};
use crate::store::{Address, Queued, TaskRow};

/// How a claim's turn ended.
pub(in crate::claim) enum Served {
    /// In the order in which to start them.
    Tasks(Vec<(i64, Address)>),
    Nothing,
    /// This dispatch cannot tell, or has no room. The next one must try.
    Later,
}

struct Turn<'v, 'a> {
    view: &'v mut View<'a>,
    /// The reader of the classes that were last asked for.
    reader: usize,
    claim: &'v Claim,
    /// The tasks that the deciding code has been shown, and so may lease.
    shown: HashMap<i64, Queued>,
    /// The class and flow of those among them whose flows take turns.
    flows: HashMap<i64, (ClassId, String)>,
    /// Those that it asked for and could not have.
    refused: HashSet<i64>,
    has_skipped: bool,
    /// The dispatch can do no more for this claim, so the queue seems to end here.
    cut_short: bool,
}

impl View<'_> {
    /// Decides one claim, after all that came before it.
    pub(in crate::claim) async fn serve(
        &mut self,
        claim: &Claim,
        policy: &Guarded,
        allowance: &mut Allowance<'_>,
        tiers: &mut Tiers,
    ) -> Result<Served> {
        let reader = self.reader_for(&claim.filter, Among::All);
        self.slots_left = self.slots_left.saturating_sub(claim.max as usize);
        let slots = self.affordable(reader, claim.max);
        if slots < claim.max && !self.taken.is_empty() {
            return Ok(Served::Later);
        }
        let fairness = if self.by_age {
            Fairness::Ordering
        } else {
            Fairness::Sharing
        };
        let mut turn = Turn {
            view: self,
            reader,
            claim,
            shown: HashMap::new(),
            flows: HashMap::new(),
            refused: HashSet::new(),
            has_skipped: false,
            cut_short: false,
        };
        let ids = decide(&mut turn, policy, fairness, allowance, tiers, slots).await?;
        Ok(match (ids.is_empty(), turn.cut_short) {
            (false, _) => Served::Tasks(
                ids.into_iter()
                    .map(|id| (id, turn.shown[&id].address))
                    .collect(),
            ),
            (true, false) => Served::Nothing,
            (true, true) => Served::Later,
        })
    }

    /// How many of `slots` fit in the bytes that are left, were the policy to choose the largest tasks.
    /// Asking it for fewer is fairer than cutting off its answer.
    fn affordable(&self, reader: usize, slots: u32) -> u32 {
        let Reader { front, classes, .. } = &self.readers[reader];
        let lanes = classes.listed.iter().flat_map(|class| &class.lanes);
        let tasks = front.all().chain(lanes.flat_map(|lane| &lane.tasks));
        let mut sizes: Vec<u64> = tasks.map(|task| task.payload_bytes.into()).collect();
        if sizes.iter().sum::<u64>() <= self.bytes_left {
            return slots;
        }
        sizes.sort_unstable();
        let mut total = 0;
        let fit = sizes.iter().rev().take_while(|size| {
            total += **size;
            total <= self.bytes_left
        });
        (fit.count() as u32).clamp(1, slots)
    }
}

impl Turn<'_, '_> {
    fn classes(&self) -> &Classes {
        &self.view.readers[self.reader].classes
    }

    fn look_among(&mut self, among: Among) {
        self.reader = self.view.reader_for(&self.claim.filter, among);
    }

    fn merge<'m>(
        &'m self,
        allowance: &'m Allowance<'m>,
        from: Position,
        limit: usize,
        capable_only: bool,
    ) -> Merge<'m> {
        Merge {
            allowance,
            from,
            limit,
            capable_only,
            taken: &self.view.taken,
        }
    }

    /// Those of `ids` that the hosting server allows, and that a careful dispatch can lock.
    async fn available(&mut self, mut ids: Vec<i64>) -> Result<Vec<i64>> {
        if let Some(check) = &self.claim.eligibility {
            let mut eligible = HashSet::new();
            for TaskRow { task, .. } in self.view.tx.find(&ids).await? {
                let id = task.id;
                if check(task).await {
                    eligible.insert(id);
                }
            }
            ids.retain(|id| eligible.contains(id));
        }
        if self.view.careful && !ids.is_empty() {
            let tasks: Vec<_> = ids.iter().map(|id| (*id, self.shown[id].address)).collect();
            let locked: HashSet<i64> = self.view.tx.lock_ready(&tasks).await?.into_iter().collect();
            self.view.met_locked_task |= locked.len() < ids.len();
            ids.retain(|id| locked.contains(id));
        }
        Ok(ids)
    }
}

impl Backlog for Turn<'_, '_> {
    async fn oldest(
        &mut self,
        allowance: &mut Allowance<'_>,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Ready>> {
        self.oldest_tasks(allowance, after, limit).await
    }

    async fn skip_batches(
        &mut self,
        allowance: &mut Allowance<'_>,
        after: Position,
        size: usize,
    ) -> Result<Option<Position>> {
        self.skip_incapable_batches(allowance, after, size).await
    }

    async fn least_served(
        &mut self,
        allowance: &mut Allowance<'_>,
        among: Among,
        left: &HashSet<ClassId>,
        limit: usize,
    ) -> Result<Vec<Class>> {
        self.least_served_classes(allowance, among, left, limit)
            .await
    }

    async fn heads(
        &mut self,
        allowance: &mut Allowance<'_>,
        among: Among,
        wants: &[Want<'_>],
    ) -> Result<Vec<Vec<Head>>> {
        self.heads_of_classes(allowance, among, wants).await
    }

    async fn overdue(&mut self, allowance: &mut Allowance<'_>) -> Result<Vec<Ready>> {
        self.look_among(Among::All);
        self.view.read_overdue(self.reader, allowance).await?;
        let mut found = Vec::new();
        for row in self.view.readers[self.reader].overdue.iter().flatten() {
            for task in row
                .tasks
                .iter()
                .filter(|task| !self.view.taken.contains(&task.position.id))
            {
                self.shown.insert(task.position.id, *task);
                found.push(ready(
                    task,
                    &row.key.key,
                    &row.task_type,
                    &row.flow.name,
                    row.capable,
                ));
            }
        }
        Ok(found)
    }

    async fn lease(&mut self, ids: &[i64]) -> Result<HashSet<i64>> {
        let mut leased = HashSet::with_capacity(ids.len());
        let mut untaken = ids.to_vec();
        // A key and its type may both have named one task as overdue.
        untaken.retain(|id| !self.view.taken.contains(id));
        for id in self.available(untaken).await? {
            let bytes = self.shown[&id].payload_bytes.into();
            if bytes > self.view.bytes_left && !self.view.taken.is_empty() {
                self.cut_short = true;
                break;
            }
            self.view.bytes_left = self.view.bytes_left.saturating_sub(bytes);
            self.view.taken.insert(id);
            leased.insert(id);
            if let Some((class, flow)) = self.flows.remove(&id) {
                self.view.turns.serve(class, flow);
            }
        }
        if leased.len() < ids.len() {
            self.refused
                .extend(ids.iter().filter(|id| !leased.contains(id)));
        }
        self.view.readers[self.reader].has_taken |= !leased.is_empty();
        Ok(leased)
    }

    async fn settle(&mut self, classes: &[(ClassId, Option<Charge>)]) -> Result<()> {
        for (class, charge) in classes {
            let latest = self.view.settled.entry(class.clone()).or_default();
            if let Some(charge) = charge {
                *latest = Some(charge.clone());
                self.view
                    .readers
                    .iter_mut()
                    .for_each(|reader| reader.classes.charge(class, charge));
            }
        }
        Ok(())
    }

    fn is_cut_short(&self) -> bool {
        self.cut_short
    }
}

fn ready(task: &Queued, key: &str, task_type: &str, flow: &str, capable: bool) -> Ready {
    Ready {
        position: task.position,
        key: key.into(),
        task_type: task_type.into(),
        flow: flow.into(),
        weight: task.weight,
        attempts: task.attempts,
        deadline: task.deadline,
        capable,
    }
}
