//! All SQL, in a file per table or operation.
//!
//! Each statement stands whole in a file under `sql/`. Its parameters are bound by name, and its
//! rows are read by name:
//!
//! ```text
//! -- sql/components/find.sql
//! SELECT wasm FROM turnwise.components WHERE digest = @digest
//!
//! tx.one(sql!("components/find").bind("digest", digest)).await?.try_get("wasm")
//! ```
//!
//! A statement that returns tasks selects `{task_columns}`, and reads them as a [`TaskRow`]. One
//! that filters them as an operator asks has the condition `{selected}`. Cast a parameter whose type
//! Postgres cannot infer, so that a test can prepare the file by itself.
//!
//! Where a round trip counts, several statements go as one [`script`].
//!
//! Every path takes its locks in this order: the queue's advisory lock, task
//! rows by ascending id, their `retries` rows, their `unique_keys` rows. Claims and the scan never
//! wait for a task row.
//!
//! Queue tables swing between empty and huge faster than statistics follow, so no plan may depend
//! on them. [`Store::begin`] turns off every strategy but index scans and nested loops. A list of
//! keys is joined through `LATERAL (... OFFSET 0)`, which keeps the list on the outside, and rows
//! are then written by `ctid`.
//! A file that is meant for [`Store::begin_unpinned`] begins with `-- Unpinned:` and the reason.

mod attempts;
mod attribution;
mod backlog;
mod batches;
mod bindings;
mod books;
mod changes;
mod clock;
mod connection;
#[cfg(feature = "http")]
pub(crate) mod console;
mod deadlocks;
mod deployment;
mod diagnosis;
mod dispatch;
mod endings;
mod enqueue;
mod events;
mod flows;
mod governors;
mod keys;
mod leases;
mod limit_settings;
mod locks;
#[cfg(feature = "http")]
mod metrics;
mod migrate;
mod notices;
mod pages;
mod pooler;
mod purge;
mod query;
mod queues;
mod retries;
mod review;
mod rows;
mod schedules;
mod schema;
mod script;
mod services;
mod settings;
mod stalls;
mod status;
mod stored_tasks;
mod task_row;
mod tasks;
mod template;
mod totals;
mod transaction;
mod vacuum;
mod warm;

use std::sync::Arc;
use std::time::Duration;

use sqlx::{AssertSqlSafe, PgPool};

#[cfg(feature = "http")]
pub(crate) use attribution::attributed_to;
pub(crate) use backlog::{
    Address, Appetite, ClassRow, KeyRow, LaneRow, LineRow, Page, Queued, Search, StoredClass,
    Stretch,
};
pub(crate) use bindings::NewBinding;
pub(crate) use changes::{Changes, Ending};
pub(crate) use connection::{Connection, Deadline};
pub(crate) use deadlocks::repeat_after_deadlock;
pub(crate) use dispatch::{
    ClassChange, Closing, Decisions, FirstPages, FirstRead, KeyHold, LaneMove, NewLease, Opened,
    Opening, RequestLeases, SpentBucket, execution_ids,
};
pub(crate) use flows::{FlowRow, FlowTurn};
pub(crate) use governors::QueueState;
pub(crate) use keys::LastingSettings;
pub(crate) use locks::Lock;
#[cfg(feature = "http")]
pub(crate) use metrics::{Load, StallCount};
pub(crate) use notices::{Listener, Notice};
pub(crate) use retries::Retry;
pub(crate) use review::ChangedKey;
pub(crate) use schedules::{DueSchedule, ScheduleAdvance};
pub(crate) use services::{ServiceHealth, ServiceReport};
pub(crate) use stalls::{KeyRange, WaitingKey};
pub(crate) use task_row::TaskRow;
#[cfg(feature = "http")]
pub(crate) use totals::Total;
pub(crate) use transaction::Tx;

use query::{Expanded, Query, Statement, sql};
use schema::Schema;

type Result<T, E = sqlx::Error> = std::result::Result<T, E>;

/// One schema of one database.
#[derive(Clone)]
pub(crate) struct Store(Arc<Shared>);

struct Shared {
    pool: PgPool,
    schema: Schema,
    /// Behind a transaction pooler, a named statement may be on another server connection by the
    /// time that it is used.
    pooled: bool,
    /// Each setting is local to the transaction, so the pool's connections stay as they were.
    begin: String,
    stall_timeout: Duration,
    expanded: Expanded,
    warm: warm::WarmConnections,
}

impl Store {
    /// `pooled` is found out when it is not given.
    pub async fn open(
        pool: PgPool,
        schema: &str,
        pooled: Option<bool>,
        stall_timeout: Duration,
    ) -> crate::Result<Self> {
        let schema = Schema::new(schema)?;
        let pooled = match pooled {
            Some(pooled) => pooled,
            None => pooler::detect(&pool).await?,
        };
        let mut begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off; \
             SET LOCAL idle_in_transaction_session_timeout = {}",
            stall_timeout.as_millis().min(i32::MAX as u128)
        );
        if let Some(check) = connection::hang_up_check(&pool).await? {
            begin = format!("{begin}; {check}");
        }
        Ok(Self(Arc::new(Shared {
            pool,
            schema,
            pooled,
            begin,
            stall_timeout,
            expanded: Expanded::default(),
            warm: warm::WarmConnections::default(),
        })))
    }

    pub fn pool(&self) -> &PgPool {
        &self.0.pool
    }

    pub fn schema(&self) -> &str {
        self.0.schema.name()
    }

    pub fn is_pooled(&self) -> bool {
        self.0.pooled
    }

    fn in_schema(&self, sql: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(self.0.schema.qualify(sql))
    }
}
