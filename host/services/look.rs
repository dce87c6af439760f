//! Finds the work of commits that sent no notice.
//!
//! Of the commits that overlap, only one sends NOTIFY. The others, on any queue, end at about the
//! same time. So after a notice, a host that has idle claims looks a few more times.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;

use super::runner::{Next, Service};
use crate::{Engine, Result};

/// Before each look.
const PAUSES: [Duration; 4] = [
    Duration::from_millis(2),
    Duration::from_millis(8),
    Duration::from_millis(32),
    Duration::from_millis(128),
];

pub(super) struct Look {
    notices: Arc<Notify>,
    /// The next pause, as an index.
    next: usize,
}

impl Look {
    pub fn new(notices: &Arc<Notify>) -> Self {
        Self {
            notices: notices.clone(),
            next: 0,
        }
    }
}

impl Service for Look {
    const NAME: &'static str = "look";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        if self.next > 0 {
            engine.dispatcher().look_for_arrivals().await?;
        }
        // A further notice needs looks of its own, but a stream of them should not keep a core busy.
        if self.notices.notified().now_or_never().is_some() {
            self.next = self.next.min(1);
        }
        let Some(pause) = PAUSES.get(self.next) else {
            self.next = 0;
            return Ok(Next::when_woken(Duration::ZERO));
        };
        self.next += 1;
        Ok(Next::after(*pause))
    }
}
