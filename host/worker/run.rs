//! Starts the loops of each of a worker's nodes, and stops them in order.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};

use super::Worker;
use super::ledger::Ledger;
use super::turns::Turns;
use crate::error::lost_task;
use crate::{Claim, Engine, Error, Failure, Result};

/// How long a shutdown tries to record the last outcomes.
const LAST_OUTCOMES: Duration = Duration::from_secs(10);

/// What the nodes share.
pub(super) struct Running {
    pub worker: Worker,
    pub claim: Claim,
    pub ledger: Ledger,
    pub turns: Turns,
    pub stop: CancellationToken,
    /// For each node, what names it in the log.
    pub spans: Vec<Span>,
}

/// What the loops of one node share.
pub(super) struct OpenNode {
    pub running: Arc<Running>,
    /// Its place among the worker's nodes.
    pub index: usize,
    pub engine: Engine,
}

impl Worker {
    /// Works until `shutdown` ends, through any outage of a database. Then it:
    ///
    /// 1. stops claiming, and releases unstarted tasks with no attempt spent;
    /// 2. lets running handlers end, for up to [`shutdown_grace`](Self::shutdown_grace);
    /// 3. cancels the rest, and fails their tasks for an immediate retry with no attempt spent;
    /// 4. records the last outcomes, trying for up to 10 seconds.
    ///
    /// It fails if a setting is invalid, if a pool is closed under it, or if step 4 runs out of
    /// time. Dropping the future stops everything at once, and leaves the leases to expire.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let nodes = self.nodes.len();
        let running = Arc::new(Running {
            claim: self.checked_claim()?,
            ledger: Ledger::new(nodes, self.concurrency, self.prefetch),
            turns: Turns::new(nodes),
            stop: CancellationToken::new(),
            spans: match &self.nodes[..] {
                [_] => vec![Span::none()],
                several => several
                    .iter()
                    .zip(0..)
                    .map(|(node, index)| node.span(index))
                    .collect(),
            },
            worker: self,
        });
        let mut serving = pin!(join_all((0..nodes).map(|index| running.serve(index))));
        let served = tokio::select! {
            served = &mut serving => served,
            () = shutdown => {
                running.stop.cancel();
                serving.await
            }
        };
        served.into_iter().collect::<Result<()>>()?;
        let unrecorded = (0..nodes).map(|index| running.ledger.held(index).len());
        match unrecorded.sum() {
            0 => Ok(()),
            count => Err(Error::OutcomesUnrecorded { count }),
        }
    }
}

impl Running {
    /// Opens one node and serves it. Whatever ends that stops the others too.
    async fn serve(self: &Arc<Self>, index: usize) -> Result<()> {
        let _stop_all = self.stop.drop_guard_ref();
        let node = &self.worker.nodes[index];
        let engine = tokio::select! {
            biased;
            engine = node.open().instrument(self.spans[index].clone()) => engine,
            ended = self.ending(index) => {
                self.ledger.seal();
                return ended;
            }
        };
        let node = OpenNode {
            running: self.clone(),
            index,
            engine,
        };
        Arc::new(node).serve().await
    }

    /// Waits for a reason to stop serving a node.
    async fn ending(&self, index: usize) -> Result<()> {
        tokio::select! {
            () = self.stop.cancelled() => Ok(()),
            () = self.worker.nodes[index].pool().close_event() => Err(sqlx::Error::PoolClosed.into()),
        }
    }
}

impl OpenNode {
    async fn serve(self: Arc<Self>) -> Result<()> {
        let Running {
            worker,
            ledger,
            stop,
            ..
        } = &*self.running;
        let services = worker.services.then(|| self.engine.start());
        let _cancel = CancelOnDrop(&self);
        let mut heartbeats = self.spawn(self.clone().keep_leases());
        let mut recording = self.spawn(self.clone().keep_recording());
        let mut claiming = self.spawn(self.clone().keep_claiming());

        let ended = tokio::select! {
            // Once the worker stops the loops end too, and then their results are for the steps below.
            biased;
            ended = self.running.ending(self.index) => ended,
            // Only a bug ends a loop early. Going on would hold leases that nobody works on.
            Err(error) = &mut heartbeats => return Err(lost_task(error)),
            Err(error) = &mut claiming => return Err(lost_task(error)),
            Err(error) = &mut recording => return Err(lost_task(error)),
        };

        stop.cancel();
        ledger.close();
        // Recording outlasts the last claim and the last handler.
        if timeout(worker.shutdown_grace, &mut recording)
            .await
            .is_err()
        {
            self.cancel_all();
            let _ended_or_not =
                timeout(worker.handlers.cancel_grace + LAST_OUTCOMES, recording).await;
        }
        if let Some(services) = services {
            services.shutdown().await;
        }
        ended
    }

    pub(super) fn spawn(
        &self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> AbortOnDropHandle<()> {
        let span = self.running.spans[self.index].clone();
        AbortOnDropHandle::new(tokio::spawn(work.instrument(span)))
    }

    fn cancel_all(&self) {
        let failure = Failure {
            interrupted: true,
            ..Failure::new("the worker shut down").kind("shutdown")
        };
        for held in self.running.ledger.held(self.index) {
            held.context.cancel(failure.clone());
        }
    }
}

/// Tells work that handlers began on other threads to stop, if the worker is dropped.
struct CancelOnDrop<'a>(&'a OpenNode);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.cancel_all();
    }
}
