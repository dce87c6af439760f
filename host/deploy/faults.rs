//! Counts a policy's faults across all hosts, and quarantines one that keeps faulting.
//!
//! Faults are counted in a transaction of their own, whatever became of the operation that met
//! them. Otherwise a policy that made its operations fail would never be quarantined.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::snapshot::Scope;
use super::{Active, Deployment, bind};
use crate::Result;
use crate::model::{Binding, BindingAction, EventKind, PolicySlot, text};
use crate::policy::{Fault, Guarded};
use crate::store::Store;

/// A policy is quarantined when this many operations meet a fault within the window.
const STRIKES: u64 = 10;
const WINDOW: Duration = Duration::from_secs(60);

impl Deployment {
    /// The policy with its stand-in behind it, for one operation. If that ends without
    /// [`note_faults`](Self::note_faults), its faults are counted in the background.
    pub fn guard(&self, active: &Arc<Active>) -> Guarded {
        let sandbox = &self.serving.loader.sandbox;
        let guarded = Guarded::lazy(active.policy.clone(), sandbox, active.interface);
        let (store, active) = (self.store.clone(), active.clone());
        guarded.on_untaken_faults(move |faults| {
            if let Ok(runtime) = Handle::try_current() {
                runtime.spawn(async move { note(&store, &active.binding, &faults).await });
            }
        })
    }

    /// Counts an operation's faults before its caller is answered. It needs a connection, so call
    /// it after the operation's commit.
    pub async fn note_faults(&self, active: &Active, guarded: &Guarded) {
        note(&self.store, &active.binding, &guarded.take_faults()).await;
    }

    /// Likewise for a governor's tick.
    pub async fn note_fault(&self, active: &Active, fault: Fault) {
        note(&self.store, &active.binding, &[fault]).await;
    }
}

/// The operation is over, so a failure here is only logged.
async fn note(store: &Store, binding: &Binding, faults: &[Fault]) {
    let Some(last) = faults.last() else { return };
    let result = match binding.slot {
        PolicySlot::Fairness | PolicySlot::Retry => "its stand-in decided",
        PolicySlot::Governor => "its rulings stay as they were",
    };
    tracing::warn!(policy = ?binding.name, fault = %last, "a policy faulted; {result}");
    let last = text::storable(&last.to_string(), 1024);
    if let Err(error) = count(store, binding, faults.len(), &last).await {
        tracing::warn!(%error, "cannot record a policy's fault");
    }
}

async fn count(store: &Store, binding: &Binding, faults: usize, last: &str) -> Result<()> {
    let mut tx = store.begin().await?;
    let strikes = tx
        .count_faults(binding.revision, faults, last, WINDOW)
        .await?;
    tx.commit().await?;
    if strikes < STRIKES || binding.action == BindingAction::Default {
        return Ok(());
    }

    let mut tx = store.begin_change().await?;
    let current = bind::current(&mut tx, &Scope::of(binding)).await?;
    let Some(current) = current.filter(|current| current.revision == binding.revision) else {
        return Ok(());
    };
    let quarantined = tx
        .append_binding(bind::copy(&current, BindingAction::Quarantined))
        .await?;
    tx.count_faults(quarantined.revision, current.faults as usize, last, WINDOW)
        .await?;
    let reason = format!("{}: {last}", current.name.unwrap_or_default());
    tx.log_event(
        EventKind::PolicyQuarantined,
        binding.queue.as_deref(),
        &reason,
    )
    .await?;
    tx.commit().await?;
    tracing::error!(policy = ?binding.name, "a policy kept faulting, and is quarantined");
    Ok(())
}
