//! The example of an axum application.

#[path = "../../examples/axum-app/app.rs"]
mod app;

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use turnwise::Engine;

use super::private_pool;
use crate::support::database::unique_schema;
use crate::support::harness::eventually;

#[tokio::test]
async fn a_sign_up_commits_with_its_task_and_is_welcomed() {
    let pool = private_pool().await;
    let engine = Engine::builder(pool.clone())
        .schema(unique_schema())
        .migrate(true);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let stop = CancellationToken::new();
    let running = app::run(engine.build().await.unwrap(), listener, stop.clone());

    let visiting = async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let sign_up = async |team: &str| {
            let form = json!({"team": team, "email": "a@example.com"});
            client
                .post(format!("{url}/users"))
                .json(&form)
                .send()
                .await
                .unwrap()
        };
        assert_eq!(sign_up("not a\nkey").await.status(), 422);
        let id: i64 = sign_up("acme").await.json().await.unwrap();
        assert_eq!(sign_up("acme").await.status(), 409);
        eventually("the nested API shows the task done", async || {
            let task = client.get(format!("{url}/jobs/v1/tasks/{id}")).send().await;
            task.unwrap().json::<Value>().await.unwrap()["state"] == "done"
        })
        .await;
        stop.cancel();
        Ok(())
    };
    tokio::try_join!(running, visiting).unwrap();

    let users = sqlx::query_as("SELECT team, welcomed FROM users");
    let users: Vec<(String, bool)> = users.fetch_all(&pool).await.unwrap();
    assert_eq!(users, [("acme".into(), true)]);
}
