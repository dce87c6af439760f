//! Finding a tenant, and what is shown of it.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{Failure, KeyChange, PolicySource, Rate};

use super::{fetch, run, visit};
use crate::http::Client;
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn a_browser_finds_any_tenant_however_small_its_backlog() {
    let engine = Harness::new().await;
    engine.fill(job("hog"), 7).await;
    engine.take(7).await;
    for _ in 0..3 {
        engine.failed(job("stormy"), Failure::new("no")).await;
    }
    engine.fill(job("patient"), 1).await;
    engine.advance(90).await;
    let crowd = Vec::from_iter((0..1200).map(|n| job(&format!("crowd-{:03}", n / 10))));
    engine.enqueue_all(&crowd).await.unwrap();

    let (mut browser, _) = visit(&engine, "").await;
    browser
        .shows(&[
            "Longest wait patient 1m 30s",
            "Most running hog 7",
            "Most failing stormy 3",
        ])
        .await;
    browser.follow("All tenants").await;
    browser.shows(&["123 tenants", "Page 1 of 3"]).await;
    for (order, first) in [
        ("Wait", "patient"),
        ("Running", "hog"),
        ("Failures", "stormy"),
        ("Backlog", "crowd-000"),
    ] {
        browser.follow(order).await;
        assert_eq!(browser.text_of("td").await, first, "{order}");
    }
    browser.follow("Next").await;
    assert_eq!(browser.text_of("td").await, "crowd-050");

    browser.press("/").await;
    browser.write("ATIEN").await;
    browser.leave(async |it| it.press("Enter").await).await;
    assert_eq!(
        browser.eval("location.search").await,
        "?sort=backlog&search=ATIEN"
    );
    browser.follow("patient").await;
    browser
        .shows(&["Tenant on default", "Oldest wait 1m 30s"])
        .await;
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_share_is_set_against_what_the_weight_was_due() {
    let engine = Harness::new().await;
    engine.fill(job("flood"), 500).await;
    engine.fill(job("gold").fairness_weight(3), 500).await;
    engine.fill(job("resting"), 500).await;
    engine
        .set_key(&KeyChange::new("resting").paused(true))
        .await
        .unwrap();
    run(&engine, 40).await;

    let api = Client::of(&engine);
    let page = fetch(&api, "tenants?sort=shortfall").await;
    page.says("Oldest wait gold default 0% due 75% behind 3");
    page.says("flood default 100% due 25% ahead 1");
    page.says("resting paused default 0% due 0% 1");

    engine.advance(400).await;
    engine.use_policy(Builtin::FairShare).await.unwrap();
    engine.fill(job("light"), 4).await;
    run(&engine, 100).await;
    let page = fetch(&api, "tenants").await;
    page.says("gold default 72% due 72% 3");
    page.says("flood default 24% due 24% 1");
    page.says("light default 4.0% due 4.0% 1");
}

#[tokio::test]
async fn under_a_policy_that_shares_time_the_share_is_of_time() {
    let by_time = PolicySource::from(Builtin::FairShare).config(r#"{"by": "time"}"#);
    let engine = Harness::using(by_time).await;
    for (key, tasks, seconds) in [("slow", 1, 18), ("quick", 2, 1)] {
        engine.fill(job(key), tasks).await;
        let running = engine.take(10).await;
        engine.advance(seconds).await;
        for task in running {
            engine.complete(task.lease()).await.unwrap();
        }
    }
    let page = fetch(&Client::of(&engine), "tenants?sort=time").await;
    page.says("Oldest wait slow default 90% due 90% 1 0 0 0 1 18s");
}

#[tokio::test]
async fn a_tenant_shows_its_weight_limits_and_flows() {
    let engine = Harness::fair().await;
    engine.fill(job("acme").flow("alice"), 5).await;
    engine.fill(job("acme").flow("bob"), 2).await;
    let rate = Rate::new(100, Duration::from_secs(60)).unwrap();
    let limits = KeyChange::new("acme").weight(4).max_running(2).rate(rate);
    engine.set_key(&limits).await.unwrap();
    engine
        .set_key(&KeyChange::new("*").flow_max_running(1))
        .await
        .unwrap();
    engine.take(10).await;

    let api = Client::of(&engine);
    let badges = format!("cap 2 rate {rate} flow cap 1");
    fetch(&api, "tenants")
        .await
        .says(&format!("acme {badges} default 0% due 0% 4 5 2"));
    let page = fetch(&api, "tenant?queue=default&key=ACME").await;
    page.says("It is at its cap of 2 running");
    page.says(&format!("Weight 4 Limits in force {badges}"));
    page.says("job 4 1");
    page.says("job 1 1");
    page.says("every queue weight 4 cap 2");
}

#[tokio::test]
async fn the_last_five_minutes_leave_out_none_of_theirs() {
    let engine = Harness::fair().await;
    let second = engine.now().await.unwrap().timestamp() as u64 % 60;
    engine.advance(110 - second).await;
    engine.fill(job("acme"), 124).await;
    run(&engine, 100).await;
    engine.advance(270).await;
    run(&engine, 24).await;
    engine.upkeep().await.unwrap();

    assert_eq!(engine.status(None, 1).await.unwrap()[0].dispatched, 124);
    let page = fetch(&Client::of(&engine), "tenant?queue=default&key=acme").await;
    page.says("Executions 124 of 124");
}

#[tokio::test]
async fn a_tenant_keeps_its_colour_and_a_change_of_policy_is_marked() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let colour = async |key: &str| {
        let page = fetch(&api, "overview").await.text;
        let (before, _) = page.split_once(&format!("<title>{key}: ")).unwrap();
        before.rsplit_once("fill=").unwrap().1[..9].to_owned()
    };
    engine.fill(job("m"), 50).await;
    run(&engine, 50).await;
    let mut colours = vec![colour("m").await];
    for key in ["a", "b", "c", "d", "e", "f"] {
        engine.fill(job(key), 60).await;
        run(&engine, 60).await;
        let new = colour(key).await;
        assert!(!colours.contains(&new), "{key} has {new} too");
        colours.push(new);
        assert_eq!(colour("m").await, colours[0]);
    }
    // It pushes `m` off the chart.
    engine.fill(job("g"), 60).await;
    run(&engine, 60).await;
    assert!(!colours.contains(&colour("g").await));

    assert!(!fetch(&api, "overview").await.text.contains("<line "));
    engine.use_policy(Builtin::FairShare).await.unwrap();
    engine.advance(600).await;
    let page = fetch(&api, "overview").await;
    assert!(page.text.contains(r#"<line x1="49""#), "{}", page.text);
    page.says("fair-share bound at");
}
