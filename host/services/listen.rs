//! Passes the database's notices on to waiting claims. While it fails, they poll.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::Signals;
use super::runner::{Next, Service};
use crate::store::{Listener, Notice};
use crate::{Engine, Result};

/// A connection that carries nothing for this long is pinged, and has as long again to answer.
const SILENCE: Duration = Duration::from_secs(5);

pub(super) struct Listen {
    signals: Arc<Signals>,
    listening: Option<Listening>,
}

/// A listener, of which waiting claims know for as long as it lives.
struct Listening {
    listener: Listener,
    engine: Engine,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.engine.dispatcher().set_listening(false);
    }
}

impl Listen {
    pub fn new(signals: &Arc<Signals>) -> Self {
        Self {
            signals: signals.clone(),
            listening: None,
        }
    }

    async fn connect(&mut self, engine: &Engine) -> Result<Listening> {
        let listener = engine
            .store()
            .within(SILENCE, "LISTEN", engine.listen())
            .await?;
        engine.dispatcher().set_listening(true);
        // Anything may have happened while nobody listened.
        self.pass_on(engine, Notice::Deployment);
        let engine = engine.clone();
        Ok(Listening { listener, engine })
    }

    fn pass_on(&self, engine: &Engine, notice: Notice) {
        match notice {
            Notice::Ready(queue) => {
                engine.dispatcher().wake(&queue);
                self.signals.look.notify_one();
            }
            Notice::Deployment => {
                self.signals.poll.notify_one();
                engine.dispatcher().wake_all();
            }
            Notice::Other => {}
        }
    }
}

impl Service for Listen {
    const NAME: &'static str = "listen";

    /// Time to connect, to hear nothing and to ping, and some to spare.
    fn deadline(&self, _: &Engine) -> Duration {
        4 * SILENCE
    }

    /// Waits for one notice.
    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        // Only a step that succeeds puts the connection back, so any failure makes a new one.
        let mut listening = match self.listening.take() {
            Some(listening) => listening,
            None => self.connect(engine).await?,
        };
        let listener = &mut listening.listener;
        match timeout(SILENCE, listener.next()).await {
            Ok(notice) => self.pass_on(engine, notice?),
            Err(_) => {
                engine
                    .store()
                    .within(SILENCE, "a ping", listener.ping())
                    .await?
            }
        }
        self.listening = Some(listening);
        Ok(Next::NOW)
    }
}
