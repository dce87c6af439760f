//! The deployment: which policies are bound, and which controls and settings are set.
//!
//! Postgres holds the truth under one revision number. A host keeps a copy, and every claim and
//! every retry decision compares the two numbers first.

mod apply;
mod bind;
#[cfg(feature = "http")]
mod components;
mod faults;
mod governors;
mod keys;
mod limit_settings;
mod loader;
#[cfg(feature = "http")]
mod resume;
mod schedules;
mod serving;
mod settings;
mod snapshot;
mod vet;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use apply::Manifest;
pub(crate) use bind::HOST_SILENCE;
pub(crate) use governors::{Governor, MOST_GOVERNORS};
pub(crate) use keys::summarize;
pub(crate) use limit_settings::list_limits;
use loader::Loader;
pub(crate) use schedules::{log_schedule, store_schedule};
pub(crate) use serving::Active;
use serving::Serving;
pub(crate) use settings::Overrides;
use snapshot::{Scope, Snapshot};

use crate::Result;
use crate::error::joined;
use crate::locking::lock;
use crate::model::{Binding, HostPolicy, PolicySlot, Timestamp};
use crate::policy::{Interface, Sandbox};
use crate::store::{Store, Tx};

pub(crate) struct Deployment {
    store: Store,
    overrides: Overrides,
    serving: Arc<Serving>,
    snapshot: Mutex<Arc<Snapshot>>,
    /// Held while the snapshot is read again, so that one claim does it for all.
    refreshing: tokio::sync::Mutex<()>,
}

/// All that a claim on one queue needs from the deployment. Key settings are read with the keys.
pub(crate) struct QueuePlan {
    pub policy: Arc<Active>,
    pub paused: bool,
    /// The revisions of the governors whose rulings count.
    pub governors: Vec<i64>,
    pub revision: i64,
}

/// The retry policies of all queues, ready for use inside a transaction.
pub(crate) struct RetryPlan {
    pub now: Timestamp,
    snapshot: Arc<Snapshot>,
    policies: HashMap<Scope, Arc<Active>>,
}

impl RetryPlan {
    pub fn policy(&self, queue: &str) -> &Arc<Active> {
        &self.policies[&self.snapshot.scope(queue, PolicySlot::Retry)]
    }
}

impl Deployment {
    pub async fn open(store: Store, sandbox: Sandbox, overrides: Overrides) -> Result<Self> {
        let deployment = Self {
            snapshot: Mutex::new(Arc::new(read_snapshot(&store).await?)),
            serving: Arc::new(Serving::new(Loader::new(store.clone(), sandbox))),
            refreshing: tokio::sync::Mutex::default(),
            overrides,
            store,
        };
        deployment.share_overrides().await;
        Ok(deployment)
    }

    pub async fn plan(&self, queue: &str) -> Result<QueuePlan> {
        let snapshot = self.snapshot();
        let policy = self
            .serving
            .get(&snapshot, &snapshot.scope(queue, PolicySlot::Fairness))
            .await?;
        Ok(QueuePlan {
            policy,
            paused: snapshot.paused.contains(queue),
            governors: snapshot
                .ruling_governors(queue)
                .map(|(_, wanted)| wanted.revision)
                .collect(),
            revision: snapshot.revision,
        })
    }

    /// Begins a transaction that will ask retry policies. They are loaded before it, not during it.
    pub async fn begin_deciding(&self) -> Result<(Tx<'static>, RetryPlan)> {
        let mut refreshed = false;
        loop {
            let snapshot = self.snapshot();
            let mut policies = HashMap::new();
            for scope in snapshot
                .wanted
                .keys()
                .filter(|scope| scope.slot == PolicySlot::Retry)
            {
                policies.insert(scope.clone(), self.serving.get(&snapshot, scope).await?);
            }
            let mut tx = self.store.begin().await?;
            let (now, revision) = tx.now_and_revision().await?;
            if refreshed || snapshot.revision == revision {
                return Ok((
                    tx,
                    RetryPlan {
                        now,
                        snapshot,
                        policies,
                    },
                ));
            }
            tx.commit().await?;
            self.catch_up(revision).await?;
            refreshed = true;
        }
    }

    /// Reads the deployment again, unless this host's copy is of `revision`. A restore, or the
    /// promotion of a replica that lagged, can take the database back to an earlier one.
    pub async fn catch_up(&self, revision: i64) -> Result<()> {
        let _one_at_a_time = self.refreshing.lock().await;
        let known = self.snapshot();
        if known.revision != revision {
            let snapshot = read_snapshot(&self.store).await?;
            if !snapshot.follows(&known) {
                tracing::warn!(
                    "the database has gone back to earlier policies; this host follows it"
                );
                self.serving.forget();
            }
            *lock(&self.snapshot) = Arc::new(snapshot);
        }
        Ok(())
    }

    /// Catches up with the database. Returns whether there was anything new.
    pub async fn refresh(&self) -> Result<bool> {
        let mut tx = self.store.begin().await?;
        let (_, revision) = tx.now_and_revision().await?;
        tx.commit().await?;
        let behind = self.snapshot().revision != revision;
        self.catch_up(revision).await?;
        Ok(behind)
    }

    /// Starts loading whatever is newly bound.
    pub async fn load_policies(&self) -> Result<()> {
        let snapshot = self.snapshot();
        for scope in snapshot.wanted.keys() {
            self.serving.get(&snapshot, scope).await?;
        }
        Ok(())
    }

    /// The binding under which the queue's retries should have been decided.
    pub fn retry_revision(&self, queue: &str) -> i64 {
        let snapshot = self.snapshot();
        snapshot.wanted[&snapshot.scope(queue, PolicySlot::Retry)].revision
    }

    /// Compiles the stand-ins, so that a policy's first fault does not cost a claim that time.
    pub async fn prepare_stand_ins(&self) -> Result<()> {
        let (sandbox, runtime) = (
            self.serving.loader.sandbox.clone(),
            tokio::runtime::Handle::current(),
        );
        let compile = move || {
            Interface::ALL
                .iter()
                .filter(|interface| interface.slot() != PolicySlot::Governor)
                .try_for_each(|&interface| runtime.block_on(sandbox.stand_in(interface)).map(drop))
        };
        Ok(joined(tokio::task::spawn_blocking(compile)).await??)
    }

    /// Whether this host can load `binding`.
    pub async fn try_loading(&self, binding: &Binding) -> Result<()> {
        let digest = binding.digest.as_deref().unwrap_or_default();
        self.serving
            .loader
            .load(digest, binding.config.as_json())
            .await
            .map(drop)
    }

    pub fn running(&self, host: &str) -> Vec<HostPolicy> {
        self.serving.report(host)
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        lock(&self.snapshot).clone()
    }
}

async fn read_snapshot(store: &Store) -> Result<Snapshot> {
    let mut tx = store.begin().await?;
    let snapshot = Snapshot::read(&mut tx).await?;
    tx.commit().await?;
    Ok(snapshot)
}
