//! The [`Backlog`] of a claim's transaction.

use std::collections::{HashMap, HashSet};

use super::backlog::{Allowance, Backlog};
use crate::Result;
use crate::model::Task;
use crate::model::backlog::{Charge, Class, ClassId, Position, Ready, Want};
use crate::store::{Address, Reach, TaskRow, Tx};

pub(super) struct Stored<'a> {
    pub tx: &'a mut Tx<'static>,
    pub reach: Reach<'a>,
    pub leased: Vec<Task>,
    /// Of the tasks that this claim may yet try. They spare each lease a search of the index.
    addresses: HashMap<i64, Address>,
}

impl<'a> Stored<'a> {
    pub fn new(tx: &'a mut Tx<'static>, reach: Reach<'a>) -> Self {
        Self {
            tx,
            reach,
            leased: Vec::new(),
            addresses: HashMap::new(),
        }
    }
}

impl Backlog for Stored<'_> {
    async fn oldest(
        &mut self,
        allowance: &Allowance<'_>,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Ready>> {
        let (held, only) = (allowance.held(), allowance.controls.exempt_from_pause());
        let tasks = self
            .tx
            .oldest(self.reach, (&held, only.as_deref()), after, limit)
            .await?;
        self.addresses.reserve(tasks.len());
        let note = |(task, address): (Ready, _)| {
            if task.capable {
                self.addresses.insert(task.position.id, address);
            }
            task
        };
        Ok(tasks.into_iter().map(note).collect())
    }

    async fn least_served(
        &mut self,
        allowance: &Allowance<'_>,
        left: &[ClassId],
        limit: usize,
    ) -> Result<Vec<Class>> {
        let (held, only) = (allowance.held(), allowance.controls.exempt_from_pause());
        Ok(self
            .tx
            .least_served(self.reach, (&held, only.as_deref()), left, limit)
            .await?)
    }

    async fn heads(&mut self, wants: &[Want<'_>]) -> Result<Vec<Vec<Position>>> {
        let heads = self.tx.heads(self.reach, wants).await?;
        self.addresses.reserve(heads.iter().map(Vec::len).sum());
        let mut note = |(position, address): (Position, _)| {
            self.addresses.insert(position.id, address);
            position
        };
        let positions = |tasks: Vec<_>| tasks.into_iter().map(&mut note).collect();
        Ok(heads.into_iter().map(positions).collect())
    }

    async fn lease(&mut self, ids: &[i64]) -> Result<HashSet<i64>> {
        let claim = self.reach.claim;
        let located = ids.iter().filter_map(|id| self.addresses.remove_entry(id));
        let mut tries: Vec<_> = located.collect();
        if let Some(check) = &claim.eligibility {
            let mut eligible = HashSet::new();
            for TaskRow { task, .. } in self.tx.find(ids).await? {
                let id = task.id;
                if check(task).await {
                    eligible.insert(id);
                }
            }
            tries.retain(|(id, _)| eligible.contains(id));
        }
        if tries.is_empty() {
            return Ok(HashSet::new());
        }
        let tasks = self.tx.lease(claim, tries).await?;
        let taken = tasks.iter().map(|task| task.id).collect();
        self.leased.extend(tasks);
        Ok(taken)
    }

    async fn settle(&mut self, classes: &[(ClassId, Option<Charge>)]) -> Result<()> {
        self.tx
            .settle(&self.reach.claim.queue, self.reach.now, classes)
            .await?;
        Ok(())
    }
}
