//! The deployment: which policies are bound, and which controls and settings are set.
//!
//! Postgres holds the truth under one revision number. A host keeps a copy, and every claim and
//! every retry decision compares the two numbers first.

mod apply;
mod bind;
mod faults;
mod keys;
mod loader;
mod serving;
mod settings;
mod snapshot;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use apply::Manifest;
pub(crate) use bind::HOST_SILENCE;
pub(crate) use keys::summarize;
use loader::Loader;
pub(crate) use serving::Active;
use serving::Serving;
pub(crate) use settings::Overrides;
use snapshot::{Scope, Snapshot};

use crate::Result;
use crate::error::joined;
use crate::model::{Binding, Controls, HostPolicy, PolicySlot, Timestamp};
use crate::policy::{Interface, Sandbox};
use crate::store::{Store, Tx, fingerprint};

/// Anyone may claim from a queue of any name, so the cache needs a bound.
const CACHED_QUEUES: usize = 10_000;

pub(crate) struct Deployment {
    store: Store,
    overrides: Overrides,
    serving: Arc<Serving>,
    snapshot: Mutex<Arc<Snapshot>>,
    /// Held while the snapshot is read again, so that one claim does it for all.
    refreshing: tokio::sync::Mutex<()>,
    controls: Mutex<HashMap<String, Resolved>>,
}

#[derive(Clone)]
struct Resolved {
    revision: i64,
    controls: Arc<Controls>,
    weights_digest: i64,
}

/// All that a claim on one queue needs from the deployment.
pub(crate) struct QueuePlan {
    pub policy: Arc<Active>,
    pub paused: bool,
    pub controls: Arc<Controls>,
    /// Differs whenever the operator's weights do.
    pub weights_digest: i64,
    revision: i64,
}

impl QueuePlan {
    pub fn is_current(&self, revision: i64, now: Timestamp) -> bool {
        self.revision >= revision && self.controls.expires_at.is_none_or(|end| now < end)
    }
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
            controls: Mutex::default(),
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
        let cached = lock(&self.controls)
            .get(queue)
            .filter(|cached| cached.revision >= snapshot.revision)
            .cloned();
        let Resolved {
            controls,
            weights_digest,
            ..
        } = match cached {
            Some(cached) => cached,
            None => {
                let mut tx = self.store.begin().await?;
                let resolved = self.resolve(&mut tx, queue).await?;
                tx.commit().await?;
                resolved
            }
        };
        Ok(QueuePlan {
            policy,
            paused: snapshot.paused.contains(queue),
            controls,
            weights_digest,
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
                .filter(|(_, slot)| *slot == PolicySlot::Retry)
            {
                policies.insert(scope.clone(), self.serving.get(&snapshot, scope).await?);
            }
            let mut tx = self.store.begin().await?;
            let (now, revision) = tx.now_and_revision().await?;
            if refreshed || snapshot.revision >= revision {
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

    /// The queue's controls, for a transaction that has checked the revision.
    pub async fn controls(
        &self,
        tx: &mut Tx<'_>,
        queue: &str,
        now: Timestamp,
    ) -> Result<Arc<Controls>> {
        let revision = self.snapshot().revision;
        let is_current = |cached: &&Resolved| {
            cached.revision >= revision && cached.controls.expires_at.is_none_or(|end| now < end)
        };
        let cached = lock(&self.controls)
            .get(queue)
            .filter(is_current)
            .map(|cached| cached.controls.clone());
        match cached {
            Some(controls) => Ok(controls),
            None => Ok(self.resolve(tx, queue).await?.controls),
        }
    }

    pub fn forget_controls(&self, queue: &str) {
        lock(&self.controls).remove(queue);
    }

    /// Reads the deployment again, unless this host's copy has reached `revision`.
    pub async fn catch_up(&self, revision: i64) -> Result<()> {
        let _one_at_a_time = self.refreshing.lock().await;
        if self.snapshot().revision < revision {
            let snapshot = read_snapshot(&self.store).await?;
            *lock(&self.snapshot) = Arc::new(snapshot);
        }
        Ok(())
    }

    /// Catches up with the database. Returns whether there was anything new.
    pub async fn refresh(&self) -> Result<bool> {
        let mut tx = self.store.begin().await?;
        let (_, revision) = tx.now_and_revision().await?;
        tx.commit().await?;
        let behind = self.snapshot().revision < revision;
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

    async fn resolve(&self, tx: &mut Tx<'_>, queue: &str) -> Result<Resolved> {
        let (now, revision) = tx.now_and_revision().await?;
        let controls = Controls::resolve(tx.layers_for(queue, now).await?);
        // Zero while there are none, as in a new queue's row, which then needs no rescaling.
        let weights_digest = match controls.weights() {
            (None, weights) if weights.is_empty() => 0,
            weights => fingerprint(serde_json::json!(weights).to_string()),
        };
        let resolved = Resolved {
            revision,
            controls: Arc::new(controls),
            weights_digest,
        };
        let mut cache = lock(&self.controls);
        if cache.len() >= CACHED_QUEUES {
            cache.clear();
        }
        cache.insert(queue.into(), resolved.clone());
        Ok(resolved)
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
