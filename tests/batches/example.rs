//! The example of two imports.

#[path = "../../examples/import/imports.rs"]
mod imports;

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Executor, PgPool};
use turnwise::Engine;

use crate::support::database::{database_url, unique_schema};

#[tokio::test]
async fn one_import_is_whole_and_the_tenants_other_is_cancelled() {
    let (own, options) = (
        unique_schema(),
        database_url().parse::<PgConnectOptions>().unwrap(),
    );
    let pool = PgPool::connect_with(options.options([("search_path", &own)]))
        .await
        .unwrap();
    pool.execute(AssertSqlSafe(format!("CREATE SCHEMA {own}")))
        .await
        .unwrap();
    let engine = Engine::builder(pool).schema(unique_schema()).migrate(true);

    let imports = imports::run(&engine.build().await.unwrap()).await.unwrap();
    assert_eq!(
        imports,
        [
            ("customers.csv".into(), "imported".into(), 5000),
            ("wrong-file.csv".into(), "cancelled".into(), 0)
        ]
    );
}
