//! Starts a worker's loops, and stops them in order.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Worker;
use super::ledger::Ledger;
use crate::error::lost_task;
use crate::{Error, Failure, Result};

/// How long a shutdown tries to record the last outcomes.
const LAST_OUTCOMES: Duration = Duration::from_secs(10);

/// What the loops share.
pub(super) struct Running {
    pub worker: Worker,
    pub ledger: Ledger,
}

impl Worker {
    /// Works until `shutdown` ends, through any outage of the database. Then it:
    ///
    /// 1. stops claiming, and releases unstarted tasks with no attempt spent;
    /// 2. lets running handlers end, for up to [`shutdown_grace`](Self::shutdown_grace);
    /// 3. cancels the rest, and fails their tasks for an immediate retry with no attempt spent;
    /// 4. records the last outcomes, trying for up to 10 seconds.
    ///
    /// It fails if a setting is invalid, if the pool is closed under it, or if step 4 runs out of
    /// time. Dropping the future stops everything at once, and leaves the leases to expire.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let claim = self.checked_claim()?;
        let engine = self.engine.clone();
        let services = self.services.then(|| engine.start());
        let running = Arc::new(Running {
            ledger: Ledger::new(self.concurrency, self.prefetch),
            worker: self,
        });
        let Running { worker, ledger } = &*running;
        let stop = CancellationToken::new();
        let _cancel = CancelOnDrop(ledger);
        let mut heartbeats = spawn(running.clone().keep_leases());
        let mut recording = spawn(running.clone().keep_recording());
        let mut claiming = spawn(running.clone().keep_claiming(claim, stop.clone()));

        let ended = tokio::select! {
            () = shutdown => Ok(()),
            () = engine.pool().close_event() => Err(sqlx::Error::PoolClosed),
            // Only a bug ends a loop early. Going on would hold leases that nobody works on.
            Err(error) = &mut heartbeats => return Err(lost_task(error)),
            Err(error) = &mut recording => return Err(lost_task(error)),
            Err(error) = &mut claiming => return Err(lost_task(error)),
        };

        stop.cancel();
        ledger.close();
        // Recording outlasts the last claim and the last handler.
        if timeout(worker.shutdown_grace, &mut recording)
            .await
            .is_err()
        {
            cancel_all(ledger);
            let _ended_or_not =
                timeout(worker.handlers.cancel_grace + LAST_OUTCOMES, recording).await;
        }
        if let Some(services) = services {
            services.shutdown().await;
        }
        ended?;
        match ledger.held().len() {
            0 => Ok(()),
            count => Err(Error::OutcomesUnrecorded { count }),
        }
    }
}

pub(super) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(work))
}

fn cancel_all(ledger: &Ledger) {
    let failure = Failure {
        interrupted: true,
        ..Failure::new("the worker shut down").kind("shutdown")
    };
    for held in ledger.held() {
        held.context.cancel(failure.clone());
    }
}

/// Tells work that handlers began on other threads to stop, if the worker is dropped.
struct CancelOnDrop<'a>(&'a Ledger);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        cancel_all(self.0);
    }
}
