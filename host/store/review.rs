//! Rewrites holds and passes after a change of settings or policy. It needs the queue's lock.

use sqlx::Row;

use super::rows::column;
use super::{Result, Tx, sql};
use crate::model::backlog::Tiers;

/// A key, or `*`, whose settings have changed.
pub(crate) struct ChangedKey {
    pub key: String,
    pub weight: bool,
    /// A cap, a rate or a pause.
    pub limits: bool,
}

impl Tx<'_> {
    /// What has changed since the last call for this queue.
    pub async fn take_key_changes(&mut self, queue: &str) -> Result<Vec<ChangedKey>> {
        self.all(sql!("review/take_changes").bind("queue", queue), |row| {
            Ok(ChangedKey {
                key: row.try_get("key")?,
                weight: row.try_get("weight")?,
                limits: row.try_get("limits")?,
            })
        })
        .await
    }

    /// Ends the holds on `keys`, or with `None` on every key.
    pub async fn end_holds(&mut self, queue: &str, keys: Option<&[String]>) -> Result<()> {
        let query = sql!("review/end_holds")
            .bind("queue", queue)
            .bind("keys", keys);
        self.run(query).await.map(drop)
    }

    /// The keys of the next `limit` classes that have a debt, in order.
    pub async fn indebted_keys(
        &mut self,
        queue: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<String>> {
        let query = sql!("review/indebted_keys")
            .bind("queue", queue)
            .bind("after", after)
            .bind("limit", limit as i64);
        let mut keys = self.all(query, |row| row.try_get("class_key")).await?;
        keys.dedup();
        Ok(keys)
    }

    /// Rescales the keys' debts to these weights; `None` is the weight that a task asked for.
    pub async fn reweigh(&mut self, queue: &str, weights: &[(&str, Option<u16>)]) -> Result<()> {
        let query = sql!("review/reweigh")
            .bind("queue", queue)
            .bind("keys", column(weights, |(key, _)| *key))
            .bind(
                "weights",
                column(weights, |(_, weight)| weight.map(|weight| weight as i16)),
            );
        self.run(query).await.map(drop)
    }

    /// Lowers every pass by its tier's virtual time, or under a `new_policy` to zero.
    pub async fn reset_passes(
        &mut self,
        queue: &str,
        tiers: &Tiers,
        new_policy: Option<i64>,
    ) -> Result<()> {
        // It is rare, and cannot go in pages: half the passes would be in other units.
        self.script("SET LOCAL statement_timeout = 0").await?;
        let query = sql!("review/reset_passes")
            .bind("queue", queue)
            .bind("virtual_times", tiers.virtual_times)
            .bind("new_policy", new_policy);
        self.run(query).await.map(drop)
    }
}
