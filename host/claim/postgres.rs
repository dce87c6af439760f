//! The [`Backlog`] of a claim's transaction.

use std::collections::HashSet;

use super::backlog::{Allowance, Backlog};
use crate::Result;
use crate::model::Task;
use crate::model::backlog::{Charge, Class, ClassId, Position, Ready, Want};
use crate::store::{Reach, Tx};

pub(super) struct Stored<'a> {
    pub tx: &'a mut Tx<'static>,
    pub reach: Reach<'a>,
    pub leased: Vec<Task>,
}

impl Backlog for Stored<'_> {
    async fn oldest(
        &mut self,
        allowance: &Allowance<'_>,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Ready>> {
        let (held, only) = (allowance.held(), allowance.controls.exempt_from_pause());
        Ok(self
            .tx
            .oldest(self.reach, (&held, only.as_deref()), after, limit)
            .await?)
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

    async fn heads(&mut self, wants: &[Want<'_>]) -> Result<Vec<Ready>> {
        Ok(self.tx.heads(self.reach, wants).await?)
    }

    async fn lease(&mut self, ids: &[i64]) -> Result<HashSet<i64>> {
        let claim = self.reach.claim;
        let mut eligible = Vec::new();
        let ids = match &claim.eligibility {
            None => ids,
            Some(check) => {
                for (task, _) in self.tx.find(ids).await? {
                    let id = task.id;
                    if check(task).await {
                        eligible.push(id);
                    }
                }
                &eligible
            }
        };
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        let tasks = self.tx.lease(ids, claim.lease).await?;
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
