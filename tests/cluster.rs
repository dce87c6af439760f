//! The private cluster: who can reach it, what it keeps, and that it goes away.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use turnwise::cluster::{Cluster, ClusterError};

use crate::support::database::{database_url, unique_schema};

async fn ask(url: &str, sql: &'static str) -> sqlx::Result<String> {
    let mut connection = PgConnection::connect(url).await?;
    sqlx::query_scalar(sql).fetch_one(&mut connection).await
}

async fn save_a_note(url: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::query("CREATE TABLE notes AS SELECT 'kept' AS note")
        .execute(&mut connection)
        .await
        .unwrap();
}

/// A folder that the account which stands in for root can enter.
fn open_folder() -> TempDir {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    folder
}

#[tokio::test]
async fn the_shared_server_lets_a_test_create_its_schema() {
    let mut connection = PgConnection::connect(database_url()).await.unwrap();
    let sql = format!("CREATE SCHEMA {0}; DROP SCHEMA {0}", unique_schema());
    let outcome = sqlx::raw_sql(sqlx::AssertSqlSafe(sql))
        .execute(&mut connection)
        .await;
    assert!(outcome.is_ok(), "{outcome:?}");
}

#[tokio::test]
async fn a_temporary_cluster_is_private_survives_a_crash_and_leaves_nothing() {
    let cluster = Cluster::builder()
        .setting("cluster_name", r"it's a\b")
        .setting("listen_addresses", "localhost")
        .start()
        .unwrap();
    let (url, folder) = (cluster.url().to_owned(), cluster.socket_dir().to_owned());
    assert_eq!(
        fs::metadata(&folder).unwrap().permissions().mode() & 0o777,
        0o700
    );
    assert_eq!(ask(&url, "SHOW listen_addresses").await.unwrap(), "");
    assert_eq!(ask(&url, "SHOW server_encoding").await.unwrap(), "UTF8");
    assert_eq!(ask(&url, "SHOW fsync").await.unwrap(), "on");
    assert_eq!(ask(&url, "SHOW cluster_name").await.unwrap(), r"it's a\b");

    save_a_note(&url).await;
    cluster.stop().unwrap();
    assert!(ask(&url, "SELECT note FROM notes").await.is_err());
    cluster.restart().unwrap();
    assert_eq!(ask(&url, "SELECT note FROM notes").await.unwrap(), "kept");

    let mut session = PgConnection::connect(&url).await.unwrap();
    drop(cluster);
    assert!(session.ping().await.is_err());
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_persistent_cluster_has_one_owner_and_keeps_its_data_whatever_its_path() {
    let parent = open_folder();
    let folder = parent.path().join("my \"$data\", é ".repeat(8));
    let builder = Cluster::builder().persistent(folder).durable(false);

    let first = builder.clone().start().unwrap();
    save_a_note(first.url()).await;
    assert!(matches!(
        builder.clone().start(),
        Err(ClusterError::InUse(_))
    ));
    first.stop().unwrap();
    drop(first);

    let second = builder.start().unwrap();
    assert_eq!(
        ask(second.url(), "SELECT note FROM notes").await.unwrap(),
        "kept"
    );
}

#[test]
fn a_refused_setting_is_named() {
    let error = Cluster::builder()
        .setting("no_such_knob", "1")
        .start()
        .unwrap_err();
    assert!(error.to_string().contains("no_such_knob"), "{error}");
}
