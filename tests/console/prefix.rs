//! The ways to mount the console, beside the prefix that the other tests use.

use axum::Router;
use tokio::net::TcpListener;
use turnwise::http::Api;

use crate::support::browser::Browser;
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn a_browser_follows_links_from_the_root_and_from_a_prefix_with_or_without_its_slash() {
    let engine = Harness::new().await;
    engine.fill(job("acme"), 1).await;
    let console = || -> Router { Api::new(engine.engine.clone()).router().unwrap() };
    let app = console().nest_service("/jobs", console());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());

    let mut browser = Browser::start().await;
    for root in ["/", "/jobs", "/jobs/"] {
        browser.open(&format!("{origin}{root}")).await;
        browser.follow("All tenants").await;
        let expected = format!("{}/console/tenants", root.trim_end_matches('/'));
        assert_eq!(browser.eval("location.pathname").await, expected);
        browser.shows(&["acme"]).await;
    }
}
