//! All SQL, in a file per table or operation.
//!
//! Every path takes its locks in this order: a claim's request id, the queue's advisory lock, task
//! rows by ascending id, their `retries` rows, their `unique_keys` rows. Claims and the scan never
//! wait for a task row.
//!
//! Queue tables swing between empty and huge faster than statistics follow, so no plan may depend
//! on them. [`Store::begin`] turns off every strategy but index scans and nested loops. A list of
//! keys is joined through `LATERAL (... OFFSET 0)`, which keeps the list on the outside, and rows
//! are then written by `ctid`. A lookup by id compares `state::text`, which no partial index serves.

mod backlog;
mod bindings;
mod changes;
mod classes;
mod clock;
mod diagnosis;
mod enqueue;
mod events;
mod finish;
mod keys;
mod leases;
mod migrate;
mod notices;
mod pooler;
mod retention;
mod retries;
mod rows;
#[cfg(feature = "http")]
mod shares;
mod status;
mod tasks;
mod usage;
mod vacuum;

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use futures_util::TryStreamExt;
use sha2::{Digest, Sha256};
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{Acquire, AssertSqlSafe, PgPool, Postgres, Row, SqlSafeStr, SqlStr, Transaction};

pub(crate) use backlog::{Address, Reach};
pub(crate) use bindings::NewBinding;
pub(crate) use changes::{Changes, Ending};
pub(crate) use classes::{Pending, QueueRow};
pub(crate) use notices::Notice;
pub(crate) use retries::Retry;
#[cfg(feature = "http")]
pub(crate) use shares::Share;
pub(crate) use tasks::Locked;

use crate::model::{Invalid, Timestamp};

type Result<T> = sqlx::Result<T>;

const PINNED_PLANS: &str = "SET LOCAL plan_cache_mode = force_generic_plan; \
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off";

/// One schema of one database.
#[derive(Clone)]
pub(crate) struct Store(Arc<Shared>);

struct Shared {
    pool: PgPool,
    schema: String,
    /// Behind a transaction pooler, a named statement may be on another server connection by the
    /// time that it is used.
    pooled: bool,
    /// Each setting is local to the transaction, so the pool's connections stay as they were.
    begin: String,
    statements: RwLock<HashMap<(usize, usize), SqlStr>>,
}

/// A transaction, through which every table is reached.
pub(crate) struct Tx<'c> {
    store: Store,
    inner: Transaction<'c, Postgres>,
}

impl Store {
    /// `pooled` is found out when it is not given.
    pub async fn open(
        pool: PgPool,
        schema: &str,
        pooled: Option<bool>,
        stall_timeout: Duration,
    ) -> crate::Result<Self> {
        check_schema_name(schema)?;
        let pooled = match pooled {
            Some(pooled) => pooled,
            None => pooler::detect(&pool).await?,
        };
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off; \
             SET LOCAL idle_in_transaction_session_timeout = {}",
            stall_timeout.as_millis().min(i32::MAX as u128)
        );
        Ok(Self(Arc::new(Shared {
            pool,
            schema: schema.into(),
            pooled,
            begin,
            statements: RwLock::default(),
        })))
    }

    pub fn pool(&self) -> &PgPool {
        &self.0.pool
    }

    pub fn schema(&self) -> &str {
        &self.0.schema
    }

    pub fn is_pooled(&self) -> bool {
        self.0.pooled
    }

    /// A transaction for scheduling work, whose plans are pinned.
    pub async fn begin(&self) -> Result<Tx<'static>> {
        self.begin_with(PINNED_PLANS).await
    }

    /// Like [`begin`](Self::begin), holding the queue's advisory lock.
    pub async fn begin_locked(&self, queue: &str) -> Result<Tx<'static>> {
        self.begin_holding(&[Lock::Queue(queue)]).await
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

    /// A transaction for operators' questions, planned afresh from their arguments.
    pub async fn begin_inquiry(&self) -> Result<Tx<'static>> {
        self.begin_with("SET LOCAL plan_cache_mode = force_custom_plan")
            .await
    }

    /// A savepoint in the application's transaction, whose settings are left alone.
    pub async fn join<'c>(&self, outer: &'c mut Transaction<'_, Postgres>) -> Result<Tx<'c>> {
        Ok(Tx {
            store: self.clone(),
            inner: outer.begin().await?,
        })
    }

    async fn begin_with(&self, settings: &str) -> Result<Tx<'static>> {
        let statement = AssertSqlSafe(format!("{}; {settings}", self.0.begin));
        Ok(Tx {
            store: self.clone(),
            inner: self.0.pool.begin_with(statement).await?,
        })
    }

    fn query(&self, template: &'static str) -> Query<'static, Postgres, PgArguments> {
        let address = (template.as_ptr().addr(), template.len());
        let cached = self
            .0
            .statements
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&address)
            .cloned();
        let sql = cached.unwrap_or_else(|| {
            let sql = self.in_schema(template);
            self.0
                .statements
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(address, sql.clone());
            sql
        });
        sqlx::query(sql).persistent(!self.0.pooled)
    }

    /// Safe because [`check_schema_name`] admits nothing that ends an identifier or a string.
    fn in_schema(&self, template: &str) -> SqlStr {
        let schema = self.schema();
        let sql = template
            .replace("turnwise.", &format!("\"{schema}\"."))
            .replace("'turnwise'", &format!("'{schema}'"));
        AssertSqlSafe(Arc::<str>::from(sql)).into_sql_str()
    }
}

impl Tx<'_> {
    pub async fn commit(self) -> Result<()> {
        self.inner.commit().await
    }

    fn query(&self, template: &'static str) -> Query<'static, Postgres, PgArguments> {
        self.store.query(template)
    }

    async fn run(&mut self, query: Query<'static, Postgres, PgArguments>) -> Result<u64> {
        Ok(query.execute(&mut *self.inner).await?.rows_affected())
    }

    async fn one(&mut self, query: Query<'static, Postgres, PgArguments>) -> Result<PgRow> {
        query.fetch_one(&mut *self.inner).await
    }

    async fn all<T>(
        &mut self,
        query: Query<'static, Postgres, PgArguments>,
        mut read: impl FnMut(&PgRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        // Row by row, so that reading overlaps the server's sending.
        let (mut rows, mut values) = (query.fetch(&mut *self.inner), Vec::new());
        while let Some(row) = rows.try_next().await? {
            values.push(read(&row)?);
        }
        Ok(values)
    }

    /// The time, and the deployment's revision.
    pub async fn moment(&mut self) -> Result<(Timestamp, i64)> {
        let row = self
            .one(
                self.query(
                    "SELECT turnwise.now(), revision FROM turnwise.deployment WHERE singleton",
                ),
            )
            .await?;
        Ok((row.try_get(0)?, row.try_get(1)?))
    }
}

/// A transaction-level advisory lock, private to one schema.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lock<'a> {
    Migration,
    Publishing,
    Purging,
    Queue(&'a str),
    Request { queue: &'a str, id: &'a str },
}

impl Lock<'_> {
    fn key(self, schema: &str) -> i64 {
        let (kind, first, second) = match self {
            Self::Migration => ("migration", "", ""),
            Self::Publishing => ("publishing", "", ""),
            Self::Purging => ("purging", "", ""),
            Self::Queue(queue) => ("queue", queue, ""),
            Self::Request { queue, id } => ("request", queue, id),
        };
        fingerprint([schema, kind, first, second].join("\0"))
    }
}

/// A number that every host and every release derives alike from `text`.
pub(crate) fn fingerprint(text: impl AsRef<[u8]>) -> i64 {
    Sha256::digest(text)[..8]
        .iter()
        .fold(0, |number, byte| number << 8 | i64::from(*byte))
}

fn check_schema_name(name: &str) -> std::result::Result<(), Invalid> {
    let plain = name
        .chars()
        .all(|character| character.is_alphanumeric() || "_- ".contains(character));
    if plain && (1..=63).contains(&name.len()) && !name.starts_with("pg_") {
        return Ok(());
    }
    Err(Invalid::expected(
        "schema",
        "1 to 63 bytes of letters, digits, spaces, _ and -, not starting with pg_",
        name,
    ))
}
