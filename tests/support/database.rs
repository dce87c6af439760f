//! The Postgres server that the tests share. Each test keeps to a schema of its own.

use std::sync::LazyLock;

use turnwise::cluster::Cluster;
use uuid::Uuid;

use super::cleanup;

static GIVEN: LazyLock<Option<String>> = LazyLock::new(|| {
    std::env::var("DATABASE_URL")
        .ok()
        .filter(|url| !url.is_empty())
});

/// `DATABASE_URL`, or else a private cluster that lasts as long as the test process.
pub fn database_url() -> &'static str {
    static PRIVATE: LazyLock<Cluster> = LazyLock::new(|| {
        Cluster::builder()
            .durable(false)
            .setting("max_connections", "300")
            .start()
            .unwrap_or_else(|error| panic!("cannot start a private cluster: {error}"))
    });
    GIVEN.as_deref().unwrap_or_else(|| PRIVATE.url())
}

/// A schema name that no other test, in this run or another, uses.
///
/// On a `DATABASE_URL` server, each schema, database and role whose name begins with it is removed
/// when the calling thread ends. So call this on the test's own thread.
pub fn unique_schema() -> String {
    let name = format!("test_{}", Uuid::new_v4().simple());
    if GIVEN.is_some() {
        cleanup::remove_when_thread_ends(&name);
    }
    name
}
