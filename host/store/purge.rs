//! Deletes history that is past its retention.

use std::time::Duration;

use super::rows::count;
use super::{Lock, Result, Store, Tx, sql};
use crate::model::duration::interval;

impl Tx<'_> {
    /// Removes up to `limit` finished tasks with their attempts, and says how many.
    pub async fn purge_finished(&mut self, retention: Duration, limit: u32) -> Result<u64> {
        let query = sql!("purge/finished")
            .bind("retention", interval(retention))
            .bind("limit", i64::from(limit));
        count(&self.one(query).await?, "purged")
    }

    /// Removes up to `limit` unique keys that only a `unique_for`, now over, has kept.
    pub async fn purge_unique_keys(&mut self, limit: u32) -> Result<u64> {
        let query = sql!("purge/unique_keys").bind("limit", i64::from(limit));
        self.run(query).await
    }
}

impl Store {
    /// Removes up to `limit` old events and adds up as many tallies, and gives the greater count. Also removes
    /// expired settings, hosts long gone, and request ids whose leases have all ended. Hosts take turns at this.
    pub async fn purge_shared(&self, retention: Duration, limit: u32) -> Result<u64> {
        let mut tx = self.begin_holding(&[Lock::Purging]).await?;
        let query = sql!("purge/events")
            .bind("retention", interval(retention))
            .bind("limit", i64::from(limit));
        let events = tx.run(query).await?;
        let tallies = tx.add_tallies(limit).await?;
        tx.run(sql!("purge/leftovers")).await?;
        tx.commit().await?;
        Ok(events.max(tallies))
    }
}
