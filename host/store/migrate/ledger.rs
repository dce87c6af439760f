//! The schema's record of which migrations and functions it holds.

use sqlx::Row;

use super::files::{FUNCTIONS, MIGRATIONS, Migration, checksum};
use crate::store::{Tx, sql};
use crate::{Error, Result};

/// Orders two releases that have the same migrations.
const RELEASE: [&str; 3] = [
    env!("CARGO_PKG_VERSION_MAJOR"),
    env!("CARGO_PKG_VERSION_MINOR"),
    env!("CARGO_PKG_VERSION_PATCH"),
];

const LAST_OF_RELEASE_0_1: usize = 5;

pub(super) struct Ledger {
    /// False for a new schema, and for one of release 0.1, which kept no checksums.
    pub is_complete: bool,
    /// The latest migration; 0 before the first.
    pub version: usize,
    /// Whether this release must install its functions. Never so over those of a later release.
    pub functions_are_stale: bool,
}

impl Tx<'_> {
    /// Fails for a schema that this release can neither work with nor mend.
    pub(super) async fn ledger(&mut self) -> Result<Ledger> {
        let exists = self.one(sql!("migrate/what_exists")).await?;
        if exists.try_get("citus")? {
            self.check_not_distributed().await?;
        }
        let is_complete = exists.try_get("functions")?;
        let version = match exists.try_get("migrations")? {
            true => self.checked_version().await?,
            false => 0,
        };
        Ok(Ledger {
            is_complete,
            version,
            functions_are_stale: !is_complete || self.functions_are_stale(version).await?,
        })
    }

    pub(super) async fn create_ledger(&mut self) -> Result<()> {
        // IF NOT EXISTS would demand the right to create schemas even where this one exists.
        let exists = self.one(sql!("migrate/what_exists")).await?;
        if !exists.try_get("schema")? {
            self.script(&format!("CREATE SCHEMA \"{}\"", self.store.schema()))
                .await?;
        }
        Ok(self.script(include_str!("ledger.sql")).await?)
    }

    pub(super) async fn apply(&mut self, version: usize, migration: &Migration) -> Result<()> {
        self.script(migration.sql).await?;
        let record = sql!("migrate/record_migration")
            .bind("version", version as i32)
            .bind("name", migration.name)
            .bind("breaking", migration.breaking)
            .bind("checksum", checksum(migration.sql));
        self.run(record).await?;
        // Each claim compares the revision, and a host that finds a new one checks the ledger.
        if migration.breaking && version > LAST_OF_RELEASE_0_1 {
            self.run(sql!("deployment/raise_revision")).await?;
        }
        Ok(())
    }

    /// Fails if the schema has a breaking migration that this release does not know.
    pub async fn check_not_outdated(&mut self) -> Result<()> {
        self.checked_version().await.map(drop)
    }

    pub(super) async fn install_functions(&mut self) -> Result<()> {
        self.script(&FUNCTIONS.join("\n")).await?;
        let record = sql!("migrate/record_functions")
            .bind("release", RELEASE)
            .bind("digest", self.functions_digest());
        self.run(record).await?;
        Ok(())
    }

    async fn check_not_distributed(&mut self) -> Result<()> {
        let row = self.one(sql!("migrate/is_distributed")).await?;
        if !row.try_get("is_distributed")? {
            return Ok(());
        }
        Err(Error::Schema(format!(
            "the schema `{}` is distributed by Citus, and Turnwise works only on local tables: \
             undo that with `citus_schema_undistribute`, or give each node a schema of its own",
            self.store.schema()
        )))
    }

    async fn checked_version(&mut self) -> Result<usize> {
        let rows = self.all(sql!("migrate/applied"), |row| {
            let version = row.try_get::<i32, _>("version")? as usize;
            let checksum: Option<String> = row.try_get("checksum")?;
            Ok((version, row.try_get::<bool, _>("breaking")?, checksum))
        });
        let rows = rows.await?;
        let latest = rows.last().map_or(0, |(version, ..)| *version);
        let (schema, known) = (self.store.schema(), MIGRATIONS.len());
        for (version, breaking, recorded) in rows {
            let problem = match (MIGRATIONS.get(version.wrapping_sub(1)), recorded) {
                (None, _) if breaking => format!(
                    "is at version {latest}, too new for this release, which knows {known}: upgrade Turnwise"
                ),
                (Some(ours), Some(recorded)) if recorded != checksum(ours.sql) => format!(
                    "was migrated by a build whose {}.sql differs from this one's: use that build",
                    ours.name
                ),
                _ => continue,
            };
            return Err(Error::Schema(format!("the schema `{schema}` {problem}")));
        }
        Ok(latest)
    }

    async fn functions_are_stale(&mut self, version: usize) -> Result<bool> {
        let query = sql!("migrate/compare_functions")
            .bind("release", RELEASE)
            .bind("digest", self.functions_digest());
        let installed = self.one(query).await?;
        if version <= MIGRATIONS.len() && !installed.try_get("is_later")? {
            return Ok(installed.try_get("differs")?);
        }
        if installed.try_get("is_renamed")? {
            return Err(Error::Schema(format!(
                "the schema `{}` holds a later release's functions for a schema with another name: \
                 run `turnwise migrate` with that release",
                self.store.schema()
            )));
        }
        Ok(false)
    }

    /// It covers the schema's name, which is in the functions' bodies: those of a schema that was
    /// restored under another name would write to the original.
    fn functions_digest(&self) -> String {
        checksum(&self.store.0.schema.qualify(&FUNCTIONS.concat()))
    }
}
