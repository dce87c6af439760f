//! The databases that a worker serves, and how it reaches one that is down at first.

use tracing::Span;

use crate::backoff::Backoff;
use crate::failure_log::FailureLog;
use crate::{Claim, Engine, EngineBuilder, Invalid};

/// One of the databases of [`Worker::for_nodes`](super::Worker::for_nodes).
///
/// It is made from an [`Engine`], or from an [`EngineBuilder`] on a lazy pool. The worker builds
/// that itself, and tries until it succeeds, so it can start while the node is down.
#[derive(Debug, Clone)]
pub struct Node(Source);

#[derive(Debug, Clone)]
enum Source {
    Engine(Engine),
    Builder(Box<EngineBuilder>),
}

impl From<Engine> for Node {
    fn from(engine: Engine) -> Self {
        Self(Source::Engine(engine))
    }
}

impl From<&Engine> for Node {
    fn from(engine: &Engine) -> Self {
        engine.clone().into()
    }
}

impl From<EngineBuilder> for Node {
    fn from(builder: EngineBuilder) -> Self {
        Self(Source::Builder(Box::new(builder)))
    }
}

impl Node {
    pub(super) fn engine(&self) -> Option<&Engine> {
        match &self.0 {
            Source::Engine(engine) => Some(engine),
            Source::Builder(_) => None,
        }
    }

    pub(super) fn pool(&self) -> &sqlx::PgPool {
        match &self.0 {
            Source::Engine(engine) => engine.pool(),
            Source::Builder(builder) => builder.pool(),
        }
    }

    /// Refuses what no later try could mend.
    pub(super) fn check(&self, claim: &Claim) -> Result<(), Invalid> {
        claim.validate(match &self.0 {
            Source::Engine(engine) => engine.limits(),
            Source::Builder(builder) => &builder.checked_settings()?.limits,
        })
    }

    /// Ends once the node's engine is built, however long that takes.
    pub(super) async fn open(&self) -> Engine {
        let builder = match &self.0 {
            Source::Engine(engine) => return engine.clone(),
            Source::Builder(builder) => builder,
        };
        let (mut backoff, mut log) = (Backoff::default(), FailureLog::new("opening the node"));
        loop {
            match builder.clone().build().await {
                Ok(engine) => {
                    log.succeeded();
                    return engine;
                }
                Err(error) => log.failed(&error),
            }
            backoff.pause().await;
        }
    }

    /// Its level is the highest, so that a filter which shows only warnings keeps it.
    pub(super) fn span(&self, index: usize) -> Span {
        let server = self.pool().connect_options();
        tracing::error_span!(
            "node",
            index,
            host = server.get_host(),
            port = server.get_port()
        )
    }
}
