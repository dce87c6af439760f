//! Components, the history of what was bound, and what each host runs.

use std::time::Duration;

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{column, count, json, scope, variant};
use super::{Result, Tx, sql};
use crate::model::duration::interval;
use crate::model::{Binding, BindingAction, HostPolicy, PolicySlot};

/// The next entry in a slot's history.
#[derive(Debug)]
pub(crate) struct NewBinding<'a> {
    pub queue: Option<&'a str>,
    pub slot: PolicySlot,
    pub governor: Option<&'a str>,
    pub max_stall_s: Option<u64>,
    pub action: BindingAction,
    pub name: Option<&'a str>,
    pub digest: Option<&'a str>,
    pub config: &'a str,
    pub previous: Option<i64>,
}

impl Tx<'_> {
    pub async fn store_component(
        &mut self,
        digest: &str,
        interface: &str,
        wasm: &[u8],
    ) -> Result<()> {
        let query = sql!("components/insert")
            .bind("digest", digest)
            .bind("interface", interface)
            .bind("wasm", wasm);
        self.run(query).await.map(drop)
    }

    /// Stores a component that nothing is bound to yet, or renames it. Returns whether it did either.
    #[cfg(feature = "http")]
    pub async fn upload_component(
        &mut self,
        digest: &str,
        interface: &str,
        wasm: &[u8],
        name: Option<&str>,
    ) -> Result<bool> {
        let query = sql!("components/upload")
            .bind("digest", digest)
            .bind("interface", interface)
            .bind("wasm", wasm)
            .bind("name", name);
        Ok(self.run(query).await? > 0)
    }

    /// A component, and what it was uploaded or last bound as.
    #[cfg(feature = "http")]
    pub async fn named_component(
        &mut self,
        digest: &str,
    ) -> Result<Option<(Vec<u8>, Option<String>)>> {
        let query = sql!("components/find_named").bind("digest", digest);
        let read = |row: &PgRow| Ok((row.try_get("wasm")?, row.try_get("name")?));
        Ok(self.all(query, read).await?.pop())
    }

    pub async fn component(&mut self, digest: &str) -> Result<Vec<u8>> {
        let query = sql!("components/find").bind("digest", digest);
        self.one(query).await?.try_get("wasm")
    }

    /// The latest entry of each slot that has a history.
    pub async fn current_bindings(&mut self) -> Result<Vec<Binding>> {
        self.all_known(sql!("bindings/current"), binding).await
    }

    pub async fn binding_history(
        &mut self,
        queue: Option<&str>,
        after: i64,
        limit: Option<u32>,
    ) -> Result<Vec<Binding>> {
        let query = sql!("bindings/history")
            .bind("queue", queue)
            .bind("after", after)
            .bind("limit", limit.map(i64::from));
        self.all_known(query, binding).await
    }

    pub async fn binding(&mut self, revision: i64) -> Result<Binding> {
        let query = sql!("bindings/find").bind("revision", revision);
        binding(&self.one(query).await?)?.ok_or(sqlx::Error::RowNotFound)
    }

    pub async fn append_binding(&mut self, new: NewBinding<'_>) -> Result<Binding> {
        let query = sql!("bindings/append")
            .bind("queue", new.queue.unwrap_or_default())
            .bind("slot", new.slot.as_str())
            .bind("governor", new.governor.unwrap_or_default())
            .bind("max_stall_s", new.max_stall_s.map(|seconds| seconds as i64))
            .bind("action", new.action.as_str())
            .bind("name", new.name)
            .bind("digest", new.digest)
            .bind("config", new.config)
            .bind("previous", new.previous);
        let revision = self.one(query).await?.try_get("revision")?;
        self.binding(revision).await
    }

    /// Adds to a binding's faults, and returns how many operations met one within `window`.
    pub async fn count_faults(
        &mut self,
        revision: i64,
        faults: usize,
        last: &str,
        window: Duration,
    ) -> Result<u64> {
        let query = sql!("bindings/count_faults")
            .bind("revision", revision)
            .bind("faults", faults as i64)
            .bind("last_fault", last)
            .bind("window", interval(window));
        let mut streaks = self.all(query, |row| count(row, "streak")).await?;
        Ok(streaks.pop().unwrap_or(0))
    }

    /// Replaces what `host` said before.
    pub async fn report_host(&mut self, host: &str, policies: &[HostPolicy]) -> Result<()> {
        self.run(sql!("host_policies/delete").bind("host", host))
            .await?;
        let queues = column(policies, |policy| {
            policy.queue.as_deref().unwrap_or_default()
        });
        let query = sql!("host_policies/insert")
            .bind("host", host)
            .bind("queues", queues)
            .bind("slots", column(policies, |policy| policy.slot.as_str()))
            .bind(
                "governors",
                column(policies, |policy| {
                    policy.governor.as_deref().unwrap_or_default()
                }),
            )
            .bind("revisions", column(policies, |policy| policy.revision))
            .bind(
                "digests",
                column(policies, |policy| policy.digest.as_deref()),
            );
        self.run(query).await.map(drop)
    }

    /// What the hosts that reported within `age` run.
    pub async fn host_policies(&mut self, age: Duration) -> Result<Vec<HostPolicy>> {
        let query = sql!("host_policies/list").bind("age", interval(age));
        self.all_known(query, host_policy).await
    }
}

fn binding(row: &PgRow) -> Result<Option<Binding>> {
    let Some(slot) = variant(row, "slot")? else {
        return Ok(None);
    };
    Ok(Some(Binding {
        revision: row.try_get("revision")?,
        queue: scope(row, "queue")?,
        slot,
        governor: scope(row, "governor")?,
        max_stall_s: row
            .try_get::<Option<i64>, _>("max_stall_s")?
            .map(i64::unsigned_abs),
        // Whatever a later release calls the change, the policy that the row names is in force.
        action: variant(row, "action")?.unwrap_or(BindingAction::Unknown),
        name: row.try_get("name")?,
        digest: row.try_get("digest")?,
        interface: row.try_get("interface")?,
        config: json(row, "config")?,
        at: row.try_get("at")?,
        faults: count(row, "faults")?,
        last_fault: row.try_get("last_fault")?,
        previous: row.try_get("previous")?,
        hosts: Vec::new(),
    }))
}

fn host_policy(row: &PgRow) -> Result<Option<HostPolicy>> {
    let Some(slot) = variant(row, "slot")? else {
        return Ok(None);
    };
    Ok(Some(HostPolicy {
        host: row.try_get("host")?,
        queue: scope(row, "queue")?,
        slot,
        governor: scope(row, "governor")?,
        revision: row.try_get("revision")?,
        digest: row.try_get("digest")?,
    }))
}
