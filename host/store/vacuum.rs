//! Vacuums `tasks` when a queue outruns autovacuum, which comes by once a minute at most.

use sqlx::Row;

use super::{Result, Store};

// Each task leaves two dead rows, and claims step over their index entries. A vacuum reads every
// index whole, so the threshold grows with the live rows. Only the table's owner may vacuum it,
// and Postgres warns if another vacuum holds its lock.
const IS_BLOATED: &str = "
    SELECT pg_stat_get_dead_tuples(oid) > 200000 + pg_stat_get_live_tuples(oid) / 5
       AND pg_has_role(relowner, 'USAGE')
       AND NOT EXISTS (SELECT FROM pg_locks WHERE relation = oid AND mode = 'ShareUpdateExclusiveLock')
    FROM pg_class WHERE oid = 'turnwise.tasks'::regclass";

// It gives way to a vacuum that is already running, whether autovacuum's or another host's.
const VACUUM: &str = "VACUUM (SKIP_LOCKED, PARALLEL 0) turnwise.tasks";

impl Store {
    pub async fn vacuum_if_bloated(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        let bloated: bool = tx.one(tx.query(IS_BLOATED)).await?.try_get(0)?;
        tx.commit().await?;
        if bloated {
            let vacuum = sqlx::raw_sql(self.in_schema(VACUUM));
            vacuum.execute(self.pool()).await?;
        }
        Ok(())
    }
}
