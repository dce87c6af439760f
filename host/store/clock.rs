//! Replaces the clock, for tests. Production pays nothing for it: Postgres inlines either body.

use super::{Result, Tx};
use crate::model::Timestamp;

impl Tx<'_> {
    /// Stops the schema's clock at `time`, or with `None` lets it run again.
    pub async fn set_clock(&mut self, time: Option<Timestamp>) -> Result<()> {
        let value = time.map_or("pg_catalog.statement_timestamp()".into(), |time| {
            format!("timestamptz '{}'", time.to_rfc3339())
        });
        self.script(&format!(
            "CREATE OR REPLACE FUNCTION turnwise.now() RETURNS timestamptz LANGUAGE sql STABLE AS $$SELECT {value}$$"
        ))
        .await
    }
}
