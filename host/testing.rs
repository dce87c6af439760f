//! Helpers for testing applications that use Turnwise.

use std::time::Duration;

use crate::model::duration::interval;
use crate::{Engine, Result, Timestamp};

/// Stops the clock of an engine's schema, for every host on it, so that a test moves time and
/// never sleeps. The clock stays stopped until [`resume`](Self::resume): never use it on a schema
/// that does real work.
#[derive(Debug, Clone)]
pub struct ManualClock {
    engine: Engine,
}

impl ManualClock {
    /// Stops the clock at the next whole second.
    pub async fn install(engine: &Engine) -> Result<Self> {
        let clock = Self {
            engine: engine.clone(),
        };
        let now = engine.now().await?;
        clock
            .set(Timestamp::from_timestamp(now.timestamp() + 1, 0).unwrap_or(now))
            .await?;
        Ok(clock)
    }

    /// Moves the clock forward, and returns the new time.
    pub async fn advance(&self, by: Duration) -> Result<Timestamp> {
        let time = self.engine.now().await? + interval(by);
        self.set(time).await?;
        Ok(time)
    }

    /// Sets the clock.
    pub async fn set(&self, time: Timestamp) -> Result<()> {
        self.replace(Some(time)).await
    }

    /// Lets the database's own clock run again.
    pub async fn resume(self) -> Result<()> {
        self.replace(None).await
    }

    async fn replace(&self, time: Option<Timestamp>) -> Result<()> {
        let mut tx = self.engine.store().begin_inquiry().await?;
        tx.set_clock(time).await?;
        Ok(tx.commit().await?)
    }
}
