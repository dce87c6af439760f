//! The ways to begin a transaction, and to run statements in it.

use std::ops::{Deref, DerefMut};

use futures_util::TryStreamExt;
use sqlx::postgres::PgRow;
use sqlx::{Acquire, PgConnection, Postgres, Transaction};

use super::query::SqlxQuery;
use super::script::Inline;
use super::{Connection, Lock, Result, Statement, Store, attribution};

/// Leaves the planner only index scans and nested loops, whatever the statistics say.
const PINNED_PLANS: &str = "SET LOCAL plan_cache_mode = force_generic_plan; \
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_incremental_sort = off";

const CUSTOM_PLANS: &str = "SET LOCAL plan_cache_mode = force_custom_plan";

/// Rows that have arrived are read without a wait, so a long list would keep the runtime from all other sockets.
const ROWS_BETWEEN_YIELDS: usize = 1024;

/// A transaction, through which every table is reached.
pub(crate) struct Tx<'c> {
    pub(super) store: Store,
    pub(super) inner: Inner<'c>,
}

/// Either kind rolls back when it is dropped.
pub(super) enum Inner<'c> {
    Own(Connection),
    Savepoint(Transaction<'c, Postgres>),
}

impl Deref for Inner<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        match self {
            Self::Own(connection) => connection,
            Self::Savepoint(savepoint) => savepoint,
        }
    }
}

impl DerefMut for Inner<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        match self {
            Self::Own(connection) => connection,
            Self::Savepoint(savepoint) => savepoint,
        }
    }
}

impl Store {
    /// A transaction for scheduling work, whose plans are pinned.
    pub async fn begin(&self) -> Result<Tx<'static>> {
        self.begin_with(PINNED_PLANS).await
    }

    /// What [`begin`](Self::begin) sends.
    pub(super) fn begin_statements(&self) -> String {
        format!("{}; {PINNED_PLANS}", self.0.begin)
    }

    /// Takes `locks` in the same round trip, so every statement sees what their last holder wrote.
    pub async fn begin_holding(&self, locks: &[Lock<'_>]) -> Result<Tx<'static>> {
        let mut settings = PINNED_PLANS.to_owned();
        for lock in locks {
            settings += &format!(
                "; SELECT pg_advisory_xact_lock({})",
                lock.key(self.schema())
            );
        }
        self.begin_with(&settings).await
    }

    /// A transaction for operators' work: Postgres plans each statement freely, from its arguments.
    pub async fn begin_unpinned(&self) -> Result<Tx<'static>> {
        self.begin_with(CUSTOM_PLANS).await
    }

    /// Plans each statement from its arguments, but with index scans only. A page then starts at
    /// its cursor, where a plan that sorts would read the whole selection again for each.
    pub async fn begin_paging(&self) -> Result<Tx<'static>> {
        self.begin_with(&format!("{PINNED_PLANS}; {CUSTOM_PLANS}"))
            .await
    }

    /// Has no stall timeout, since the application may pause for as long as it likes.
    pub async fn begin_for_application(&self) -> Result<Transaction<'static, Postgres>> {
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
        self.pool().begin_with(begin).await
    }

    /// A savepoint in the application's transaction, whose settings are left alone.
    pub async fn savepoint<'c>(&self, outer: &'c mut Transaction<'_, Postgres>) -> Result<Tx<'c>> {
        Ok(Tx {
            store: self.clone(),
            inner: Inner::Savepoint(outer.begin().await?),
        })
    }

    pub(super) async fn begin_with(&self, settings: &str) -> Result<Tx<'static>> {
        let statements = format!("{}; {settings}{}", self.0.begin, attribution::statement());
        Ok(Tx {
            store: self.clone(),
            inner: Inner::Own(self.acquire_and_begin(&statements).await?),
        })
    }
}

impl Tx<'_> {
    pub async fn commit(self) -> Result<()> {
        match self.inner {
            Inner::Own(mut connection) => connection.end("COMMIT").await,
            Inner::Savepoint(savepoint) => savepoint.commit().await,
        }
    }

    /// Unlike a drop, this waits until the locks are released.
    pub(super) async fn rollback(self) -> Result<()> {
        match self.inner {
            Inner::Own(mut connection) => connection.end("ROLLBACK").await,
            Inner::Savepoint(savepoint) => savepoint.rollback().await,
        }
    }

    fn build(&self, statement: impl Statement) -> Result<SqlxQuery> {
        match self.inner {
            // The application's transaction has the application's planner settings.
            Inner::Savepoint(_) => statement.planned_afresh().build(&self.store),
            Inner::Own(_) => statement.build(&self.store),
        }
    }

    /// Returns how many rows the statement wrote.
    pub(super) async fn run(&mut self, statement: impl Statement) -> Result<u64> {
        let query = self.build(statement)?;
        Ok(query.execute(&mut *self.inner).await?.rows_affected())
    }

    pub(super) async fn one(&mut self, statement: impl Statement) -> Result<PgRow> {
        let query = self.build(statement)?;
        query.fetch_one(&mut *self.inner).await
    }

    pub(super) async fn all<T>(
        &mut self,
        statement: impl Statement,
        mut read: impl FnMut(&PgRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.all_known(statement, |row| read(row).map(Some)).await
    }

    /// Like [`all`](Self::all), leaving out each row for which `read` gives `None`: one that a
    /// later release wrote, and that means nothing to this one.
    pub(super) async fn all_known<T>(
        &mut self,
        statement: impl Statement,
        mut read: impl FnMut(&PgRow) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let query = self.build(statement)?;
        // Row by row, so that reading overlaps the server's sending.
        let (mut rows, mut values) = (query.fetch(&mut *self.inner), Vec::new());
        while let Some(row) = rows.try_next().await? {
            values.extend(read(&row)?);
            if values.len() % ROWS_BETWEEN_YIELDS == ROWS_BETWEEN_YIELDS - 1 {
                tokio::task::yield_now().await;
            }
        }
        Ok(values)
    }

    /// Runs a statement that a [`Script`](super::script::Script) may also hold.
    pub(super) async fn inline<T>(
        &mut self,
        statement: Inline,
        read: impl FnOnce(&[PgRow]) -> Result<T>,
    ) -> Result<T> {
        let store = self.store.clone();
        let mut script = store.script();
        let slot = script.push(statement)?;
        read(script.run(self.connection()?).await?.rows(slot))
    }

    pub(super) fn connection(&mut self) -> Result<&mut Connection> {
        match &mut self.inner {
            Inner::Own(connection) => Ok(connection),
            Inner::Savepoint(_) => Err(sqlx::Error::InvalidArgument(
                "a script cannot run in the application's transaction".into(),
            )),
        }
    }

    /// Runs any number of statements that take no parameters.
    pub(super) async fn script(&mut self, sql: &str) -> Result<()> {
        sqlx::raw_sql(self.store.in_schema(sql))
            .execute(&mut *self.inner)
            .await
            .map(drop)
    }
}
