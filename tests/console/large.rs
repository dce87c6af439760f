//! A deployment that is too large to read whole for one page.

use super::{address, fetch};
use crate::http::Client;
use crate::support::browser::Browser;
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn a_browser_gets_counts_from_the_background_and_searches_span_by_span() {
    let engine = Harness::new().await;
    let needle = engine.fill(job("needle"), 1).await[0];
    engine
        .sql(
            "INSERT INTO turnwise.tasks (id, enqueued_at, available_at, priority, fairness_weight, queue, type, class_key, requires, payload)
             SELECT nextval('turnwise.task_ids'), turnwise.now(), turnwise.now(), 5, 1, 'default', 'job', '__default__', '{}', 'null'
             FROM generate_series(1, 100000)",
        )
        .await;
    engine.fill(job("needle"), 1).await;

    let api = Client::of(&engine);
    fetch(&api, "overview").await.says("Counting…");
    let first_span = fetch(&api, "tasks?key=needle").await;
    first_span.says("Search further back");
    assert_eq!(first_span.text.matches("<tr data-key").count(), 1);

    let mut browser = Browser::at(&address(&api, "")).await;
    browser.wait_for("Ready 100,002").await;
    browser.open(&address(&api, "tasks?key=needle")).await;
    browser.wait_for(&format!("#{needle} Ready")).await;
    assert_eq!(
        browser
            .eval("document.querySelectorAll('tbody tr').length")
            .await,
        2
    );
    assert!(!browser.text().await.contains("Search further back"));

    browser.follow("#100002").await;
    browser.follow("Find out why").await;
    browser.shows(&["it is behind a backlog of 100001"]).await;
    assert_eq!(browser.faults, [""; 0]);
}
