//! Checks the things that quietly slow a queue or stop it.

use std::time::Duration;

use super::Engine;
use crate::Result;
use crate::model::{BindingAction, Check, Health};

/// A transaction older than this keeps enough dead rows around to matter.
const OLD_TRANSACTION: Duration = Duration::from_secs(60);

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

impl Engine {
    /// Checks the schema, the pooler, notifications, old transactions and every bound policy.
    pub async fn doctor(&self) -> Result<Vec<Check>> {
        let store = &self.0.store;
        let version = store.check_version().await?;
        let mut tx = store.begin_unpinned().await?;
        let (server, blockers) = (
            tx.server_version().await?,
            tx.old_transactions(OLD_TRANSACTION).await?,
        );
        tx.commit().await?;

        let pooler = if store.is_pooled() {
            "a transaction pooler: statements are not prepared by name"
        } else {
            "none"
        };
        let mut checks = vec![
            check(
                "schema",
                Health::Ok,
                format!(
                    "`{}` is at version {version}, on PostgreSQL {server}",
                    store.schema()
                ),
            ),
            check("pooler", Health::Ok, pooler),
            self.check_notifications().await,
        ];
        if blockers.is_empty() {
            checks.push(check("transactions", Health::Ok, "none holds vacuum back"));
        }
        for blocker in blockers {
            checks.push(check(
                "transactions",
                Health::Warning,
                format!("{blocker} holds vacuum back; claims slow down until it ends"),
            ));
        }
        for binding in self.policies().await? {
            let scope = binding
                .queue
                .as_ref()
                .map_or("the deployment".into(), |queue| format!("queue {queue}"));
            let policy = format!(
                "{} ({} policy of {scope})",
                binding.name.as_deref().unwrap_or_default(),
                binding.slot
            );
            let fault = binding.last_fault.as_deref().unwrap_or_default();
            checks.push(match self.0.deployment.try_loading(&binding).await {
                Err(error) => check(
                    "policy",
                    Health::Failed,
                    format!("{policy} does not load: {error}"),
                ),
                Ok(()) if binding.action == BindingAction::Quarantined => check(
                    "policy",
                    Health::Failed,
                    format!("{policy} is quarantined: {fault}"),
                ),
                Ok(()) if binding.faults > 0 => check(
                    "policy",
                    Health::Warning,
                    format!(
                        "{policy} has had {} faults; the last: {fault}",
                        binding.faults
                    ),
                ),
                Ok(()) => check("policy", Health::Ok, format!("{policy} loads")),
            });
        }
        Ok(checks)
    }

    async fn check_notifications(&self) -> Check {
        let warn = |cause: String| {
            check(
                "notifications",
                Health::Warning,
                format!("{cause}, so waiting workers poll"),
            )
        };
        if !self.can_listen() {
            return warn("the pooler cannot carry them and no direct URL is set".into());
        }
        let round_trip = async {
            let mut listener = self.0.store.listen(self.0.direct.as_ref()).await?;
            self.0.store.probe().await?;
            listener.next().await
        };
        match tokio::time::timeout(PROBE_TIMEOUT, round_trip).await {
            Ok(Ok(_)) => check("notifications", Health::Ok, "they arrive"),
            Ok(Err(error)) => warn(format!("cannot listen ({error})")),
            Err(_) => warn("a test notification did not arrive".into()),
        }
    }
}

fn check(check: &'static str, status: Health, detail: impl Into<String>) -> Check {
    Check {
        check,
        status,
        detail: detail.into(),
    }
}
