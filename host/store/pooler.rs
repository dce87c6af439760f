//! Tells a pooler from Postgres itself.

use sqlx::{Connection, PgConnection, PgPool, Row};

use super::Result;

const PROBE: &str = "turnwise pooler check";

/// A setting that a client sends at start-up is its session's default only if Postgres started the
/// session for that client. A pooler lends one of its own, and applies the setting with `SET`.
pub(super) async fn detect(pool: &PgPool) -> Result<bool> {
    // The pool waits for a server that is still starting, and a bare connection does not.
    drop(pool.acquire().await?);
    let options = (*pool.connect_options()).clone().application_name(PROBE);
    let mut probe = PgConnection::connect_with(&options).await?;
    let sql = "SELECT reset_val FROM pg_settings WHERE name = 'application_name'";
    let default: String = sqlx::raw_sql(sql).fetch_one(&mut probe).await?.try_get(0)?;
    probe.close().await?;
    Ok(default != PROBE)
}
