//! Brings the schema up to date, and checks at start that it suits this release.
//!
//! Tables change by migrations, which are applied once and never edited. Stored functions are files
//! that a change edits in place; they are all installed again whenever their digest differs.
//!
//! sqlx's migrator cannot serve: it takes a session-level lock, which a transaction pooler loses,
//! and its scripts cannot name a configured schema.

mod files;
mod ledger;
mod lock_waits;

use std::time::Duration;

use sqlx::Row;
use tokio::time::{Instant, sleep};

use self::files::MIGRATIONS;
use self::lock_waits::{LOCK_WAIT, Watch};
use super::{Lock, Store, Tx, sql};
use crate::{Error, Result};

/// How long a step is tried for, unless the connection has a `lock_timeout` of its own.
const PATIENCE: Duration = Duration::from_mins(5);

/// Between two tries, claims catch up.
const PAUSE: Duration = Duration::from_secs(2);

impl Store {
    /// Applies what is missing. Each migration has its own transaction, since Postgres cannot use a
    /// new enum value in the one that adds it. Hosts that start together take turns.
    pub async fn migrate(&self) -> Result<()> {
        while !self.step_patiently().await? {}
        Ok(())
    }

    /// The schema's version, or an error unless this release can work with it.
    pub async fn check_version(&self) -> Result<usize> {
        let mut tx = self.begin_unpinned().await?;
        let ledger = tx.ledger().await?;
        tx.commit().await?;
        let (schema, version, latest) = (self.schema(), ledger.version, MIGRATIONS.len());
        let problem = if version == 0 {
            "is not set up".into()
        } else if version < latest {
            format!("is at version {version} and this release needs {latest}")
        } else if ledger.functions_are_stale {
            "holds functions of another release, or of a schema with another name".into()
        } else {
            return Ok(version);
        };
        Err(Error::Schema(format!(
            "the schema `{schema}` {problem}: run `turnwise migrate`"
        )))
    }

    /// Tries one step until it gets its locks. Returns whether the schema is now up to date.
    async fn step_patiently(&self) -> Result<bool> {
        let began = Instant::now();
        loop {
            let mut tx = self.begin_unpinned().await?;
            let session = tx.one(sql!("migrate/session")).await?;
            let patience = match session.try_get::<i64, _>("lock_timeout_ms")? {
                0 => PATIENCE,
                milliseconds => Duration::from_millis(milliseconds as u64),
            };
            let mut watch = Watch::new(self, session.try_get("pid")?);
            let error = match watch.during(tx.step()).await {
                Ok(done) => return Ok(tx.commit().await.map(|()| done)?),
                Err(error) => error,
            };
            let Some(blockers) = watch.blockers_behind(&error) else {
                return Err(error);
            };
            tx.rollback().await?;
            let schema = self.schema();
            if began.elapsed() >= patience {
                return Err(Error::Schema(format!(
                    "cannot migrate the schema `{schema}`, which is locked by {blockers}: \
                     end that transaction, then run `turnwise migrate` again"
                )));
            }
            tracing::warn!(
                schema,
                "the migration waits for {blockers}, and will try again"
            );
            // Uneven, or each try could meet the same step of a host's periodic work.
            let jitter = Duration::from_millis((began.elapsed().subsec_nanos() % 1000).into());
            sleep(PAUSE + jitter).await;
        }
    }
}

impl Tx<'_> {
    /// Applies the next migration. The functions go with the last one, so that no caller finds the
    /// new tables under the old functions. Returns whether the schema is now up to date.
    async fn step(&mut self) -> Result<bool> {
        // Building an index may take longer than the application allows its own statements.
        // Citus refuses DDL on a worker unless it is kept to that node. Postgres itself takes any
        // setting with a dot in its name.
        self.script(&format!(
            "SET LOCAL statement_timeout = 0; SET LOCAL citus.enable_ddl_propagation = off; \
             SET LOCAL lock_timeout = {}; SELECT pg_advisory_xact_lock({})",
            LOCK_WAIT.as_millis(),
            Lock::Migration.key(self.store.schema())
        ))
        .await?;
        let ledger = self.ledger().await?;
        if !ledger.is_complete {
            self.create_ledger().await?;
        }
        let next = MIGRATIONS.get(ledger.version);
        if let Some(migration) = next {
            tracing::debug!(migration.name, "applying a migration");
            self.apply(ledger.version + 1, migration).await?;
        }
        let done = ledger.version + 1 >= MIGRATIONS.len();
        if done && (next.is_some() || ledger.functions_are_stale) {
            self.install_functions().await?;
        }
        Ok(done)
    }
}
