//! Follows the deployment, and loads each newly bound policy before a claim needs it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Signals;
use super::runner::{Next, Service};
use crate::{Engine, Result};

pub(super) struct Rollout {
    signals: Arc<Signals>,
    /// The revision that the last step caught up with.
    revision: i64,
    has_stand_ins: bool,
}

impl Rollout {
    pub fn new(signals: &Arc<Signals>) -> Self {
        Self {
            signals: signals.clone(),
            revision: 0,
            has_stand_ins: false,
        }
    }
}

impl Service for Rollout {
    const NAME: &'static str = "rollout";

    /// A step may have to compile large components.
    fn deadline(&self, _: &Engine) -> Duration {
        Duration::from_mins(5)
    }

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        let (store, deployment) = (engine.store(), engine.deployment());
        let revision = self.signals.revision.load(Relaxed);
        if revision != self.revision {
            let (limit, reading) = (
                engine.host_settings().deadline(),
                deployment.catch_up(revision),
            );
            store
                .within(limit, "reading the deployment", reading)
                .await?;
            self.revision = revision;
            // A lifted pause or a raised cap may have made tasks claimable.
            engine.dispatcher().wake_all();
            self.signals.govern.notify_one();
            self.signals.watchdog.notify_one();
        }
        deployment.load_policies().await?;
        self.signals.report.notify_one();
        if !self.has_stand_ins {
            deployment.prepare_stand_ins().await?;
            self.has_stand_ins = true;
        }
        Ok(Next::when_woken(Duration::ZERO))
    }
}
