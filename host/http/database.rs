//! Keeps requests from waiting on a database that is down or silent.
//!
//! A timeout alone cannot be both prompt and patient with a large batch, a held lock or a long
//! poll. So a request that is still pending asks, now and then, whether the server answers at all.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::problem::{Cause, Problem};

/// How often a pending request asks, and how long one answer serves all of them.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// A server that takes longer than this over a ping or a login counts as down.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Database {
    pool: PgPool,
    request_timeout: Duration,
    probe: Mutex<Probe>,
}

/// Its connection is not the pool's, so that a busy pool is never taken for an outage.
#[derive(Default)]
struct Probe {
    connection: Option<PgConnection>,
    checked_at: Option<Instant>,
    down: bool,
}

impl Database {
    pub fn new(pool: PgPool, request_timeout: Duration) -> Self {
        Self {
            pool,
            request_timeout,
            probe: Mutex::default(),
        }
    }

    /// Runs `work`, unless the database goes down or takes too long.
    pub async fn run<T>(&self, work: impl Future<Output = crate::Result<T>>) -> Result<T, Problem> {
        self.run_waiting(Duration::ZERO, work).await
    }

    /// Like [`run`](Self::run), for work that may idle for `wait` on purpose.
    pub async fn run_waiting<T>(
        &self,
        wait: Duration,
        work: impl Future<Output = crate::Result<T>>,
    ) -> Result<T, Problem> {
        tokio::select! {
            biased;
            result = work => Ok(result?),
            () = self.outage() => Err(Problem::new(Cause::DatabaseUnavailable, "the database does not answer; try again")),
            () = sleep(wait + self.request_timeout) => {
                let limit = humantime::format_duration(self.request_timeout);
                Err(Problem::new(Cause::TimedOut, format!("the database took more than {limit} (request_timeout)")))
            }
        }
    }

    async fn outage(&self) {
        loop {
            sleep(PROBE_INTERVAL).await;
            if self.is_down().await {
                return;
            }
        }
    }

    async fn is_down(&self) -> bool {
        let mut probe = self.probe.lock().await;
        if probe
            .checked_at
            .is_none_or(|at| at.elapsed() >= PROBE_INTERVAL)
        {
            let reached = timeout(PROBE_TIMEOUT, self.reach(probe.connection.take())).await;
            let (down, connection) = match reached {
                Ok(Ok(connection)) => (false, Some(connection)),
                // A refusal, such as of one connection too many, is an answer: the pool's may work.
                // Class 57 is a server that is starting or stopping.
                Ok(Err(sqlx::Error::Database(refusal))) => (
                    refusal.code().is_some_and(|code| code.starts_with("57")),
                    None,
                ),
                Ok(Err(_)) | Err(_) => (true, None),
            };
            if down && !probe.down {
                tracing::warn!("the database does not answer; requests get 503 until it does");
            }
            *probe = Probe {
                connection,
                checked_at: Some(Instant::now()),
                down,
            };
        }
        probe.down
    }

    async fn reach(&self, kept: Option<PgConnection>) -> sqlx::Result<PgConnection> {
        if let Some(mut connection) = kept
            && connection.ping().await.is_ok()
        {
            return Ok(connection);
        }
        self.pool.connect_options().connect().await
    }
}
