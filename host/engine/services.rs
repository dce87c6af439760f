//! The background services' work, for a caller that wants it done now, and what they need of a host.

use super::Engine;
use crate::claim::Dispatcher;
use crate::deploy::Deployment;
use crate::health::RunningServices;
use crate::model::{ScanReport, Settings};
use crate::retry::ExpiryRound;
use crate::store::Listener;
use crate::{Result, govern, upkeep, watchdog};

impl Engine {
    /// One pass over expired leases, passed deadlines and retries. The report counts retries.
    pub async fn scan(&self) -> Result<ScanReport> {
        let (retries, mut round) = (self.retries(), ExpiryRound::default());
        while retries.expire_page(&mut round).await? {}
        Ok(retries.pass(self.0.settings.scan_batch).await?.report)
    }

    /// One round of upkeep: folds markers, and removes what retention no longer keeps.
    pub async fn upkeep(&self) -> Result<()> {
        let mut round = upkeep::Round::default();
        while upkeep::step(&self.0.store, &self.0.deployment, &mut round).await? {}
        Ok(())
    }

    /// Makes the ticks that governors are due: at most one a second on each queue.
    pub async fn govern(&self) -> Result<()> {
        let (store, deployment) = (&self.0.store, &self.0.deployment);
        deployment.refresh().await?;
        deployment.load_governors().await?;
        let mut round = govern::round::Round::default();
        while round
            .step(store, deployment, |queue| self.0.dispatcher.wake(queue))
            .await?
        {}
        Ok(())
    }

    /// One round of the watchdog: reports what has had no start for `max_stall`, and has the next
    /// claims start a task of each key that a policy or a governor is starving.
    pub async fn watch_for_stalls(&self) -> Result<()> {
        let (store, deployment) = (&self.0.store, &self.0.deployment);
        deployment.refresh().await?;
        let mut round = watchdog::round::Round::default();
        while round
            .step(store, deployment, |queue| self.0.dispatcher.wake(queue))
            .await?
        {}
        Ok(())
    }

    pub(crate) fn can_listen(&self) -> bool {
        !self.0.store.is_pooled() || self.0.direct.is_some()
    }

    pub(crate) async fn listen(&self) -> Result<Listener> {
        Ok(self.0.store.listen(self.0.direct.as_ref()).await?)
    }

    pub(crate) fn host_settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn running_services(&self) -> &RunningServices {
        &self.0.services
    }

    pub(crate) fn deployment(&self) -> &Deployment {
        &self.0.deployment
    }

    pub(crate) fn dispatcher(&self) -> &Dispatcher {
        &self.0.dispatcher
    }
}
