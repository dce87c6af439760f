//! Vacuums `tasks` when a queue outruns autovacuum.

use std::time::Duration;

use tokio::time::Instant;

use super::runner::{Next, Service};
use crate::{Engine, Result};

/// The least rest between looks at whether `tasks` needs a vacuum.
const REST: Duration = Duration::from_secs(5);

pub(super) struct Vacuum;

impl Service for Vacuum {
    const NAME: &'static str = "vacuum";
    const FIRST: Next = Next::after(REST);

    /// A vacuum cannot be cut into steps: it reads every index whole.
    fn deadline(&self, _: &Engine) -> Duration {
        Duration::from_mins(30)
    }

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        let (store, limit) = (engine.store(), engine.host_settings().deadline());
        let looking = store.tasks_are_bloated();
        if !store.within(limit, "a look at dead rows", looking).await? {
            return Ok(Next::after(REST));
        }
        let began = Instant::now();
        store.vacuum_tasks().await?;
        // Under an old snapshot a vacuum frees nothing, so it gets a tenth of the time at most.
        Ok(Next::after(REST.max(began.elapsed() * 9)))
    }
}
