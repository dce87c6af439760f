//! The retry scan, over a server's own rows.

use std::fmt::Display;
use std::slice;

use super::Loaded;
use crate::model::duration::unix_millis;
use crate::policy::{Failure, Interface, Sandbox};
use crate::retry::ruling::{Ruling, heed_gate, rule};
use crate::{GateDecision, Limits, Result, ScanReport, Timestamp};

/// A server's waiting retries. Each has a `retry_at`, an optional `expires_at`, and a stamp.
///
/// Keep these apart from the row that others lock to hold a task: the stamp must be written while
/// they do. `examples/own-table` is a whole implementation.
pub trait RetryTable: Sync {
    /// Names a task.
    type Id: Send;
    /// A locked task, usually with its transaction. Dropping it must roll back.
    type Locked: Send;
    /// What the server's database returns.
    type Error: Display + Send;

    /// Selects up to `limit` retries that are due **or expired**, stamps them, and **commits**.
    ///
    /// Unstamped rows come first, then the oldest stamps, so that rows which cannot be settled hide
    /// no others. Give stamped rows a quarter of a full pass, or new retries could starve them.
    fn select_and_stamp(
        &self,
        limit: u32,
    ) -> impl Future<Output = Result<Vec<Self::Id>, Self::Error>> + Send;

    /// Takes the task's locks **without waiting**, and reads its retry again under them. `None` if
    /// someone holds them, or the retry is no longer due or expired.
    fn lock(
        &self,
        id: Self::Id,
    ) -> impl Future<Output = Result<Option<(Self::Locked, DueRetry)>, Self::Error>> + Send;

    /// The server's own check of a retry that is due and has not expired. The default offers it.
    fn gate(
        &self,
        _task: &mut Self::Locked,
    ) -> impl Future<Output = Result<GateDecision, Self::Error>> + Send {
        async { Ok(GateDecision::Offer) }
    }

    /// Writes the settlement, and commits.
    fn settle(
        &self,
        task: Self::Locked,
        settlement: Settlement,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send;
}

/// A retry, as it was read under its task's lock.
#[derive(Debug, Clone)]
pub struct DueRetry {
    failure: Failure,
    retry_at: Timestamp,
    now: Timestamp,
}

impl DueRetry {
    /// The task's latest failure, its stored `retry_at`, and the database's time.
    pub fn new(failure: Failure, retry_at: Timestamp, now: Timestamp) -> Self {
        Self {
            failure,
            retry_at,
            now,
        }
    }
}

/// What becomes of a failed task. Exhaustive, since a server must write every case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Settlement {
    /// Make the task ready, and remove its retry.
    Offer,
    /// Store both times, and clear the stamp. No attempt is spent.
    Wait {
        /// When the retry is due.
        retry_at: Timestamp,
        /// When the scan must look at it even if it is not due.
        expires_at: Option<Timestamp>,
    },
    /// Park the task with this reason, which is fit to store, and remove its retry.
    Park(String),
}

/// A `retry` policy, such as `retry-window`, ruling as it does in the engine. Clones share it.
#[derive(Debug, Clone)]
pub struct RetryScan(Loaded);

impl RetryScan {
    /// Compiles a component, which blocks as [`Sandbox::compile`] does, and gives it its JSON config.
    pub async fn load(sandbox: &Sandbox, wasm: &[u8], config: &str) -> Result<Self> {
        let loaded = Loaded::new(sandbox, wasm, config, Interface::Retry);
        loaded.await.map(Self)
    }

    /// Rules on a new failure. The task waits or parks: only a [`pass`](Self::pass) offers one.
    pub async fn schedule(&self, failure: &Failure, now: Timestamp) -> Result<Settlement> {
        Ok(settlement(match self.rule(failure, None, now).await? {
            Ruling::Offer { expires_at } => Ruling::Wait {
                retry_at: now,
                expires_at,
            },
            ruling => ruling,
        }))
    }

    /// Visits up to `limit` retries, one at a time. An error on one is logged and skips only that one.
    pub async fn pass<T: RetryTable>(&self, table: &T, limit: u32) -> Result<ScanReport, T::Error> {
        let mut report = ScanReport::default();
        for id in table.select_and_stamp(limit).await? {
            let settled = self.visit(table, id).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot settle a retry; a later pass will try again");
                None
            });
            report.visited += 1;
            match settled {
                Some(Settlement::Offer) => report.offered += 1,
                Some(Settlement::Wait { .. }) => report.deferred += 1,
                Some(Settlement::Park(_)) => report.parked += 1,
                None => report.skipped += 1,
            }
        }
        Ok(report)
    }

    async fn visit<T: RetryTable>(
        &self,
        table: &T,
        id: T::Id,
    ) -> Result<Option<Settlement>, String> {
        let failed = |error: T::Error| error.to_string();
        let Some((mut task, due)) = table.lock(id).await.map_err(failed)? else {
            return Ok(None);
        };
        let ruling = self.rule(&due.failure, Some(due.retry_at), due.now).await;
        let mut ruling = ruling.map_err(|error| error.to_string())?;
        // The policy comes first, so that a gate which keeps deferring cannot outlast expiry.
        if let Ruling::Offer { expires_at } = ruling {
            let decision = table.gate(&mut task).await.map_err(failed)?;
            ruling = heed_gate(decision, expires_at, due.now, Limits::default().error_bytes);
        }
        let settlement = settlement(ruling);
        table
            .settle(task, settlement.clone())
            .await
            .map_err(failed)?;
        Ok(Some(settlement))
    }

    async fn rule(
        &self,
        failure: &Failure,
        scheduled: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Ruling> {
        let policy = self.0.guarded();
        let verdicts = policy
            .decide(unix_millis(now), slice::from_ref(failure))
            .await;
        self.0.log_faults(&policy);
        let (verdict, _stood_in) = verdicts?.remove(0);
        Ok(rule(
            verdict,
            failure,
            scheduled,
            now,
            Limits::default().error_bytes,
        ))
    }
}

fn settlement(ruling: Ruling) -> Settlement {
    match ruling {
        Ruling::Offer { .. } => Settlement::Offer,
        Ruling::Wait {
            retry_at,
            expires_at,
        } => Settlement::Wait {
            retry_at,
            expires_at,
        },
        Ruling::Park(reason) => Settlement::Park(reason),
    }
}
