//! Keeps requests from waiting on a database that is down or silent, and logs what it does to them.
//!
//! A timeout alone cannot be both prompt and patient with a large batch, a held lock or a long
//! poll. So a request that is still pending asks, now and then, whether the server answers at all.

use std::sync::MutexGuard;
use std::time::Duration;

use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::problem::{Cause, Problem};
use crate::failure_log::FailureLog;
use crate::locking::lock;
use crate::{Engine, Error};

/// How often a pending request asks, and how long one answer serves all of them.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// A server that takes longer than this over a ping or a login counts as down.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// The disk counts as full for this long after it failed a request. No probe can tell: a small
/// write still fits into a page that has room.
const FULL_FOR: Duration = Duration::from_secs(10);

const DISK_FULL: &str = "53100";

pub(super) struct Database {
    engine: Engine,
    request_timeout: Duration,
    probe: Mutex<Probe>,
    failures: std::sync::Mutex<Failures>,
}

/// Its connection is not the pool's, so that a busy pool is never taken for an outage.
#[derive(Default)]
struct Probe {
    connection: Option<PgConnection>,
    checked_at: Option<Instant>,
    down: bool,
}

struct Failures {
    log: FailureLog,
    disk_was_full_at: Option<Instant>,
}

impl Database {
    pub fn new(engine: Engine, request_timeout: Duration) -> Self {
        let failures = Failures {
            log: FailureLog::new("a request"),
            disk_was_full_at: None,
        };
        Self {
            engine,
            request_timeout,
            probe: Mutex::default(),
            failures: failures.into(),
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
        let (cause, detail) = tokio::select! {
            biased;
            result = work => return result.map_err(|error| self.problem(error)),
            () = self.outage() => (Cause::DatabaseUnavailable, "the database does not answer; try again".into()),
            () = sleep(wait + self.request_timeout) => {
                let limit = humantime::format_duration(self.request_timeout);
                (Cause::TimedOut, format!("the database took more than {limit} (request_timeout)"))
            }
        };
        let problem = Problem::new(cause, &detail);
        self.failures().log.failed_with(problem.code, &detail);
        Err(problem)
    }

    /// What to tell the caller of `error`. A cause that is not the caller's goes to the log.
    pub fn problem(&self, error: Error) -> Problem {
        let problem = Problem::of(&error);
        if problem.status >= 500 {
            let mut failures = self.failures();
            failures.log.failed(&error);
            if error.has_sqlstate(&[DISK_FULL]) {
                failures.disk_was_full_at = Some(Instant::now());
            }
        }
        problem
    }

    pub fn disk_is_full(&self) -> bool {
        let last = self.failures().disk_was_full_at;
        last.is_some_and(|at| at.elapsed() < FULL_FOR)
    }

    fn failures(&self) -> MutexGuard<'_, Failures> {
        lock(&self.failures)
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
                Ok(Ok(connection)) => (false, connection),
                // A refusal, such as of one connection too many, is an answer: the pool's may work.
                // Class 57 is a server that is starting or stopping.
                Ok(Err(sqlx::Error::Database(refusal))) => (
                    refusal.code().is_some_and(|code| code.starts_with("57")),
                    None,
                ),
                Ok(Err(_)) | Err(_) => (true, None),
            };
            *probe = Probe {
                connection,
                checked_at: Some(Instant::now()),
                down,
            };
        }
        probe.down
    }

    /// Returns the connection to ping next time.
    async fn reach(&self, kept: Option<PgConnection>) -> sqlx::Result<Option<PgConnection>> {
        if let Some(mut connection) = kept
            && connection.ping().await.is_ok()
        {
            return Ok(Some(connection));
        }
        let connection = self.engine.pool().connect_options().connect().await?;
        // A pooler answers a login itself, but a ping waits until its pool has a connection free.
        if self.engine.store().is_pooled() {
            return connection.close().await.map(|()| None);
        }
        Ok(Some(connection))
    }
}
