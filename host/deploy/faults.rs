//! Counts a policy's faults across all hosts, and quarantines one that keeps faulting.

use std::time::Duration;

use super::{Active, Deployment, bind};
use crate::Result;
use crate::model::{Binding, BindingAction, EventKind, text};
use crate::policy::Guarded;

/// A policy is quarantined when this many operations meet a fault within the window.
const STRIKES: u64 = 10;
const WINDOW: Duration = Duration::from_secs(60);

impl Deployment {
    /// Call after the operation's commit. Its work is done, so a failure here is only logged.
    pub async fn note_faults(&self, active: &Active, guarded: &Guarded) {
        let faults = guarded.take_faults();
        let Some(last) = faults.last() else { return };
        let binding = &active.binding;
        tracing::warn!(policy = ?binding.name, fault = %last, "a policy faulted; its stand-in decided");
        if let Err(error) = self
            .count(
                binding,
                faults.len(),
                &text::storable(&last.to_string(), 1024),
            )
            .await
        {
            tracing::warn!(%error, "cannot record a policy's fault");
        }
    }

    async fn count(&self, binding: &Binding, faults: usize, last: &str) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let strikes = tx
            .count_faults(binding.revision, faults, last, WINDOW)
            .await?;
        tx.commit().await?;
        if strikes < STRIKES || binding.action == BindingAction::Default {
            return Ok(());
        }

        let mut tx = self.store.begin_change().await?;
        let current = bind::current(&mut tx, binding.queue.as_deref(), binding.slot).await?;
        let Some(current) = current.filter(|current| current.revision == binding.revision) else {
            return Ok(());
        };
        let quarantined = tx
            .append_binding(bind::copy(&current, BindingAction::Quarantined))
            .await?;
        tx.count_faults(quarantined.revision, current.faults as usize, last, WINDOW)
            .await?;
        let reason = format!("{}: {last}", current.name.unwrap_or_default());
        tx.log_policy_event(
            EventKind::PolicyQuarantined,
            binding.queue.as_deref(),
            &reason,
        )
        .await?;
        tx.commit().await?;
        tracing::error!(policy = ?binding.name, "a policy kept faulting, and is quarantined");
        Ok(())
    }
}
