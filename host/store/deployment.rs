//! The deployment's revision, which rises with each change that an operator makes.

use sqlx::Row;

use super::{Result, Store, Tx, sql};
use crate::model::Timestamp;

impl Store {
    /// A transaction that changes the deployment. Such transactions take turns, and each commit
    /// tells every host.
    pub async fn begin_change(&self) -> Result<Tx<'static>> {
        let mut tx = self.begin_unpinned().await?;
        tx.run(sql!("deployment/raise_revision")).await?;
        Ok(tx)
    }
}

impl Tx<'_> {
    pub async fn now_and_revision(&mut self) -> Result<(Timestamp, i64)> {
        let row = self.one(sql!("deployment/now_and_revision")).await?;
        Ok((row.try_get("now")?, row.try_get("revision")?))
    }
}
