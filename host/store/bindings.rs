//! Components, the history of what was bound, and what each host runs.

use std::time::Duration;

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{column, count, json, named, scope};
use super::{Result, Store, Tx};
use crate::model::duration::interval;
use crate::model::{Binding, BindingAction, HostPolicy, PolicySlot};

/// The next entry in a slot's history.
#[derive(Debug)]
pub(crate) struct NewBinding<'a> {
    pub queue: Option<&'a str>,
    pub slot: PolicySlot,
    pub action: BindingAction,
    pub name: Option<&'a str>,
    pub digest: Option<&'a str>,
    pub config: &'a str,
    pub previous: Option<i64>,
}

macro_rules! binding_columns {
    () => {
        "revision, queue, slot, action, name, digest, (SELECT interface FROM turnwise.components AS c WHERE c.digest = b.digest),
         config, at, faults, last_fault, previous"
    };
}

const CURRENT: &str = concat!(
    "SELECT DISTINCT ON (queue, slot) ",
    binding_columns!(),
    " FROM turnwise.bindings AS b ORDER BY queue, slot, revision DESC"
);

const HISTORY: &str = concat!(
    "SELECT ",
    binding_columns!(),
    " FROM turnwise.bindings AS b WHERE $1::text IS NULL OR queue IN ('', $1) ORDER BY revision"
);

const ONE: &str = concat!(
    "SELECT ",
    binding_columns!(),
    " FROM turnwise.bindings AS b WHERE revision = $1"
);

const APPEND: &str = concat!(
    "INSERT INTO turnwise.bindings AS b (at, queue, slot, action, name, digest, config, previous)
     VALUES (turnwise.now(), $1, $2, $3, $4, $5, $6, $7) RETURNING ",
    binding_columns!()
);

const COUNT_FAULTS: &str = "
    UPDATE turnwise.bindings
    SET faults = faults + $2, last_fault = $3,
        streak = CASE WHEN streak_began > turnwise.now() - $4 THEN streak + 1 ELSE 1 END,
        streak_began = CASE WHEN streak_began > turnwise.now() - $4 THEN streak_began ELSE turnwise.now() END
    WHERE revision = $1 RETURNING streak";

const REPORT_HOST: &str = "
    INSERT INTO turnwise.host_policies (seen_at, host, queue, slot, revision, digest)
    SELECT turnwise.now(), $1, * FROM unnest($2::text[], $3::text[], $4::bigint[], $5::text[])";

const HOSTS: &str = "
    SELECT host, queue, slot, revision, digest FROM turnwise.host_policies
    WHERE seen_at > turnwise.now() - $1 ORDER BY host, queue, slot";

impl Store {
    /// A transaction that changes the deployment. Such transactions take turns, and each commit
    /// tells every host.
    pub async fn begin_change(&self) -> Result<Tx<'static>> {
        let mut tx = self.begin_inquiry().await?;
        tx.run(tx.query("UPDATE turnwise.deployment SET revision = revision + 1 RETURNING turnwise.announce('deployment')")).await?;
        Ok(tx)
    }
}

impl Tx<'_> {
    pub async fn store_component(
        &mut self,
        digest: &str,
        interface: &str,
        wasm: &[u8],
    ) -> Result<()> {
        let query = self
            .query("INSERT INTO turnwise.components VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        self.run(query.bind(digest).bind(interface).bind(wasm))
            .await
            .map(drop)
    }

    pub async fn component(&mut self, digest: &str) -> Result<Vec<u8>> {
        self.one(
            self.query("SELECT wasm FROM turnwise.components WHERE digest = $1")
                .bind(digest),
        )
        .await?
        .try_get(0)
    }

    /// The latest entry of each slot that has a history.
    pub async fn current_bindings(&mut self) -> Result<Vec<Binding>> {
        self.all(self.query(CURRENT), binding).await
    }

    pub async fn binding_history(&mut self, queue: Option<&str>) -> Result<Vec<Binding>> {
        self.all(self.query(HISTORY).bind(queue), binding).await
    }

    pub async fn binding(&mut self, revision: i64) -> Result<Binding> {
        binding(&self.one(self.query(ONE).bind(revision)).await?)
    }

    pub async fn append_binding(&mut self, new: NewBinding<'_>) -> Result<Binding> {
        let query = self
            .query(APPEND)
            .bind(new.queue.unwrap_or_default())
            .bind(new.slot.as_str())
            .bind(new.action.as_str());
        binding(
            &self
                .one(
                    query
                        .bind(new.name)
                        .bind(new.digest)
                        .bind(new.config)
                        .bind(new.previous),
                )
                .await?,
        )
    }

    /// Adds to a binding's faults, and returns how many operations met one within `window`.
    pub async fn count_faults(
        &mut self,
        revision: i64,
        faults: usize,
        last: &str,
        window: Duration,
    ) -> Result<u64> {
        let query = self
            .query(COUNT_FAULTS)
            .bind(revision)
            .bind(faults as i64)
            .bind(last)
            .bind(interval(window));
        Ok(self
            .all(query, |row| count(row, 0))
            .await?
            .pop()
            .unwrap_or(0))
    }

    /// Replaces what `host` said before.
    pub async fn report_host(&mut self, host: &str, policies: &[HostPolicy]) -> Result<()> {
        self.run(
            self.query("DELETE FROM turnwise.host_policies WHERE host = $1")
                .bind(host),
        )
        .await?;
        let query = self
            .query(REPORT_HOST)
            .bind(host)
            .bind(column(policies, |policy| {
                policy.queue.as_deref().unwrap_or_default()
            }))
            .bind(column(policies, |policy| policy.slot.as_str()))
            .bind(column(policies, |policy| policy.revision))
            .bind(column(policies, |policy| policy.digest.as_deref()));
        self.run(query).await.map(drop)
    }

    /// What the hosts that reported within `age` run.
    pub async fn host_policies(&mut self, age: Duration) -> Result<Vec<HostPolicy>> {
        self.all(self.query(HOSTS).bind(interval(age)), |row| {
            Ok(HostPolicy {
                host: row.try_get(0)?,
                queue: scope(row, 1)?,
                slot: named(row, 2)?,
                revision: row.try_get(3)?,
                digest: row.try_get(4)?,
            })
        })
        .await
    }
}

fn binding(row: &PgRow) -> Result<Binding> {
    Ok(Binding {
        revision: row.try_get(0)?,
        queue: scope(row, 1)?,
        slot: named(row, 2)?,
        action: named(row, 3)?,
        name: row.try_get(4)?,
        digest: row.try_get(5)?,
        interface: row.try_get(6)?,
        config: json(row, 7)?,
        at: row.try_get(8)?,
        faults: count(row, 9)?,
        last_fault: row.try_get(10)?,
        previous: row.try_get(11)?,
        hosts: Vec::new(),
    })
}
