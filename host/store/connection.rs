//! Borrows connections from the application's pool, and leaves no silent or read-only one in it.
//!
//! A connection can stay open and carry nothing, as after a failover or behind a proxy that lost
//! its state. sqlx has no defence: it pings each connection that is dropped, waits for the answer
//! without a limit, and counts the connection against the pool's size meanwhile. So giving up on
//! a statement would cost the pool a connection for good.
//!
//! Here, a connection that is dropped has [`ANSWER_WITHIN`] to roll back and answer that ping, and
//! is closed otherwise. That makes it safe to drop any future of the store, at a deadline or not.
//!
//! A switchover can also leave a connection open to a server that takes no more writes, while new
//! ones reach the new primary. So a connection on which anything went wrong is asked whether it can
//! still write. If not, it is closed, and each idle connection is asked the same.

use std::iter;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Executor, PgConnection, PgPool, Postgres, Row};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::{Result, Store, warm};
use crate::backoff::Backoff;
use crate::error::{Error, within};

/// How long a connection may take over a ping or a rollback before it counts as silent.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

/// The same for a `BEGIN`, which may also be waiting for a lock or for a pooler.
const BEGIN_WITHIN: Duration = Duration::from_secs(5);

/// A connection of the pool. Dropping it returns it if it is sound, and closes it if not.
pub(crate) struct Connection {
    /// `None` only while it is being dropped.
    pooled: Option<PoolConnection<Postgres>>,
    /// Set this before sending `BEGIN`, and clear it once `COMMIT` or `ROLLBACK` has succeeded.
    pub(super) in_transaction: bool,
    /// Whether it must show that it can write before it returns, as it must if dropped in a transaction.
    doubted: bool,
    /// Where to look for more of its kind if it proves unsound.
    store: Option<Store>,
}

impl Store {
    pub(super) async fn acquire(&self) -> Result<Connection> {
        let pool = self.pool();
        if warm::is_exhausted(pool)
            && let Some(connection) = self.0.warm.take()
        {
            return Ok(connection);
        }
        // Unless told not to, the pool pings an idle connection before it lends it. Giving up on
        // that closes the connection. Waiting for a busy or a new one must not be cut short.
        if pool.num_idle() > 0 {
            match timeout(ANSWER_WITHIN, pool.acquire()).await {
                Ok(acquired) => return acquired.map(|pooled| self.borrowed(pooled)),
                Err(_) => self.close_unsound_connections(),
            }
        }
        pool.acquire().await.map(|pooled| self.borrowed(pooled))
    }

    fn borrowed(&self, pooled: PoolConnection<Postgres>) -> Connection {
        let mut connection = Connection::new(pooled);
        connection.store = Some(self.clone());
        connection
    }

    /// A warm or an idle connection, if there is one, without the pool's ping.
    pub(super) fn acquire_unchecked(&self) -> Option<Connection> {
        let idle = || Some(self.borrowed(self.pool().try_acquire()?));
        self.0.warm.take().or_else(idle)
    }

    /// For a connection that has just committed, on a path that will soon want another.
    pub(super) fn keep_warm(&self, connection: Connection) {
        self.0.warm.keep(connection, self.pool());
    }

    /// A connection that has run `statements`, the first of which is a `BEGIN`.
    ///
    /// A pool that does not ping may lend a connection that went silent while it was idle. Nothing
    /// is done yet, so the transaction begins again on one that is new or has just answered.
    pub(super) async fn acquire_and_begin(&self, statements: &str) -> Result<Connection> {
        let mut connection = self.acquire().await?;
        if let Ok(begun) = timeout(BEGIN_WITHIN, connection.begin(statements)).await {
            return begun.map(|()| connection);
        }
        tracing::debug!("a transaction is slow to begin; trying another connection");
        drop(connection);
        self.close_unsound_connections();
        let mut connection = self.acquire().await?;
        connection.begin(statements).await?;
        Ok(connection)
    }

    /// Runs `work` for at most `limit`. What silenced its connection has probably silenced the
    /// idle ones too, so a timeout also clears the pool of those.
    pub async fn within<T, E: Into<Error>>(
        &self,
        limit: Duration,
        operation: &'static str,
        work: impl Future<Output = Result<T, E>>,
    ) -> crate::Result<T> {
        let result = within(limit, operation, work).await;
        if let Err(Error::TimedOut { .. }) = result {
            self.close_unsound_connections();
        }
        result
    }

    /// Tests all warm and idle connections at once, in the background, by borrowing and dropping them.
    fn close_unsound_connections(&self) {
        let pool = self.pool();
        let idle = (0..pool.num_idle()).map_while(|_| pool.try_acquire().map(Connection::new));
        for connection in iter::from_fn(|| self.0.warm.take()).chain(idle) {
            connection.doubt();
        }
    }
}

/// False on a standby, and on a primary that was fenced with `default_transaction_read_only`.
pub(super) async fn can_write(connection: &mut PgConnection) -> Result<bool> {
    let row = connection.fetch_one("SHOW transaction_read_only").await?;
    Ok(row.try_get::<&str, _>(0)? == "off")
}

/// The time limits for the tries of one operation. Each timeout doubles the limit, so that work
/// which is slow, and not stuck, gets done in the end.
pub(crate) struct Deadline {
    limit: Duration,
    later_limits: Backoff,
}

impl Deadline {
    pub fn new(limit: Duration) -> Self {
        let later_limits = Backoff::new(limit.saturating_mul(2), limit.saturating_mul(16));
        Self {
            limit,
            later_limits,
        }
    }

    /// One try, as [`Store::within`] makes it.
    pub async fn run<T>(
        &mut self,
        store: &Store,
        operation: &'static str,
        work: impl Future<Output = crate::Result<T>>,
    ) -> crate::Result<T> {
        let result = store.within(self.limit, operation, work).await;
        if let Err(Error::TimedOut { .. }) = result {
            self.limit = self.later_limits.next_pause();
        }
        result
    }
}

/// The statement that makes a transaction's backend notice that its connection was closed, if the
/// server can. One that waits for a lock would not, and each new try would leave one more behind.
pub(super) async fn hang_up_check(pool: &PgPool) -> Result<Option<&'static str>> {
    const CHECK: &str = "SET LOCAL client_connection_check_interval = '1s'";
    // Postgres refuses the setting on Windows, and version 14 does so everywhere but on Linux.
    const TRIAL: &str = "SELECT set_config('client_connection_check_interval', '1s', true)";
    match pool.execute(TRIAL).await {
        Ok(_) => Ok(Some(CHECK)),
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("22023") => Ok(None),
        Err(error) => Err(error),
    }
}

impl Connection {
    fn new(pooled: PoolConnection<Postgres>) -> Self {
        Self {
            pooled: Some(pooled),
            in_transaction: false,
            doubted: false,
            store: None,
        }
    }

    /// Has it tested as it is dropped, without setting off a test of the others.
    fn doubt(mut self) {
        self.doubted = true;
        self.store = None;
        drop(self);
    }

    /// Passes on the result of a statement that ran outside a transaction.
    pub(super) fn after<T, E>(mut self, result: Result<T, E>) -> Result<T, E> {
        self.doubted |= result.is_err();
        result
    }

    /// Runs `statements`, the first of which is a `BEGIN`.
    pub(super) async fn begin(&mut self, statements: &str) -> Result<()> {
        self.in_transaction = true;
        self.execute(AssertSqlSafe(statements)).await.map(drop)
    }

    /// Runs `COMMIT` or `ROLLBACK`.
    pub(super) async fn end(&mut self, statement: &'static str) -> Result<()> {
        self.execute(statement).await?;
        self.doubted |= statement != "COMMIT";
        self.in_transaction = false;
        Ok(())
    }
}

impl Deref for Connection {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        self.pooled.as_ref().expect("taken only by drop")
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut PgConnection {
        self.pooled.as_mut().expect("taken only by drop")
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(mut pooled) = self.pooled.take() else {
            return;
        };
        let Ok(runtime) = Handle::try_current() else {
            return drop(pooled.detach());
        };
        let (in_transaction, store) = (self.in_transaction, self.store.take());
        let doubted = self.doubted || in_transaction;
        if doubted {
            // Unless the rollback succeeds, the next borrower would find itself in this transaction.
            pooled.close_on_drop();
        }
        runtime.spawn(async move {
            let hand_back = async {
                if in_transaction {
                    pooled.execute("ROLLBACK").await?;
                }
                let is_sound = !doubted || can_write(&mut pooled).await?;
                if is_sound {
                    // What sqlx's own drop spawns. Dropping this future closes the connection.
                    pooled.return_to_pool().await;
                }
                Result::<_>::Ok(is_sound)
            };
            match timeout(ANSWER_WITHIN, hand_back).await {
                Ok(Ok(true)) => {}
                Ok(Ok(false) | Err(_)) => {
                    tracing::debug!("closed a connection that is read-only or broken");
                    store.iter().for_each(Store::close_unsound_connections);
                }
                Err(_) => tracing::debug!("closed a connection that did not answer"),
            }
        });
    }
}
