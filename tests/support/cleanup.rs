//! Removes what a test made on a server that outlives the run.
//!
//! Each test has a thread of its own, whose thread-locals are dropped after the test's runtime and
//! connections, whether it passed or panicked.

use std::cell::RefCell;
use std::thread;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use super::database::{database_url, unique_schema};

/// A role goes last, since it may own a database or have rights in a schema.
const DROP_STATEMENTS: &str = "
    SELECT format(statement, name) FROM (
        SELECT 1, 'DROP DATABASE %I WITH (FORCE)', datname FROM pg_database
        UNION ALL SELECT 2, 'DROP SCHEMA %I CASCADE', nspname FROM pg_namespace
        UNION ALL SELECT 3, 'DROP OWNED BY %1$I; DROP ROLE %1$I', rolname FROM pg_roles
    ) AS objects (turn, statement, name)
    WHERE name::text ^@ ANY ($1) ORDER BY turn";

struct Prefixes(Vec<String>);

thread_local!(static MADE: RefCell<Prefixes> = const { RefCell::new(Prefixes(Vec::new())) });

/// Covers each database, schema and role whose name begins with `prefix`.
pub fn remove_when_thread_ends(prefix: &str) {
    MADE.with_borrow_mut(|made| made.0.push(prefix.into()));
}

impl Drop for Prefixes {
    fn drop(&mut self) {
        let prefixes = std::mem::take(&mut self.0);
        // A runtime needs thread-locals, which this thread is losing.
        let removing = thread::spawn(move || {
            if let Err(error) = remove(&prefixes) {
                eprintln!("cannot remove {prefixes:?} from the server: {error}");
            }
        });
        let _ = removing.join();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn remove(prefixes: &[String]) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(database_url()).await?;
    connection.execute("SET lock_timeout = '30s'").await?;
    let listing = sqlx::query_scalar(DROP_STATEMENTS).bind(prefixes);
    let statements: Vec<String> = listing.fetch_all(&mut connection).await?;
    for statement in statements {
        connection.execute(AssertSqlSafe(statement)).await?;
    }
    connection.close().await
}

#[tokio::test]
async fn a_test_that_fails_leaves_no_schema_database_or_role() {
    let mut connection = PgConnection::connect(database_url()).await.unwrap();
    let name = unique_schema();
    for statement in [
        format!("CREATE ROLE {name}_owner"),
        format!("CREATE DATABASE {name} OWNER {name}_owner"),
        format!("CREATE SCHEMA {name} CREATE TABLE filled ()"),
    ] {
        connection.execute(AssertSqlSafe(statement)).await.unwrap();
    }
    let mut objects = async || {
        let listing = sqlx::query(DROP_STATEMENTS).bind([&name]);
        listing.fetch_all(&mut connection).await.unwrap().len()
    };
    assert_eq!(objects().await, 3);

    let prefix = name.clone();
    let failing = thread::spawn(move || {
        remove_when_thread_ends(&prefix);
        std::panic::resume_unwind(Box::new("a failed assertion"))
    });
    let _: Box<_> = failing.join().unwrap_err();

    assert_eq!(objects().await, 0);
}
