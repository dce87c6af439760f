//! The background services. Each is a step that can also be called directly.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::Engine;
use crate::backoff::Backoff;
use crate::deploy::HOST_SILENCE;
use crate::error::within;
use crate::model::ScanReport;
use crate::store::Notice;
use crate::{Result, upkeep};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

/// The least rest between looks at whether `tasks` needs a vacuum.
const VACUUM_INTERVAL: Duration = Duration::from_secs(5);

/// Without a notice, a host still learns of a new policy this soon.
const DEPLOYMENT_INTERVAL: Duration = Duration::from_millis(500);

/// A listener that hears nothing for this long is pinged, and has as long again to answer.
const LISTENER_SILENCE: Duration = Duration::from_secs(5);

/// The pauses between attempts to listen double from the first to the second.
const RECONNECT: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));

/// A host's running background services. Dropping this stops them.
#[derive(Debug)]
#[must_use = "the services stop when this is dropped"]
pub struct Services {
    engine: Engine,
    tasks: JoinSet<()>,
}

impl Services {
    /// Stops the services, and takes this host off the list of running ones. Whatever a service was
    /// in the middle of is rolled back, and any other host picks it up.
    pub async fn shutdown(mut self) {
        self.tasks.shutdown().await;
        if !matches!(
            timeout(Duration::from_secs(1), self.engine.report(&[])).await,
            Ok(Ok(()))
        ) {
            tracing::debug!("cannot sign off; this host leaves the list after its silence");
        }
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.engine.0.waiting.set_listening(false);
    }
}

impl Engine {
    /// Starts the scan, upkeep, policy roll-out and wake-ups on the current runtime.
    /// At least one host of a deployment must run them, and any number may.
    pub fn start(&self) -> Services {
        let changed = Arc::new(Notify::new());
        let mut tasks = JoinSet::new();
        tasks.spawn(self.clone().keep_scanning());
        tasks.spawn(self.clone().keep_tidy());
        tasks.spawn(self.clone().keep_vacuuming());
        tasks.spawn(self.clone().follow_deployment(changed.clone()));
        if self.can_listen() {
            tasks.spawn(self.clone().keep_listening(changed));
        }
        Services {
            engine: self.clone(),
            tasks,
        }
    }

    /// One pass over expired leases, passed deadlines and retries. The report counts retries.
    pub async fn scan(&self) -> Result<ScanReport> {
        Ok(self.retries().step().await?.report)
    }

    /// One round of upkeep: folds markers, and removes what retention no longer keeps.
    pub async fn upkeep(&self) -> Result<()> {
        while upkeep::step(&self.0.store, &self.0.deployment).await? {}
        Ok(())
    }

    pub(super) fn can_listen(&self) -> bool {
        !self.0.store.is_pooled() || self.0.direct.is_some()
    }

    async fn keep_scanning(self) {
        let interval = self.0.settings.scan_interval;
        loop {
            // A backlog of retries is worked off without rest, but never keeps leases from expiring.
            let next_step = Instant::now() + interval;
            let mut pass = self.retries().step().await;
            while pass.as_ref().is_ok_and(|pass| pass.more) && Instant::now() < next_step {
                pass = self.retries().catch_up().await;
            }
            if !logged("scan", pass).is_some_and(|pass| pass.more) {
                sleep(interval).await;
            }
        }
    }

    async fn keep_tidy(self) {
        loop {
            logged("upkeep", self.upkeep().await);
            sleep(UPKEEP_INTERVAL).await;
        }
    }

    async fn keep_vacuuming(self) {
        let mut took = Duration::ZERO;
        loop {
            // Under an old snapshot a vacuum frees nothing, so it gets a tenth of the time at most.
            sleep(VACUUM_INTERVAL.max(took * 9)).await;
            let began = Instant::now();
            let vacuumed = self.0.store.vacuum_if_bloated().await;
            took =
                logged("vacuum", vacuumed.map_err(Into::into)).map_or(took, |()| began.elapsed());
        }
    }

    async fn follow_deployment(self, changed: Arc<Notify>) {
        let deployment = &self.0.deployment;
        logged("deployment", deployment.step().await);
        logged("deployment", deployment.prepare_stand_ins().await);
        let mut reported = (Vec::new(), Instant::now());
        loop {
            if logged("deployment", deployment.step().await) == Some(true) {
                self.0.waiting.wake_all();
            }
            let running = deployment.running(&self.0.settings.host_name);
            let due = running != reported.0 || reported.1.elapsed() > HOST_SILENCE / 3;
            if due && logged("deployment", self.report(&running).await).is_some() {
                reported = (running, Instant::now());
            }
            let _notified_or_not = timeout(DEPLOYMENT_INTERVAL, changed.notified()).await;
        }
    }

    async fn report(&self, running: &[crate::model::HostPolicy]) -> Result<()> {
        let mut tx = self.0.store.begin().await?;
        tx.report_host(&self.0.settings.host_name, running).await?;
        Ok(tx.commit().await?)
    }

    async fn keep_listening(self, changed: Arc<Notify>) {
        let mut backoff = Backoff::new(RECONNECT.0, RECONNECT.1);
        loop {
            let began = Instant::now();
            let Err(error) = self.listen(&changed).await;
            self.0.waiting.set_listening(false);
            if began.elapsed() > RECONNECT.1 {
                backoff.reset();
            }
            let pause = backoff.next_pause();
            tracing::warn!(%error, ?pause, "not listening for wake-ups; polling until that is back");
            sleep(pause).await;
        }
    }

    async fn listen(&self, changed: &Notify) -> Result<std::convert::Infallible> {
        let waiting = &self.0.waiting;
        let mut listener = within(
            LISTENER_SILENCE,
            "LISTEN",
            self.0.store.listen(self.0.direct.as_ref()),
        )
        .await?;
        waiting.set_listening(true);
        // Anything may have happened while nobody listened.
        let mut notice = Notice::Deployment;
        loop {
            match notice {
                Notice::Ready(queue) => waiting.wake(&queue),
                Notice::Deployment => {
                    changed.notify_one();
                    waiting.wake_all();
                }
                Notice::Other => {}
            }
            notice = match timeout(LISTENER_SILENCE, listener.next()).await {
                Ok(notice) => notice?,
                Err(_) => within(LISTENER_SILENCE, "a ping", listener.ping())
                    .await
                    .map(|()| Notice::Other)?,
            };
        }
    }
}

/// A service outlives any error: the next step tries again.
fn logged<T>(service: &str, result: Result<T>) -> Option<T> {
    result
        .inspect_err(|error| tracing::warn!(service, %error, "a background step failed"))
        .ok()
}
