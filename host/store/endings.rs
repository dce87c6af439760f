//! Takes tasks out of `tasks` for good, through the stored function `end_tasks`.

use sqlx::Row;

use super::leases::bind_leases;
use super::{Result, Tx, sql};
use crate::model::Lease;

impl Tx<'_> {
    /// Completes those of `leases` that are still held, and returns the others.
    pub async fn complete(&mut self, leases: &[Lease], keep: bool) -> Result<Vec<Lease>> {
        let query = bind_leases(sql!("tasks/complete"), leases).bind("keep", keep);
        let missed: Vec<i32> = self.one(query).await?.try_get("missed")?;
        Ok(missed
            .into_iter()
            .map(|place| leases[place as usize - 1])
            .collect())
    }

    /// Cancels tasks that this transaction holds locked.
    pub async fn cancel(&mut self, ids: &[i64], keep: bool) -> Result<()> {
        let query = sql!("tasks/cancel").bind("ids", ids).bind("keep", keep);
        self.run(query).await.map(drop)
    }
}
