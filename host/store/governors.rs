//! Which governors a queue has, and their rulings.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{from_json, to_json};
use super::script::inline_sql;
use super::{Result, Store, Tx, sql};
use crate::model::Timestamp;
use crate::model::duration::interval;
use crate::model::rulings::{Ruling, Rulings, Subject};

/// A queue as of its last fold.
pub(crate) struct QueueState {
    pub now: Timestamp,
    pub claimed_at: Option<Timestamp>,
    /// The revisions of the bindings whose rulings count.
    pub governors: Vec<i64>,
    /// Those on the queue and its types.
    pub rulings: Rulings,
    /// By priority, when its oldest task became ready.
    pub heads: [Option<Timestamp>; 10],
    /// The same, leaving out held keys.
    pub fronts: [Option<Timestamp>; 10],
}

impl Store {
    /// Appoints a queue's governors, and brings the usage log up to date, in one round trip under the
    /// queue's lock. Returns whether it had other governors before.
    pub async fn appoint_and_fold(
        &self,
        queue: &str,
        governors: &[i64],
        revision: i64,
    ) -> Result<bool> {
        let mut script = self.script();
        script.begin();
        script.command("SET LOCAL synchronous_commit = off");
        script.push(self.lock_queue(queue))?;
        let appoint = inline_sql!("governors/appoint")
            .bind("queue", queue)
            .bind("governors", governors.to_vec())
            .bind("revision", revision);
        let slot = script.push(appoint)?;
        script.push(inline_sql!("governors/fold").bind("queue", queue))?;
        script.commit_alone().await?.one(slot)?.try_get("changed")
    }
}

impl Tx<'_> {
    /// Every queue, with its governors and whether they are due a tick, given the least `spacing`.
    pub async fn governed_queues(
        &mut self,
        spacing: Duration,
    ) -> Result<Vec<(String, Vec<i64>, bool)>> {
        let query = sql!("governors/queues").bind("spacing", interval(spacing));
        self.all(query, |row| {
            Ok((
                row.try_get("queue")?,
                row.try_get("governors")?,
                row.try_get("due")?,
            ))
        })
        .await
    }

    /// As in `appoint_governors.sql`.
    pub async fn appoint_governors(
        &mut self,
        queue: &str,
        governors: &[i64],
        revision: i64,
    ) -> Result<()> {
        let query = sql!("governors/appoint")
            .bind("queue", queue)
            .bind("governors", governors)
            .bind("revision", revision);
        self.run(query).await.map(drop)
    }

    /// Needs the queue's lock.
    pub async fn recount_types(&mut self, queue: &str) -> Result<()> {
        self.run(sql!("governors/recount").bind("queue", queue))
            .await
            .map(drop)
    }

    /// `None` for a queue that nobody uses.
    pub async fn queue_state(&mut self, queue: &str) -> Result<Option<QueueState>> {
        let read = |row: &PgRow| {
            Ok(QueueState {
                now: row.try_get("now")?,
                claimed_at: row.try_get("claimed_at")?,
                governors: row.try_get("governors")?,
                rulings: queue_rulings(row)?,
                heads: row.try_get("heads")?,
                fronts: row.try_get("fronts")?,
            })
        };
        Ok(self
            .all(sql!("governors/queue").bind("queue", queue), read)
            .await?
            .pop())
    }

    pub async fn key_rulings(&mut self, queue: &str, key: &str) -> Result<Vec<Ruling>> {
        let query = sql!("governors/key_rulings")
            .bind("queue", queue)
            .bind("key", key);
        Ok(self.all(query, rulings).await?.pop().unwrap_or_default())
    }

    /// Writes each governor's new and lifted rulings, and commits. The queue's lock is held for only
    /// this one round trip. Returns whether tasks may have become claimable.
    pub async fn commit_rulings(
        mut self,
        queue: &str,
        changes: Vec<(i64, &[Ruling], &[Subject])>,
    ) -> Result<bool> {
        let store = self.store.clone();
        let (mut script, mut slots) = (store.script(), Vec::new());
        // If a crash undoes it, the tick's usage comes back too, and is shown again.
        script.command("SET LOCAL synchronous_commit = off");
        script.push(store.lock_queue(queue))?;
        for (governor, ruled, lifted) in changes {
            let statement = inline_sql!("governors/store")
                .bind("queue", queue)
                .bind("governor", governor)
                .bind("ruled", to_json(&ruled)?.as_str())
                .bind("lifted", to_json(&lifted)?.as_str());
            slots.push(script.push(statement)?);
        }
        let replies = script.commit(self.connection()?).await?;
        let opened = |any, slot| Ok(replies.one(slot)?.try_get::<bool, _>("opened")? || any);
        slots.into_iter().try_fold(false, opened)
    }
}

pub(super) fn rulings(row: &PgRow) -> Result<Vec<Ruling>> {
    from_json(row, "rulings")
}

pub(super) fn queue_rulings(row: &PgRow) -> Result<Rulings> {
    let mut all = Rulings::default();
    all.add(rulings(row)?);
    // A count is below zero only if someone has changed leased tasks by hand.
    let counts: HashMap<String, i32> = from_json(row, "running_by_type")?;
    all.set_running(
        counts
            .into_iter()
            .map(|(name, count)| (name, count.max(0) as u32))
            .collect(),
    );
    Ok(all)
}
