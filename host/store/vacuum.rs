//! Vacuums `tasks` when a queue outruns autovacuum, which comes by once a minute at most.

use sqlx::Row;

use super::{Result, Store, sql};

// It gives way to a vacuum that is already running, whether autovacuum's or another host's.
const VACUUM: &str = "VACUUM (SKIP_LOCKED, PARALLEL 0) turnwise.tasks";

impl Store {
    pub async fn tasks_are_bloated(&self) -> Result<bool> {
        let mut tx = self.begin().await?;
        let bloated = tx.one(sql!("tasks/is_bloated")).await?.try_get("bloated")?;
        tx.commit().await?;
        Ok(bloated)
    }

    pub async fn vacuum_tasks(&self) -> Result<()> {
        let vacuum = sqlx::raw_sql(self.in_schema(VACUUM));
        let mut connection = self.acquire().await?;
        let vacuumed = vacuum.execute(&mut *connection).await;
        connection.after(vacuumed).map(drop)
    }
}
