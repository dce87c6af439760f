//! The overview says first what is wrong.

use turnwise::policy::Builtin;
use turnwise::{Failure, KeyChange, Outcome};

use super::{fetch, run, visit};
use crate::http::Client;
use crate::support::harness::{Harness, eventually, guest, job};

#[tokio::test]
async fn a_browser_is_told_what_to_do_next_and_can_end_a_flood() {
    let engine = Harness::new().await;
    let (mut browser, api) = visit(&engine, "").await;
    browser
        .shows(&[
            "turnwise policy use fair-share",
            "turnwise enqueue",
            "turnwise work",
        ])
        .await;
    browser.follow("OpenAPI").await;
    browser.shows(&["/v1/queues"]).await;

    engine.fill(job("flood"), 600).await;
    engine.fill(job("acme"), 1).await;
    browser.open(&api.url).await;
    browser
        .shows(&[
            "flood floods default",
            "No host runs the background services",
        ])
        .await;
    browser.follow("Bind fair-share").await;
    browser.click("Bind a policy").await;
    browser.click("Bind").await;
    browser.wait_for("Bound fair-share on every queue.").await;

    let _services = engine.start();
    eventually("the host reports", async || {
        !engine.hosts().await.unwrap().is_empty()
    })
    .await;
    browser.open(&api.url).await;
    browser.shows(&["Nothing is wrong."]).await;
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_stalled_key_is_named_unless_an_operator_holds_it() {
    let engine = Harness::new().await;
    engine.fill(job("early"), 10).await;
    engine.fill(job("late"), 1).await;
    engine.fill(job("held"), 1).await;
    engine
        .set_key(&KeyChange::new("held").paused(true))
        .await
        .unwrap();
    run(&engine, 1).await;
    engine.advance(301).await;
    run(&engine, 1).await;
    engine.watch_for_stalls().await.unwrap();

    let api = Client::of(&engine);
    let page = fetch(&api, "overview").await;
    page.says("late on default is stalled. It has had no start for 5m 1s:");
    page.says("late stalled default");
    page.says("held paused default");
}

#[tokio::test]
async fn a_quarantined_policy_is_named_with_its_fault() {
    let engine = Harness::using(guest("broken-ordering").config(r#"{"fault": "trap"}"#)).await;
    engine.fill(job("a"), 30).await;
    let api = Client::of(&engine);
    engine.take(1).await;
    fetch(&api, "overview")
        .await
        .says("The policy broken-ordering has had 1 fault.");
    for _ in 0..10 {
        engine.take(1).await;
    }
    fetch(&api, "overview")
        .await
        .says("The policy broken-ordering is quarantined. Its stand-in decides.");
    fetch(&api, "policies")
        .await
        .says("broken-ordering quarantined fairness");
}

#[tokio::test]
async fn a_retry_storm_and_an_open_breaker_are_named() {
    let engine = Harness::fair().await;
    engine.use_policy(Builtin::Breaker).await.unwrap();
    engine.fill(job("hooli"), 70).await;
    engine.govern().await.unwrap();
    let running = engine.take(60).await;
    let fail = |task: &turnwise::Task| (task.lease(), Outcome::Fail(Failure::new("503")));
    engine
        .record(&Vec::from_iter(running.iter().map(fail)))
        .await
        .unwrap();
    engine.advance(1).await;
    engine.govern().await.unwrap();

    let api = Client::of(&engine);
    let page = fetch(&api, "overview").await;
    page.says("A retry storm on default. 60 tasks wait for a retry, 60 of them from hooli.");
    page.says("hooli on default is held by breaker: it kept failing");
    let page = fetch(&api, "tenant?queue=default&key=hooli").await;
    page.says("The governor breaker limits it: it kept failing");
}

#[tokio::test]
async fn a_queue_that_nobody_works_is_told_from_one_that_is_paused() {
    let engine = Harness::new().await;
    engine.fill(job("acme").queue("forgotten"), 2).await;
    engine.fill(job("acme").queue("resting"), 2).await;
    engine.pause_queue("resting").await.unwrap();
    engine.advance(180).await;
    let page = fetch(&Client::of(&engine), "overview").await;
    page.says("Nothing runs on forgotten. It has 2 tasks ready.");
    page.says("resting is paused.");
    assert!(!page.words().contains("Nothing runs on resting"));
}
