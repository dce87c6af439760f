//! Tells a transaction pooler from Postgres itself.

use std::time::Instant;

use sqlx::{Connection, PgConnection, PgPool, Row};

use super::Result;

/// A pooler lends its server connections per transaction. It shows in one of three ways: a new
/// client gets an old backend, two clients get the same, or one client gets two.
pub(super) async fn detect(pool: &PgPool) -> Result<bool> {
    let mut first = pool.acquire().await?;
    let connecting = Instant::now();
    // Not from the pool, which may have room for one connection only.
    let mut second = PgConnection::connect_with(&pool.connect_options()).await?;
    let (before, _) = backend(&mut first).await?;
    let mut holding = second.begin().await?;
    let (held, age) = backend(&mut holding).await?;
    let is_old = age.is_some_and(|age| age > connecting.elapsed().as_secs_f64());
    let pooled = is_old || held == before || backend(&mut first).await?.0 != before;
    holding.rollback().await?;
    second.close().await?;
    Ok(pooled)
}

/// The backend's process id, and its age in seconds where the role may see that.
async fn backend(connection: &mut PgConnection) -> Result<(i32, Option<f64>)> {
    let sql = "SELECT pid, date_part('epoch', clock_timestamp() - backend_start) FROM pg_stat_get_activity(pg_backend_pid())";
    let row = sqlx::raw_sql(sql).fetch_one(connection).await?;
    Ok((row.try_get(0)?, row.try_get(1)?))
}
