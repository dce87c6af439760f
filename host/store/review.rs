//! Rewrites holds and passes after a change of settings or policy. It needs the queue's lock.

use sqlx::Row;

use super::governors::rulings;
use super::keys::layers;
use super::rows::{column, to_json};
use super::{Result, Tx, sql};
use crate::model::backlog::Tiers;
use crate::model::rulings::Ruling;
use crate::model::{Layer, Timestamp};

/// A key, or `*`, whose settings have changed.
pub(crate) struct ChangedKey {
    pub key: String,
    pub weight: bool,
    /// A cap, a rate or a pause.
    pub limits: bool,
    pub flow_cap: bool,
}

/// Operators' limits on one queue and its types.
pub(crate) struct LimitsInForce {
    pub now: Timestamp,
    /// The key of each is a type, or empty for the whole queue.
    pub layers: Vec<Layer>,
    /// What the last review made of them.
    pub rulings: Vec<Ruling>,
    /// Whether the queue has caps on flows but does not count their leases, or the other way round.
    pub miscounts_flows: bool,
}

impl Tx<'_> {
    /// What has changed since the last call for this queue.
    pub async fn take_key_changes(&mut self, queue: &str) -> Result<Vec<ChangedKey>> {
        self.all(sql!("review/take_changes").bind("queue", queue), |row| {
            Ok(ChangedKey {
                key: row.try_get("key")?,
                weight: row.try_get("weight")?,
                limits: row.try_get("limits")?,
                flow_cap: row.try_get("flow_cap")?,
            })
        })
        .await
    }

    /// `None` for a queue that nobody uses.
    pub async fn limits_in_force(&mut self, queue: &str) -> Result<Option<LimitsInForce>> {
        let found = self.all(sql!("review/limits").bind("queue", queue), |row| {
            Ok(LimitsInForce {
                now: row.try_get("moment")?,
                layers: layers(row)?,
                rulings: rulings(row)?,
                miscounts_flows: row.try_get("miscounts_flows")?,
            })
        });
        Ok(found.await?.pop())
    }

    pub async fn impose_limits(&mut self, queue: &str, limits: &[Ruling]) -> Result<()> {
        let query = sql!("review/impose_limits")
            .bind("queue", queue)
            .bind("limits", to_json(&limits)?);
        self.run(query).await.map(drop)
    }

    /// As in `flow_caps.sql`.
    pub async fn recount_flows(&mut self, queue: &str) -> Result<()> {
        let query = sql!("review/recount_flows").bind("queue", queue);
        self.run(query).await.map(drop)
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
