//! A page stays fresh without moving its reader, and outlives an outage.

use serde_json::json;
use sqlx::postgres::PgPoolOptions;
use turnwise::Engine;

use super::{address, visit};
use crate::support::harness::{Harness, job};
use crate::support::proxy::Proxy;

#[tokio::test]
async fn a_browser_keeps_its_scroll_focus_typing_and_selection_while_figures_change() {
    let engine = Harness::new().await;
    let crowd = Vec::from_iter((0..45).map(|n| job(&format!("crowd-{n}"))));
    engine.enqueue_all(&crowd).await.unwrap();
    let (mut browser, _) = visit(&engine, "tenants?sort=key").await;
    browser.fill("Key contains", "half a wo").await;
    browser.eval("scrollTo(0, 600)").await;
    engine.fill(job("crowd-7"), 776).await;
    engine.fill(job("zeta"), 1).await;
    browser.wait_for("46 tenants").await;
    browser.shows(&["777"]).await;
    let place = browser
        .eval("[scrollY, document.activeElement.value]")
        .await;
    assert_eq!(place, json!([600, "half a wo"]));

    // Not even a refresh that is already on its way may touch a selection.
    browser
        .eval("getSelection().selectAllChildren(document.querySelector('tbody tr'))")
        .await;
    let selected = browser.eval("getSelection().toString()").await;
    engine.fill(job("crowd-0"), 887).await;
    browser.eval("refresh()").await;
    assert_eq!(browser.eval("getSelection().toString()").await, selected);
    browser.eval("getSelection().removeAllRanges()").await;
    browser.wait_for("888").await;
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_browser_outlives_an_outage_even_one_that_it_arrives_in() {
    let engine = Harness::new().await;
    engine.fill(job("acme"), 11).await;
    let proxy = Proxy::start().await;
    let pool = PgPoolOptions::new().connect_lazy_with(proxy.options());
    let host = Engine::builder(pool)
        .schema(engine.schema())
        .build()
        .await
        .unwrap();
    let (mut browser, api) = visit(&host, "tenants").await;

    proxy.refuse();
    browser.wait_for("Not refreshed since").await;
    browser.shows(&["the database", "acme"]).await;
    browser.open(&address(&api, "")).await;
    browser
        .shows(&["Service Unavailable", "This page tries again by itself."])
        .await;
    proxy.accept();
    browser.wait_for("Busiest tenants").await;
    assert!(!browser.text().await.contains("Not refreshed"));
    assert_eq!(browser.eval("document.title").await, "Turnwise");
    assert_eq!(browser.faults, [""; 0]);
}
