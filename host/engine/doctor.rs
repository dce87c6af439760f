//! Checks the things that quietly slow a queue or stop it.

use std::time::Duration;

use super::Engine;
use crate::Result;
use crate::deploy::HOST_SILENCE;
use crate::model::{BindingAction, Check, Health, Timestamp};
use crate::store::{Lock, ServiceHealth};

/// A transaction older than this keeps enough dead rows around to matter.
const OLD_TRANSACTION: Duration = Duration::from_secs(60);

/// A claim holds its queue's lock for milliseconds.
const LONG_HOLD: Duration = Duration::from_secs(2);

const LISTED_STALLS: u32 = 10;

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

impl Engine {
    /// Checks the schema, writes, the encoding, the pooler, notifications, old transactions, held
    /// locks, the background services, every bound policy, and keys that get no start.
    pub async fn doctor(&self) -> Result<Vec<Check>> {
        let store = &self.0.store;
        let version = store.check_version().await?;
        let mut tx = store.begin_unpinned().await?;
        let (server, blockers) = (
            tx.server().await?,
            tx.old_transactions(OLD_TRANSACTION).await?,
        );
        let (now, _) = tx.now_and_revision().await?;
        let services = tx.service_health(HOST_SILENCE).await?;
        let settings = tx.settings().await?;
        tx.commit().await?;

        let pooler = if store.is_pooled() {
            "a transaction pooler: statements are not prepared by name"
        } else {
            "none"
        };
        let mut checks = vec![
            Check::new(
                "schema",
                Health::Ok,
                format!(
                    "`{}` is at version {version}, on PostgreSQL {}",
                    store.schema(),
                    server.version
                ),
            ),
            self.check_writes().await?,
            check_encoding(&server.encoding),
            Check::new("pooler", Health::Ok, pooler),
            self.check_notifications(settings.notify).await,
        ];
        if blockers.is_empty() {
            checks.push(Check::new(
                "transactions",
                Health::Ok,
                "none holds vacuum back",
            ));
        }
        for blocker in blockers {
            checks.push(Check::new(
                "transactions",
                Health::Warning,
                format!("{blocker} holds vacuum back; claims slow down until it ends"),
            ));
        }
        checks.extend(self.check_locks().await?);
        if services.is_empty() {
            let detail =
                "no host has run them in the last hour, so no lease expires and no retry starts";
            checks.push(Check::new("services", Health::Warning, detail));
        }
        checks.extend(services.iter().map(|service| check_service(service, now)));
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
                Err(error) => Check::new(
                    "policy",
                    Health::Failed,
                    format!("{policy} does not load: {error}"),
                ),
                Ok(()) if binding.action == BindingAction::Quarantined => Check::new(
                    "policy",
                    Health::Failed,
                    format!("{policy} is quarantined: {fault}"),
                ),
                Ok(()) if binding.faults > 0 => Check::new(
                    "policy",
                    Health::Warning,
                    format!(
                        "{policy} has had {} faults; the last: {fault}",
                        binding.faults
                    ),
                ),
                Ok(()) => Check::new("policy", Health::Ok, format!("{policy} loads")),
            });
        }
        self.0.deployment.refresh().await?;
        let idle = self.0.deployment.idle_governors().into_iter();
        checks.extend(idle.map(|detail| Check::new("policy", Health::Warning, detail)));
        checks.extend(self.check_stalls().await?);
        Ok(checks)
    }

    async fn check_stalls(&self) -> Result<Vec<Check>> {
        let mut tx = self.0.store.begin_unpinned().await?;
        let (stalls, total) = tx.stalls(None, LISTED_STALLS).await?;
        tx.commit().await?;
        let more = total.saturating_sub(LISTED_STALLS.into());
        let more =
            (more > 0).then(|| format!("and {more} more; see the events of the kind key_stalled"));
        let details = stalls
            .iter()
            .map(|(queue, stall)| format!("on queue {queue}, {stall}"))
            .chain(more);
        Ok(details
            .map(|detail| Check::new("stalls", Health::Warning, detail))
            .collect())
    }

    async fn check_locks(&self) -> Result<Vec<Check>> {
        let mut tx = self.0.store.begin_unpinned().await?;
        let holders = tx.lock_holders(LONG_HOLD).await?;
        // A lock's key is a hash, so only a list of the queues can tell whose it is.
        let queues = match holders.is_empty() {
            true => Vec::new(),
            false => tx.queue_statuses().await?,
        };
        tx.commit().await?;

        let mut locks = vec![
            (Lock::Migration, "migrations".to_owned()),
            (Lock::Publishing, "the event log".into()),
            (Lock::Purging, "retention".into()),
        ];
        let queues = queues.iter().map(|status| &status.queue);
        locks.extend(queues.map(|queue| (Lock::Queue(queue), format!("queue {queue}"))));
        let mut checks = Vec::new();
        for holder in holders {
            let held = locks
                .iter()
                .find(|(lock, _)| holder.holds(*lock, self.schema()));
            if let Some((_, subject)) = held {
                let detail = format!("the lock of {subject} is held by {}", holder.description);
                checks.push(Check::new("locks", Health::Warning, detail));
            }
        }
        if checks.is_empty() {
            checks.push(Check::new("locks", Health::Ok, "none is held for long"));
        }
        Ok(checks)
    }

    async fn check_notifications(&self, notify: bool) -> Check {
        let warn = |cause: String| {
            Check::new(
                "notifications",
                Health::Warning,
                format!("{cause}, so waiting workers poll"),
            )
        };
        if !notify {
            return warn("the setting `notify` is off".into());
        }
        if !self.can_listen() {
            return warn("the pooler cannot carry them and no direct URL is set".into());
        }
        let round_trip = async {
            let mut listener = self.listen().await?;
            self.0.store.probe().await?;
            Result::<_>::Ok(listener.next().await?)
        };
        match tokio::time::timeout(PROBE_TIMEOUT, round_trip).await {
            Ok(Ok(_)) => Check::new("notifications", Health::Ok, "they arrive"),
            Ok(Err(error)) => warn(format!("cannot listen ({error})")),
            Err(_) => warn("a test notification did not arrive".into()),
        }
    }
}

fn check_encoding(encoding: &str) -> Check {
    let harm = match encoding {
        "UTF8" => return Check::new("encoding", Health::Ok, "UTF8"),
        "SQL_ASCII" => {
            "a stored text that is not UTF-8 is read with `?` for each byte beyond ASCII"
        }
        _ => "it refuses a task or an error text with a character that it lacks",
    };
    let detail = format!("the database is in {encoding}, not UTF8: {harm}");
    Check::new("encoding", Health::Warning, detail)
}

fn check_service(health: &ServiceHealth, now: Timestamp) -> Check {
    let last_success = health
        .succeeded_at
        .map_or("has yet to succeed".into(), |at| {
            let age = Duration::from_secs((now - at).num_seconds().max(0) as u64);
            format!("last succeeded {} ago", humantime::format_duration(age))
        });
    let (status, state) = match (&health.failure, health.hosts) {
        (Some(failure), _) => (Health::Warning, format!("is failing on {failure}")),
        (None, 0) => (Health::Warning, "no host runs it now".into()),
        (None, 1) => (Health::Ok, "runs on 1 host".into()),
        (None, hosts) => (Health::Ok, format!("runs on {hosts} hosts")),
    };
    let service = &health.service;
    Check::new(
        "services",
        status,
        format!("{service} {last_success}, and {state}"),
    )
}
