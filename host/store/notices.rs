//! Wake-ups from other hosts, by LISTEN and NOTIFY.
//!
//! A commit that adds a marker announces its queue, unless another commit is announcing just then:
//! see `announce_marker.sql`. So a notice also means that any other queue may have gained work.

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{Acquire, Connection};

use super::{Result, Store, sql};

/// What `turnwise.announce` can say.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    /// This queue may have new work, and so may each that has a marker.
    Ready(String),
    /// A policy, a key or a pause changed.
    Deployment,
    /// A probe, or something that a later release or a stranger sent.
    Other,
}

/// A connection of its own that listens on the schema's channel.
pub(crate) struct Listener(PgListener);

impl Store {
    /// Listens through `direct` if given. The application's pool gives up none of its connections.
    pub async fn listen(&self, direct: Option<&PgConnectOptions>) -> Result<Listener> {
        let options = direct
            .cloned()
            .unwrap_or_else(|| (*self.pool().connect_options()).clone());
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None)
            .connect_lazy_with(options);
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        listener.listen(self.schema()).await?;
        Ok(Listener(listener))
    }

    /// Sends a notice that only proves that notices arrive.
    pub async fn probe(&self) -> Result<()> {
        let mut tx = self.begin_unpinned().await?;
        tx.run(sql!("deployment/probe")).await?;
        tx.commit().await
    }
}

impl Listener {
    /// An error means that notices may have been missed, and that this listener is spent.
    pub async fn next(&mut self) -> Result<Notice> {
        let closed = || std::io::Error::from(std::io::ErrorKind::ConnectionAborted);
        let notification = self.0.try_recv().await?.ok_or_else(closed)?;
        Ok(match notification.payload() {
            "deployment" => Notice::Deployment,
            other => other
                .strip_prefix("ready:")
                .map_or(Notice::Other, |queue| Notice::Ready(queue.into())),
        })
    }

    /// A round trip, to find a connection that has gone silent.
    pub async fn ping(&mut self) -> Result<()> {
        self.0.acquire().await?.ping().await
    }
}
