//! Keeps the connections of a busy queue at hand between its transactions.
//!
//! sqlx lends connections in turn, so each dispatch would meet another backend, which must plan the
//! stored functions for itself and has none of them in the processor's caches.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use sqlx::PgPool;
use tokio::time::{Instant, sleep_until};

use super::Connection;
use crate::locking::lock;

/// Also the longest that the application can wait for its pool because of a connection kept here.
const KEPT_FOR: Duration = Duration::from_millis(50);

/// Connections that have just committed, the latest last, each with the time when it must go back.
#[derive(Default, Clone)]
pub(super) struct WarmConnections(Arc<Mutex<Vec<(Connection, Instant)>>>);

impl WarmConnections {
    /// Returns `connection` to the pool at once if somebody may be waiting there.
    pub fn keep(&self, connection: Connection, pool: &PgPool) {
        if is_exhausted(pool) {
            return;
        }
        let until = Instant::now() + KEPT_FOR;
        self.lock().push((connection, until));
        let expiry = Expiry {
            kept: self.clone(),
            until,
        };
        tokio::spawn(async move {
            sleep_until(until).await;
            drop(expiry);
        });
    }

    pub fn take(&self) -> Option<Connection> {
        self.lock().pop().map(|(connection, _)| connection)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(Connection, Instant)>> {
        lock(&self.0)
    }
}

pub(super) fn is_exhausted(pool: &PgPool) -> bool {
    pool.num_idle() == 0 && pool.size() >= pool.options().get_max_connections()
}

/// Lets go when it is dropped, so that no connection outlives a runtime that stops.
struct Expiry {
    kept: WarmConnections,
    until: Instant,
}

impl Drop for Expiry {
    fn drop(&mut self) {
        self.kept.lock().retain(|(_, until)| *until > self.until);
    }
}
