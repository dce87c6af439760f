//! Tells a transaction pooler from Postgres itself.

use sqlx::{Connection, PgConnection, PgPool, Row};

use super::Result;

/// A pooler lends its server connections per transaction. So while a second client holds the one
/// that the first just used, the first must get another; or the two are seen to share one.
pub(super) async fn detect(pool: &PgPool) -> Result<bool> {
    let mut first = pool.acquire().await?;
    // Not from the pool, which may have room for one connection only.
    let mut second = PgConnection::connect_with(&pool.connect_options()).await?;
    let before = backend(&mut first).await?;
    let mut holding = second.begin().await?;
    let pooled = backend(&mut holding).await? == before || backend(&mut first).await? != before;
    holding.rollback().await?;
    second.close().await?;
    Ok(pooled)
}

async fn backend(connection: &mut PgConnection) -> Result<i32> {
    sqlx::raw_sql("SELECT pg_backend_pid()")
        .fetch_one(connection)
        .await?
        .try_get(0)
}
