use std::time::Duration;

use super::Limits;

/// One host's settings. [`EngineBuilder`](crate::EngineBuilder) documents each.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub limits: Limits,
    /// Without its own, a host follows the deployment's.
    pub retention: Option<Duration>,
    pub event_retention: Option<Duration>,
    pub scan_batch: u32,
    pub scan_interval: Duration,
    pub poll_interval: Duration,
    pub stall_timeout: Duration,
    pub host_name: String,
}

impl Settings {
    /// How long background work waits for the database before it tries another connection. A
    /// frozen host may hold a lock for the stall timeout, so this is no shorter.
    pub fn deadline(&self) -> Duration {
        self.stall_timeout.max(Duration::from_secs(10))
    }
}

impl Default for Settings {
    fn default() -> Self {
        let unique = uuid::Uuid::new_v4().simple().to_string();
        Self {
            limits: Limits::default(),
            retention: None,
            event_retention: None,
            scan_batch: 32,
            scan_interval: Duration::from_millis(500),
            poll_interval: Duration::from_secs(1),
            stall_timeout: Duration::from_secs(10),
            host_name: format!("pid-{}-{}", std::process::id(), &unique[..6]),
        }
    }
}
