//! Keeps a migration that waits for a lock from holding everyone else up.
//!
//! Claims queue behind a waiting `ALTER TABLE`, and behind the locks that its transaction has
//! already. `lock_timeout` bounds each wait but not their sum, and does not say who was in the way.
//! So a second connection watches the migration, and cancels it once it has waited long enough.

use std::time::Duration;

use sqlx::{Connection, PgConnection, Row};
use tokio::time::{Instant, sleep};

use crate::Error;
use crate::store::{Statement, Store, sql};

/// How long one try may wait for all its locks together. More than a second, because that is when
/// autovacuum gives way to a waiter.
pub(super) const LOCK_WAIT: Duration = Duration::from_millis(1200);

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The watch over one try.
pub(super) struct Watch<'a> {
    store: &'a Store,
    /// The migration's backend.
    pid: i32,
    /// Whoever was last seen in its way.
    blockers: Option<String>,
    cancelled: bool,
}

impl<'a> Watch<'a> {
    pub fn new(store: &'a Store, pid: i32) -> Self {
        Self {
            store,
            pid,
            blockers: None,
            cancelled: false,
        }
    }

    pub async fn during<T>(&mut self, migration: impl Future<Output = T>) -> T {
        let mut migration = std::pin::pin!(migration);
        tokio::select! {
            result = &mut migration => return result,
            Err(error) = self.cancel_when_overdue() => {
                tracing::warn!(%error, "cannot watch the migration; only `lock_timeout` bounds its waits");
            }
        }
        migration.await
    }

    /// Who was in the way, if `error` means that the migration did not get a lock.
    pub fn blockers_behind(self, error: &Error) -> Option<String> {
        let Error::Database(sqlx::Error::Database(error)) = error else {
            return None;
        };
        let was_blocked = match error.code()?.as_ref() {
            // A lock timeout, or a deadlock.
            "55P03" | "40P01" => true,
            // A cancelled statement, which may also be an operator's doing.
            "57014" => self.cancelled,
            _ => false,
        };
        was_blocked.then(|| {
            self.blockers
                .unwrap_or_else(|| "another transaction".into())
        })
    }

    /// Goes on until it is dropped, or fails.
    async fn cancel_when_overdue(&mut self) -> sqlx::Result<()> {
        let (mut waited, mut last_look) = (Duration::ZERO, Instant::now());
        sleep(LOOK_EVERY).await;
        // Not from the pool, whose connections may all be waiting behind the migration.
        let mut connection =
            PgConnection::connect_with(&self.store.pool().connect_options()).await?;
        loop {
            // A pooler keeps a statement's round trips on one server only within a transaction.
            let mut tx = connection.begin().await?;
            let look = sql!("migrate/blockers").bind("pid", self.pid);
            let row = look.build(self.store)?.fetch_one(&mut *tx).await?;
            let since_last_look = std::mem::replace(&mut last_look, Instant::now()).elapsed();
            if let Some(blockers) = row.try_get("blockers")? {
                self.blockers = Some(blockers);
                waited += since_last_look;
                // Postgres would end a deadlock too, but perhaps by failing the application's side.
                if waited >= LOCK_WAIT || row.try_get("deadlocked")? {
                    self.cancelled = true;
                    let cancel = sql!("migrate/cancel_wait").bind("pid", self.pid);
                    cancel.build(self.store)?.execute(&mut *tx).await?;
                }
            }
            tx.commit().await?;
            sleep(LOOK_EVERY).await;
        }
    }
}
