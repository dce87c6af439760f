//! The schema's own migration ledger.
//!
//! sqlx's migrator cannot serve: it takes a session-level lock, which a transaction pooler loses,
//! and its scripts cannot name a configured schema.

use sqlx::{AssertSqlSafe, Row};

use super::{Lock, Store, Tx};
use crate::{Error, Result};

struct Migration {
    name: &'static str,
    sql: &'static str,
    /// Whether releases that do not know it must refuse the schema.
    breaking: bool,
}

macro_rules! migration {
    ($name:literal, breaking: $breaking:literal) => {
        Migration {
            name: $name,
            sql: include_str!(concat!("../../migrations/", $name, ".sql")),
            breaking: $breaking,
        }
    };
}

/// A migration's version is its place here, from 1. Never edit a released one.
const MIGRATIONS: &[Migration] = &[
    migration!("0001_tasks", breaking: true),
    migration!("0002_fairness", breaking: true),
    migration!("0003_deployment", breaking: true),
    migration!("0004_insert_tasks", breaking: true),
    migration!("0005_enqueue", breaking: false),
    migration!("0006_settings", breaking: false),
    migration!("0007_services", breaking: false),
    migration!("0008_producers", breaking: false),
];

const LATEST: usize = MIGRATIONS.len();

const CREATE_LEDGER: &str = "
    CREATE TABLE turnwise.turnwise_migrations (
        version    integer PRIMARY KEY,
        name       text NOT NULL,
        breaking   boolean NOT NULL,
        applied_at timestamptz NOT NULL DEFAULT now()
    )";

impl Store {
    /// Applies what is missing, all or nothing. Hosts that start together take turns.
    pub async fn migrate(&self) -> Result<()> {
        let mut tx = self.begin_holding(&[Lock::Migration]).await?;
        let applied = tx.applied_version().await?;
        if applied.is_none() {
            // IF NOT EXISTS would demand the right to create schemas even where this one exists.
            let exists =
                tx.query("SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'turnwise')");
            if !tx.one(exists).await?.try_get::<bool, _>(0)? {
                let create = AssertSqlSafe(format!("CREATE SCHEMA \"{}\"", self.schema()));
                sqlx::raw_sql(create).execute(&mut *tx.inner).await?;
            }
            tx.script(CREATE_LEDGER).await?;
        }
        for (version, migration) in (1_i32..).zip(MIGRATIONS).skip(applied.unwrap_or(0)) {
            tx.script(migration.sql).await?;
            let record = tx.query("INSERT INTO turnwise.turnwise_migrations VALUES ($1, $2, $3)");
            tx.run(
                record
                    .bind(version)
                    .bind(migration.name)
                    .bind(migration.breaking),
            )
            .await?;
        }
        Ok(tx.commit().await?)
    }

    /// The schema's version, or an error unless this release can work with it.
    pub async fn check_version(&self) -> Result<usize> {
        let mut tx = self.begin_unpinned().await?;
        let applied = tx.applied_version().await?;
        tx.commit().await?;
        let schema = self.schema();
        match applied {
            Some(version) if version >= LATEST => Ok(version),
            Some(version) => Err(Error::Schema(format!(
                "the schema `{schema}` is at version {version} and this release needs {LATEST}: run `turnwise migrate`"
            ))),
            None => Err(Error::Schema(format!(
                "the schema `{schema}` is not set up: run `turnwise migrate`"
            ))),
        }
    }
}

impl Tx<'_> {
    /// `None` without a ledger.
    async fn applied_version(&mut self) -> Result<Option<usize>> {
        // Read from the catalog: `to_regclass` may answer from a cache that is older than our lock.
        let ledger = self.query(
            "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'turnwise' AND tablename = 'turnwise_migrations')",
        );
        if !self.one(ledger).await?.try_get::<bool, _>(0)? {
            return Ok(None);
        }
        let versions = self.query(
            "SELECT coalesce(max(version), 0), coalesce(max(version) FILTER (WHERE breaking), 0)
             FROM turnwise.turnwise_migrations",
        );
        let row = self.one(versions).await?;
        let (applied, breaking): (i32, i32) = (row.try_get(0)?, row.try_get(1)?);
        if breaking as usize > LATEST {
            return Err(Error::Schema(format!(
                "the schema `{}` is at version {applied}, too new for this release, which knows {LATEST}: upgrade Turnwise",
                self.store.schema()
            )));
        }
        Ok(Some(applied as usize))
    }
}
